package answers

import (
	"crypto/x509"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/internal/proxytest"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign/proxy"
)

// throughProxy puts the signing proxy in front of an agent, and admits that.
func throughProxy(t *testing.T, a *agent) *client.Agent {
	a.proxied = true
	url, root := proxytest.Start(t, proxy.Config{Upstream: a.url})
	return admit(t, a, trust.Entry{URL: url, Roots: []*x509.Certificate{root}})
}

// playProxy wants of a verified agent what playLibrary wants of one that doesn't sign.
func playProxy(t *testing.T, a *agent) {
	a.mayFail = a.mayFail || a.cutAfter > 0 && namesNoTask(&a.row)
	playWith(t, a, throughProxy(t, a))
}

func TestTheProxySealsTheAnswerInEveryShape(t *testing.T) {
	t.Parallel()
	variations := map[string]func(*row){
		"no history": func(r *row) { r.historyLength = new(0) },
		"cut":        func(r *row) { r.cutAfter, r.only, r.mayFail = 2, []mode{streamed}, namesNoTask(r) },
	}
	for name, change := range variations {
		for _, r := range inEveryShape(tokens, change) {
			for _, m := range r.modes() {
				t.Run(name+"/"+r.name+"/"+string(m), func(t *testing.T) {
					a := serve(t, r, m)
					done, err := throughProxy(t, a).Run(t.Context(), client.Message(a.part()))
					if a.checkResult(t, done, err); err == nil && done.Evidence().Assurance != trust.VerifyArtifacts {
						t.Error("the result isn't verified")
					}
				})
			}
		}
	}
}

func namesNoTask(r *row) bool {
	_, direct := r.stream[0].(*a2a.Message)
	return direct || r.frame != nil
}
