package platform

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
)

// Session is the header that routes a conversation to the instance that holds its tasks. The zero value is none.
type Session struct{ Header, ID string }

// SessionHeader returns the header that names a session, if endpoint is a platform's URL.
func SessionHeader(endpoint string) string {
	if u, err := url.Parse(endpoint); err == nil {
		for _, p := range platforms {
			if p.path().MatchString(u.Path) {
				return p.sessionHeader
			}
		}
	}
	return ""
}

// NewSession returns a session for a new conversation. The client names it, and doesn't wait
// to be given one, so that a message whose answer is lost can still be looked for.
func NewSession(header string) Session {
	return Session{header, rand.Text() + rand.Text()} // AgentCore wants at least 33 characters
}

// SessionIn returns the session that some headers name. get is given a canonical name.
func SessionIn(get func(name string) string) Session {
	for _, p := range platforms {
		if id := get(p.sessionHeader); id != "" {
			return Session{p.sessionHeader, id}
		}
	}
	return Session{}
}

// Keeper holds one conversation's session, which never changes once it is known. It is safe for concurrent use,
// and a nil *Keeper keeps nothing.
type Keeper struct{ session atomic.Pointer[Session] }

// Keep takes s as the session, unless there is one.
func (k *Keeper) Keep(s Session) {
	if k != nil && s.ID != "" {
		k.session.CompareAndSwap(nil, new(s))
	}
}

// Session returns the session, if there is one yet.
func (k *Keeper) Session() Session {
	if k == nil || k.session.Load() == nil {
		return Session{}
	}
	return *k.session.Load()
}

// Route adds the session to a request's headers.
func (k *Keeper) Route(request http.Header) {
	if s := k.Session(); s.ID != "" {
		request.Set(s.Header, s.ID)
	}
}

// plausibleID bounds what a server can have written into checkpoints.
func plausibleID(id string) bool {
	return id != "" && len(id) <= 256 && !strings.ContainsFunc(id, func(c rune) bool { return c < '!' || c > '~' })
}

// Learn keeps the session that a response names, as it does where a gateway hides the platform's URL.
func (k *Keeper) Learn(response http.Header) {
	if s := SessionIn(response.Get); plausibleID(s.ID) {
		k.Keep(s)
	}
}

type keeperKey struct{}

// WithKeeper returns a context whose requests belong to k's conversation.
func WithKeeper(ctx context.Context, k *Keeper) context.Context {
	return context.WithValue(ctx, keeperKey{}, k)
}

// KeeperOf returns what WithKeeper was given, or nil.
func KeeperOf(ctx context.Context) *Keeper {
	k, _ := ctx.Value(keeperKey{}).(*Keeper)
	return k
}
