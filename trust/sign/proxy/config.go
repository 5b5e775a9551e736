package proxy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

// Config describes a proxy. Upstream, URL and Keys are required, and one of Store and Turns.
type Config struct {
	// Upstream is the agent's URL, or its card's. Every call goes to this origin,
	// at the path that the card gives, whatever host the card names.
	Upstream string
	// URL is the proxy's public URL, as clients' policies name it.
	URL  string
	Keys sign.Keys
	// Store is the path of the file that keeps each task's request digests, and the keys of messages.
	Store string
	// Turns keeps them in place of a file, as in a database that replicas share. Its owner closes it.
	Turns turns.Store

	// Retention is how long after its last request a task can still be sealed.
	// The default is 30 days.
	Retention time.Duration
	// Card is the upstream's card, as JSON, for one that doesn't serve it openly.
	Card []byte
	// Version, "1.0" or "0.3", is spoken to the upstream whatever its card says.
	Version a2a.ProtocolVersion
	// Base64FileBytes is for an upstream on 0.3 HTTP+JSON that keeps base64 text in a file's bytes.
	Base64FileBytes bool
	// Pass lists other paths of the upstream's that callers may reach, each with all below it.
	Pass []string
	// Provider is the card's provider.url. The default is the origin of URL,
	// which clients accept without a "provider" in their policy.
	Provider string
	// MaxBytes bounds a request, a reply, an event, and the result that a stream adds up to. The default is 256 MiB.
	MaxBytes int64
	// MaxBytesInFlight bounds those of all calls together. Past it, new calls get a 503.
	// The default is 512 MiB, or MaxBytes if that is more.
	MaxBytesInFlight int64
	// TLS holds the roots or the client certificate for an https upstream.
	TLS *tls.Config
	// Logger is told why a call failed, or a result was left unsealed. It never gets content or credentials.
	Logger *slog.Logger
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// The defaults of Config's fields.
const (
	DefaultRetention        = 30 * 24 * time.Hour
	DefaultMaxBytes         = 256 << 20
	DefaultMaxBytesInFlight = 512 << 20
)

func (c Config) withDefaults() (Config, error) {
	public, err := origin.Parse(c.URL)
	if err != nil {
		return c, fmt.Errorf("the proxy's public URL: %w", err)
	}
	if behind, _ := origin.Parse(c.Upstream); behind == public {
		return c, fmt.Errorf("the upstream and the proxy are both at %s: give the agent's own address as the upstream", public)
	}
	if _, err := origin.Parse(cmp.Or(c.Provider, c.URL)); err != nil {
		return c, fmt.Errorf("the provider: %w", err)
	}
	for _, listed := range c.Pass {
		if !isPlain(listed) || strings.ContainsAny(listed, "?*") {
			return c, fmt.Errorf("expected a path to pass such as /files, which includes all below it, found %.80q", listed)
		}
	}
	switch {
	case c.Store != "" && c.Turns != nil:
		return c, errors.New("expected one store, found both Store and Turns")
	case c.Store == "" && c.Turns == nil:
		return c, errors.New("expected the path of a store: without one, a restart would leave tasks unsealed")
	case c.Retention < 0 || c.MaxBytes < 0 || c.MaxBytesInFlight < 0:
		return c, errors.New("expected a retention and size limits of zero (the default) or more")
	case c.Version != "" && c.Version != a2a.Version && c.Version != oldVersion:
		return c, fmt.Errorf("expected the upstream's version to be 1.0 or 0.3, found %.20q", c.Version)
	}
	c.Retention, c.MaxBytes = cmp.Or(c.Retention, DefaultRetention), cmp.Or(c.MaxBytes, DefaultMaxBytes)
	c.MaxBytesInFlight = cmp.Or(c.MaxBytesInFlight, max(DefaultMaxBytesInFlight, c.MaxBytes))
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	return c, nil
}
