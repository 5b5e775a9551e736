package sign_test

import (
	"context"
	"crypto/x509"
	"errors"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/a2asrv/taskstore"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

func TestAQuestionThatWasStoredWithoutASealVerifies(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol a2a.TransportProtocol) {
		everyone := func(context.Context) (string, error) { return "tester", nil }
		store := taskstore.NewInMemory(&taskstore.InMemoryStoreConfig{Authenticator: everyone})
		v := newVendor(t).start(wiretest.Echo(nil), a2asrv.WithTaskStore(store))
		c := pki.Must(client.New(pki.Must(trust.NewPolicy(trust.Entry{URL: v.url, Roots: []*x509.Certificate{v.root}}))))
		defer c.Close()
		agent := pki.Must(c.Agent(t.Context(), v.url, client.WithBindings(protocol)))
		_, err := agent.Run(t.Context(), client.Text("ask"))
		asked, ok := errors.AsType[*client.InputRequired](err)
		if !ok || !asked.Verified {
			t.Fatalf("got %v", err)
		}

		stored := pki.Must(store.Get(t.Context(), asked.Task.ID()))
		delete(stored.Task.Metadata, profile.QuestionKey)
		pki.Must(store.Update(t.Context(), &taskstore.UpdateRequest{Task: stored.Task, PrevVersion: stored.Version}))

		resumed := pki.Must(agent.Resume(asked.Task.Checkpoint()))
		if snapshot, err := resumed.Get(t.Context()); err != nil || !snapshot.QuestionVerified() {
			t.Fatalf("the question gave %v, %v", err, snapshot.Err())
		}
		wiretest.Check(t, resumed.Reply(t.Context(), client.Text("yes")))
		pki.Must(resumed.Wait(t.Context()))
	})
}
