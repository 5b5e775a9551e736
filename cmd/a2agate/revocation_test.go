//go:build unix

package main

import (
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
)

func TestRevocationScripts(t *testing.T) {
	upstream := agenttest.Start(agenttest.Unsigned(), agenttest.PlainHTTP())
	t.Cleanup(upstream.Close)
	params := signingParams("testdata/revocation", "UPSTREAM="+upstream.URL)
	params.Cmds["crl"] = crlCommand
	testscript.Run(t, params)
}

// crl DURATION writes root.crl, an empty CRL of the key folder's root that runs
// out so long from now.
func crlCommand(ts *testscript.TestScript, _ bool, args []string) {
	root := pki.Identity{
		Key:  pki.Must(pki.ParseKey([]byte(ts.ReadFile("a2agate-keys/root.key")))),
		Cert: pki.Must(pki.ParseCertificates([]byte(ts.ReadFile("a2agate-keys/root.pem"))))[0],
	}
	until := time.Now().Add(pki.Must(time.ParseDuration(args[0])))
	save(ts, "root.crl", pki.Must(pkitest.CRL(&root, until.Add(-24*time.Hour), until)))
}
