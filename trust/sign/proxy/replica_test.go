package proxy_test

import (
	"testing"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pgtest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/proxy"
	"github.com/a2agate/a2agate/trust/sign/turns/postgres"
)

func TestReplicasOnOneDatabaseShareKeysAndTurns(t *testing.T) {
	r, database := newRig(t, cardV1), pgtest.Start(t).NewSchema()
	open := func() proxy.Config {
		config := r.config
		config.Store, config.Turns = "", pki.Must(postgres.Open(t.Context(), database))
		t.Cleanup(func() { wiretest.Check(t, config.Turns.Close()) })
		return config
	}
	r.config = open()
	c := r.start(0).dial(jsonrpc)
	other := pki.Must(proxy.New(t.Context(), open()))
	defer other.Close()
	replicas := []string{c.Endpoint.URL, wiretest.Serve(t, other) + "/jsonrpc"}

	for i, word := range []string{"ask", "ask again", "done"} {
		send := c.Request(wire.SendStreaming, word)
		send.Message.SetMeta(profile.KeyMember, r.offer().NewKey())
		for j := range replicas {
			c.Endpoint.URL = replicas[(i+j)%2]
			pki.Must(c.Try(send))
		}
		c.Sent.Messages = c.Sent.Messages[:i+1]
	}
	if got := c.Verified(c.Do(wire.GetTask, "")).Artifacts(); len(got) != 3 {
		t.Errorf("got %d artifacts, want one a turn", len(got))
	}
}
