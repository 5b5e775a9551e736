//go:build unix

package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/jspeer"
	"github.com/a2agate/a2agate/conformance/pkitest"
	"github.com/a2agate/a2agate/internal/pki"
)

// signingParams adds what a script needs to run a proxy: a free address in
// $PROXY, a TLS identity for it, and the commands await and signal.
func signingParams(dir string, variables ...string) testscript.Params {
	params := scriptParams(dir)
	authority := pki.Must(pki.NewRoot(pki.Spec{Name: "TLS root"}))
	shared := params.Setup
	params.Setup = func(env *testscript.Env) error {
		free := pki.Must(net.Listen("tcp", "127.0.0.1:0"))
		defer free.Close()
		env.Vars = append(append(env.Vars, variables...), "PROXY="+free.Addr().String())
		server := pki.Must(pkitest.TLS(authority, pki.Spec{Name: "proxy"}))
		// As step-ca issues it by default, the intermediate lacks digitalSignature.
		middle := pki.Must(pkitest.Intermediate(authority, pki.Spec{Name: "middle", Alter: func(c *x509.Certificate) {
			c.KeyUsage = x509.KeyUsageCertSign | x509.KeyUsageCRLSign
		}}))
		outside := pki.Must(middle.Leaf(pki.Spec{Name: "signing.example"}))
		for name, content := range map[string][]byte{
			"outside.pem": pki.CertificatePEM(outside.Chain...), "outside.key": pki.Must(pki.KeyPEM(outside.Key)),
			"tls-root.pem": pki.CertificatePEM(authority.Cert), "tls.pem": pki.CertificatePEM(server.Cert),
			"tls.key": pki.Must(pki.KeyPEM(server.Key)),
		} {
			if err := os.WriteFile(filepath.Join(env.WorkDir, name), content, 0o600); err != nil {
				return err
			}
		}
		return shared(env)
	}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pkitest.Pool(authority)}, DisableKeepAlives: true}}
	params.Cmds["await"] = func(ts *testscript.TestScript, _ bool, args []string) { awaitPage(ts, web, args[0], args[1]) }
	params.Cmds["signal"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.BackgroundCmds()[0].Process.Signal(map[string]syscall.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM}[args[0]]))
	}
	return params
}

// await URL REGEXP asks until the page matches. Another process has no other way
// to say that it is ready.
func awaitPage(ts *testscript.TestScript, web *http.Client, url, pattern string) {
	var page []byte
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if resp, err := web.Get(url); err == nil {
			page, _ = io.ReadAll(resp.Body) // a partial page doesn't match
			if resp.Body.Close(); regexp.MustCompile(pattern).Match(page) {
				return
			}
		}
	}
	ts.Fatalf("%s never matched %s: %s", url, pattern, page)
}

func TestSigningScripts(t *testing.T) {
	plain, secure := agenttest.Start(agenttest.Unsigned(), agenttest.PlainHTTP()), agenttest.Start(agenttest.Unsigned())
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	roots := filepath.Join(t.TempDir(), "upstream-root.pem")
	if err := os.WriteFile(roots, pki.CertificatePEM(secure.Entry().TLSRoots...), 0o600); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, signingParams("testdata/signing", "UPSTREAM="+plain.URL, "TLS_UPSTREAM="+secure.URL, "TLS_UPSTREAM_ROOTS="+roots))
}

// The section's first block of commands is run as it is written, but for its two addresses.
func TestStartSigningTakesFourCommands(t *testing.T) {
	page := string(pki.Must(os.ReadFile("../../docs/signing.md")))
	_, section, _ := strings.Cut(page, "## Start signing")
	_, block, _ := strings.Cut(section, "```sh\n")
	block, _, _ = strings.Cut(block, "```")
	commands := strings.Split(strings.TrimSpace(block), "\n")
	if len(commands) > 4 {
		t.Fatalf("the page takes %d commands", len(commands))
	}
	addresses := strings.NewReplacer("http://localhost:9999", "$UPSTREAM", "localhost:8080", "$PROXY")
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintln(&script, "exec", addresses.Replace(command))
		if strings.HasSuffix(command, "&") {
			fmt.Fprintln(&script, "await http://$PROXY/healthz ok")
		}
	}
	script.WriteString(`stdout Hello
stdout signing.example.com
exec ` + addresses.Replace(commands[len(commands)-1]) + ` -o json
stdout '"assurance":"artifacts"'
`)
	for _, version := range []string{"1.0", "0.3"} {
		t.Run(version, func(t *testing.T) {
			upstream, dir := jspeer.Start(t, jspeer.Config{Version: version}), t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "page.txtar"), []byte(script.String()), 0o600); err != nil {
				t.Fatal(err)
			}
			testscript.Run(t, signingParams(dir, "UPSTREAM="+upstream))
		})
	}
}
