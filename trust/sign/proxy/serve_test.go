package proxy_test

import (
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/proxy"
)

func sealKey(root *pki.Identity, spec pki.Spec) sign.SealKey {
	spec.Name = "signing.example"
	leaf := pki.Must(root.Leaf(spec))
	return sign.SealKey{Signer: leaf.Key, Chain: leaf.Chain}
}

func TestTheCardAndHealthFollowTheUpstream(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	for _, step := range []struct {
		after                time.Duration
		upstream, name, says string
	}{
		{0, cardV1, "echo", "ok"},
		{time.Minute, strings.Replace(cardV1, "echo", "renamed", 1), "renamed", "ok"},
		{time.Minute, "<html>", "renamed", "card can't be read"},
		{time.Minute, cardV1, "echo", "ok"},
		{2 * 365 * 24 * time.Hour, cardV1, "echo", "expired"},
	} {
		r.card.Store(step.upstream)
		r.ahead.Add(int64(step.after))
		if _, card := r.get(profile.CardPath); !strings.Contains(card, `"name":"`+step.name) {
			t.Errorf("want the card of %q, got %s", step.name, card)
		}
		if status, body := r.get("/healthz"); !strings.Contains(body, step.says) || (status == http.StatusOK) != (step.says == "ok") {
			t.Errorf("want health to say %q, got %d %s", step.says, status, body)
		}
	}
}

func TestNewKeysDropNoStream(t *testing.T) {
	r, root := newRig(t, cardV1), pki.Must(pki.NewRoot(pki.Spec{Name: "root"}))
	r.root, r.config.Keys.Seal[0] = root.Cert, sealKey(root, pki.Spec{})
	c := r.start(0).dial(jsonrpc)
	_, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, "hold"), 2)
	wiretest.Check(t, err)

	next := sealKey(root, pki.Spec{})
	next.ID = "next"
	wiretest.Check(t, r.proxy.SetKeys(sign.Keys{Card: r.config.Keys.Card, Seal: []sign.SealKey{next}}))
	if r.proxy.SetKeys(sign.Keys{}) == nil {
		t.Error("no keys at all were accepted")
	}
	close(r.release)
	if got := c.Verified(pki.Must(rest())).Evidence().KeyID; got != "next" {
		t.Errorf("sealed by %q", got)
	}
}

func TestDrainingLetsAStreamFinish(t *testing.T) {
	r := newRig(t, cardV1).start(time.Minute)
	c := r.dial(jsonrpc)
	_, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, "hold"), 2)
	wiretest.Check(t, err)

	go func() { _ = r.stop() }() // the rig checks its error
	for conn, err := net.Dial("tcp", r.address); err == nil; conn, err = net.Dial("tcp", r.address) {
		conn.Close()
	}
	close(r.release)
	c.Verified(pki.Must(rest()))
}

func TestAStreamThatOutlastsTheDrainIsResumedAfterIt(t *testing.T) {
	r := newRig(t, cardV1).start(0)
	c := r.dial(jsonrpc)
	_, rest, err := c.Open(t.Context(), c.Request(wire.SendStreaming, "hold"), 2)
	wiretest.Check(t, err)
	r.restart(c)
	if _, err := rest(); !retry.Transient(err) {
		t.Errorf("the stream ended with %v", err)
	}
	_, rest, err = c.Open(t.Context(), c.Request(wire.Subscribe, ""), 1)
	wiretest.Check(t, err)
	close(r.release)
	c.Verified(pki.Must(rest()))
}

func TestAGivenCardAndVersionOverrideTheUpstreams(t *testing.T) {
	r := newRig(t, "<html>")
	r.config.Card, r.config.Version = []byte(strings.Replace(cardV1, "/rpc", "/old", 1)), "0.3"
	c := r.start(0).dial(jsonrpc)
	c.Verified(c.Do(wire.Send, "echo"))
}

func TestACardWithBothVersionsIsCalledInTheBestWay(t *testing.T) {
	face := func(path, binding, version string) string {
		return `{"url":"` + path + `","protocolBinding":"` + binding + `","protocolVersion":"` + version + `"}`
	}
	for _, best := range []string{face("/rest", "HTTP+JSON", "1.0"), face("/old", "JSONRPC", "0.3")} {
		c := newRig(t, `{"name":"echo","supportedInterfaces":[`+face("/none", "HTTP+JSON", "0.3")+","+best+`]}`).start(0).dial(jsonrpc)
		c.Verified(c.Do(wire.Send, "echo"))
	}
}

func TestABadConfigNamesItsCause(t *testing.T) {
	running := newRig(t, cardV1).start(0)
	for want, spoil := range map[string]func(*proxy.Config){
		"public URL":         func(c *proxy.Config) { c.URL = "" },
		"the upstream: ":     func(c *proxy.Config) { c.Upstream = "localhost:9999" },
		"are both at":        func(c *proxy.Config) { c.Upstream = c.URL },
		"holds credentials":  func(c *proxy.Config) { c.Upstream = strings.Replace(c.Upstream, "//", "//me:secret@", 1) },
		"HTTP 404":           func(c *proxy.Config) { c.Upstream += "/elsewhere" },
		"a JSON object":      func(c *proxy.Config) { c.Card = []byte("name: echo") },
		"and found none":     func(c *proxy.Config) { c.Card = []byte(strings.Replace(cardV1, "JSONRPC", "GRPC", 1)) },
		"1.0 or 0.3":         func(c *proxy.Config) { c.Version = "2" },
		"path of a store":    func(c *proxy.Config) { c.Store = "" },
		"another process is": func(*proxy.Config) {},
	} {
		config := running.config
		spoil(&config)
		if _, err := proxy.New(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}
