// Package push is the side of a streaming.Receiver that tasks use: it gives each
// a webhook and a secret, and wakes it. It imports only a2a-go's types.
package push

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Parameter is the member of a webhook's query that names its task's configuration.
const Parameter = "a2agate"

// Hub holds the tasks that await notifications.
type Hub struct {
	url url.URL
	key []byte

	mu        sync.Mutex
	listeners map[string][]*func()
}

// NewHub returns a hub whose secrets are derived from key.
func NewHub(public url.URL, key []byte) *Hub {
	return &Hub{url: public, key: slices.Clone(key), listeners: map[string][]*func(){}}
}

// Secret returns what a notification for a configuration must carry.
func (h *Hub) Secret(id string) string {
	mac := hmac.New(sha256.New, h.key)
	mac.Write([]byte(id))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Config returns the configuration with an id, or with a new one if that is empty.
// It gives the secret both ways, since servers send only one or the other.
func (h *Hub) Config(id string) *a2a.PushConfig {
	u, id := h.url, cmp.Or(id, rand.Text())
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+Parameter+"="+url.QueryEscape(id), "&")
	secret := h.Secret(id)
	return &a2a.PushConfig{ID: id, URL: u.String(), Token: secret, Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: secret}}
}

// Listen has wake, which must not block, called for each notification.
func (h *Hub) Listen(id string, wake func()) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listeners[id] = append(h.listeners[id], &wake)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.listeners[id] = slices.DeleteFunc(h.listeners[id], func(listed *func()) bool { return listed == &wake })
		if len(h.listeners[id]) == 0 {
			delete(h.listeners, id)
		}
	}
}

// Notify wakes whoever listens.
func (h *Hub) Notify(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, wake := range h.listeners[id] {
		(*wake)()
	}
}
