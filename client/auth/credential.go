package auth

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
)

// credential is every kind. Secrets live only in its closures, out of the reach
// of fmt and of encoders.
type credential struct {
	kind string
	// apply adds the credential for a need that meets has accepted.
	apply func(call, need) (secrets []string, err error)
	// meets says why a need can't be met, with no I/O. Nil meets any.
	meets func(call, need) error
	// refresh is nil where there is nothing to renew.
	refresh     func(rejected []string) bool
	certificate *tls.Certificate
	// authorizes marks a user of the Authorization header, which holds only one.
	authorizes bool
	// signs marks one that covers the others, and so comes after them.
	signs bool
}

// call is a request, and the agent that it is for.
type call struct {
	req *http.Request
	client.Audience
}

func (c call) grpc() bool { return c.req.Header.Get("Content-Type") == "application/grpc" }

// need is a scheme that a card asks for. The zero need stands for none.
type need struct {
	scheme a2a.SecurityScheme
	scopes []string
}

func (c *credential) Apply(req *http.Request, audience client.Audience) ([]string, error) {
	to := call{req, audience}
	return c.apply(to, c.firstNeed(to))
}

// firstNeed serves a credential that is tied to no scheme's name. One that depends on
// the card takes the first scheme that suits it.
func (c *credential) firstNeed(to call) need {
	if c.meets != nil && to.Card != nil {
		for _, n := range needs(to.Card) {
			if c.meets(to, n) == nil {
				return n
			}
		}
	}
	return need{}
}

// needs lists the schemes that a card requires, and then all that it declares.
func needs(card *a2a.AgentCard) (list []need) {
	for _, requirement := range card.SecurityRequirements {
		for _, name := range slices.Sorted(maps.Keys(requirement)) {
			list = append(list, need{card.SecuritySchemes[name], requirement[name]})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(card.SecuritySchemes)) {
		list = append(list, need{scheme: card.SecuritySchemes[name]})
	}
	return list
}

func (c *credential) Refresh(rejected []string) bool {
	return c.refresh != nil && c.refresh(rejected)
}

func (c *credential) Certificate() *tls.Certificate { return c.certificate }
func (c *credential) String() string                { return "auth." + c.kind }
func (c *credential) Format(f fmt.State, _ rune)    { fmt.Fprint(f, c.String()) }
func (c *credential) LogValue() slog.Value          { return slog.StringValue(c.String()) }

// adopt lets a caller's own kind be combined with these.
func adopt(c client.Credentials) *credential {
	if own, ok := c.(*credential); ok {
		return own
	}
	return &credential{refresh: c.Refresh, certificate: c.Certificate(), apply: func(to call, _ need) ([]string, error) {
		return c.Apply(to.req, to.Audience)
	}}
}

// broken is a credential that was made wrongly, and says so when it is used.
func broken(kind string, err error) *credential {
	return &credential{kind: kind, apply: func(call, need) ([]string, error) { return nil, err }, meets: func(call, need) error { return err }}
}
