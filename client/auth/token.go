package auth

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/a2agate/a2agate/client"
)

// TokenSource sends the tokens of any OAuth 2 flow. It asks source again when a
// token expires, and after a 401: a source that caches, as most in x/oauth2 do,
// will then give the same one.
func TokenSource(source oauth2.TokenSource) client.Credentials {
	if source == nil {
		return broken("TokenSource", errors.New("the token source is nil"))
	}
	t := new(token)
	return &credential{kind: "TokenSource", authorizes: true, refresh: t.reject, apply: func(to call, _ need) ([]string, error) {
		return t.apply(to.req, func(context.Context) (*oauth2.Token, error) {
			issued, err := source.Token()
			return issued, refusal(err, nil)
		})
	}}
}

// fetchTimeout bounds a fetch, which no one caller's context may end.
const fetchTimeout = time.Minute

// token holds the current token, and has concurrent callers share each fetch.
type token struct {
	flight singleflight.Group
	failed error // the last fetch's, which only a flight touches

	mu      sync.Mutex
	current *oauth2.Token
	renewAt time.Time // zero for a token that doesn't expire
	used    bool      // there has been a token
}

func (t *token) apply(req *http.Request, fetch func(context.Context) (*oauth2.Token, error)) ([]string, error) {
	current := t.usable()
	if current == nil {
		ctx := req.Context()
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case result := <-t.flight.DoChan("", func() (any, error) { return t.renew(fetch) }):
			if result.Err != nil {
				return nil, result.Err
			}
			current = result.Val.(*oauth2.Token)
		}
	}
	current.SetAuthHeader(req)
	return []string{current.AccessToken}, nil
}

func (t *token) usable() *oauth2.Token {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.renewAt.IsZero() && !time.Now().Before(t.renewAt) {
		return nil
	}
	return t.current
}

func (t *token) renew(fetch func(context.Context) (*oauth2.Token, error)) (*oauth2.Token, error) {
	if current := t.usable(); current != nil { // another flight has just ended
		return current, nil
	}
	if paused, ok := errors.AsType[*pause](t.failed); ok && paused.RetryDelay() > 0 {
		return nil, t.failed
	}
	// The fetch is shared, so it takes none of one caller's context.
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	issued, err := fetch(ctx)
	if t.failed = err; err != nil {
		return nil, err
	}
	if issued == nil || issued.AccessToken == "" {
		return nil, errors.New("the token source gave no access token")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current, t.renewAt, t.used = issued, issued.Expiry, true
	if !issued.Expiry.IsZero() { // early, but not so early that a short-lived token is never kept
		t.renewAt = issued.Expiry.Add(-min(10*time.Second, time.Until(issued.Expiry)/2))
	}
	return issued, nil
}

// reject drops the token only if it is the one that met the 401, so that a slow
// caller's doesn't cost everyone the new one.
func (t *token) reject(secrets []string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil && slices.Contains(secrets, t.current.AccessToken) {
		t.current = nil
	}
	return t.used
}
