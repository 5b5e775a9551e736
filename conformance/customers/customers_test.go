package customers_test

import (
	"crypto/x509"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/a2agate/a2agate/conformance/internal/proxytest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/proxy"
)

func compare(t *testing.T, servers []server, customers []customer) {
	webhook := wiretest.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, s := range servers {
		t.Run(s.name+"/a2agate", s.expectVerified)
		for _, c := range customers {
			for _, binding := range c.bindings {
				// The proxy adds every interface that an agent lacks, but for HTTP+JSON in 0.3.
				if c.run == nil || binding == rest && c.versions[0] == a2av0.Version && !s.offers(a2av0.Version, rest) {
					continue
				}
				t.Run(s.name+"/"+c.name+"/"+string(binding), func(t *testing.T) {
					t.Parallel()
					direct := &visit{
						customer: c, server: s, binding: binding,
						ctx: t.Context(), url: s.url, webhook: webhook, authorization: authorization,
					}
					proxied := new(*direct)
					proxied.url, _ = startProxy(t, s)
					if c.versions[0] == a2av0.Version && !slices.Contains(s.versions, a2av0.Version) {
						proxied.play(profile.OldCardPath) // the usual card is only 1.0's, as the agent's is
					} else {
						proxied.play(profile.CardPath)
					}
					if s.offers(c.versions[0], binding) && !direct.play(profile.CardPath) {
						t.Logf("the client can't use the agent's own card: %s", direct.transcript[0].saw)
						direct.transcript = nil
					}
					expectSame(t, direct.transcript, proxied.transcript)
					if c.versions[0] == a2a.Version {
						proxied.expectSigned(t)
					}
				})
			}
		}
	}
}

func (s server) offers(version a2a.ProtocolVersion, binding a2a.TransportProtocol) bool {
	return slices.Contains(s.versions, version) && slices.Contains(s.bindings, binding)
}

// play runs the script, if the client can use the card.
func (v *visit) play(cardPath string) (played bool) {
	v.step("card", "card", cardAt{cardPath}, "Écho", "X-Key", tokenURL)
	if played = !strings.HasPrefix(v.transcript[0].saw, refused); played {
		v.script()
	}
	return played
}

// expectSigned checks that the results had seals, and has the client check the cards' signatures in its own way.
func (v *visit) expectSigned(t *testing.T) {
	sealable := []string{"send", "stream", "get", "direct reply", "question by stream", "reply by send", "subscribe"}
	for _, o := range v.transcript {
		if slices.Contains(sealable, o.step) && !o.sealed {
			t.Errorf("%s: expected a seal, found:\n%s", o.step, o.saw)
		}
	}
	v.transcript = nil
	v.step("verify the card", "verify", cardAt{profile.CardPath})
	v.step("verify its form for 0.3", "verify", cardAt{profile.OldCardPath})
	v.step("verify the extended card", "verifyExtended", nil)
	expectSame(t, nil, v.transcript)
}

// startProxy starts one that fails the test if it leaves unsealed what could be sealed.
func startProxy(t *testing.T, s server) (url string, root *x509.Certificate) {
	logger := slog.New(slog.NewTextHandler(complaints{t}, nil))
	return proxytest.Start(t, proxy.Config{Upstream: s.url, Base64FileBytes: s.base64Twice, Logger: logger})
}

type complaints struct{ *testing.T }

func (c complaints) Write(line []byte) (int, error) {
	if !strings.Contains(string(line), "reason=unhashable_") { // as a huge integer is
		c.Errorf("the proxy logged: %s", line)
	}
	return len(line), nil
}
