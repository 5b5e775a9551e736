package streaming

import (
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/push"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/wire"
)

// Receiver is the http.Handler that agents push to. A notification is only a
// prompt to read its task from the agent: nothing in it is believed.
type Receiver push.Hub

const (
	minKeyBytes  = 16
	maxReadBytes = 1 << 20 // a larger notification counts without being parsed
)

// NewReceiver returns a handler for the caller to serve at publicURL. Each
// task's secret is derived from key, so processes that share a key accept each
// other's pushes. With a nil key, it makes one.
func NewReceiver(publicURL string, key []byte) (*Receiver, error) {
	if _, err := origin.Parse(publicURL); err != nil {
		return nil, fmt.Errorf("the push URL: %w", err)
	}
	if key == nil {
		key = []byte(rand.Text())
	}
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("expected a push key of at least %d bytes, found %d", minKeyBytes, len(key))
	}
	u, err := url.Parse(publicURL)
	if err != nil {
		return nil, err
	}
	return (*Receiver)(push.NewHub(*u, key)), nil
}

func (r *Receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	id := req.URL.Query().Get(push.Parameter)
	if req.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "a notification is a POST", http.StatusMethodNotAllowed)
		return
	}
	if id == "" || !r.authentic(req.Header, id) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "the notification carries no valid token", http.StatusUnauthorized)
		return
	}
	limits := check.Limits{}.WithDefaults()
	body := http.MaxBytesReader(w, req.Body, limits.ReplyBytes)
	head, err := io.ReadAll(io.LimitReader(body, maxReadBytes))
	if err == nil {
		_, err = io.Copy(io.Discard, body)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the notification is too large", http.StatusRequestEntityTooLarge)
	}
	// Reading the whole task for each chunk would take quadratic time.
	if reply, err := (wire.Decoder{MaxDepth: limits.JSONDepth}).Decode(head); err == nil {
		if _, chunk := reply.Event.(*a2a.TaskArtifactUpdateEvent); chunk {
			return
		}
	}
	(*push.Hub)(r).Notify(id)
}

func (r *Receiver) authentic(h http.Header, id string) bool {
	_, bearer, _ := strings.Cut(h.Get("Authorization"), " ")
	secret, ok := []byte((*push.Hub)(r).Secret(id)), false
	for _, offered := range []string{bearer, h.Get("A2A-Notification-Token"), h.Get("X-A2A-Notification-Token")} {
		ok = hmac.Equal([]byte(offered), secret) || ok
	}
	return ok
}
