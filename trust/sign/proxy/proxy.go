package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
	"github.com/a2agate/a2agate/trust/sign/turns"
	"github.com/a2agate/a2agate/trust/sign/turns/bolt"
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
	// Provider is the card's provider.url. The default is the origin of URL,
	// which clients accept without a "provider" in their policy.
	Provider string
	// MaxBytes bounds a request, a reply and an event. The default is 64 MiB.
	MaxBytes int64
	// TLS holds the roots or the client certificate for an https upstream.
	TLS *tls.Config
	// Logger is told why a call failed. It never gets content or credentials.
	Logger *slog.Logger
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// The defaults of Config's fields.
const (
	DefaultRetention = 30 * 24 * time.Hour
	DefaultMaxBytes  = 64 << 20
)

// ErrNoCard wraps the reason why the upstream served no card.
var ErrNoCard = errors.New("no card from the upstream")

// keepAlive stands in for the upstream's heartbeats, which aren't events.
const keepAlive = 15 * time.Second

// Proxy is an http.Handler. Close it when it is no longer served.
type Proxy struct {
	config   Config
	signer   *sign.Signer
	upstream *upstream
	ledger   *ledger.Ledger
	routes   http.Handler

	life    context.Context // ends the work that outlives its caller
	end     context.CancelFunc
	working sync.WaitGroup

	mu     sync.Mutex
	closed bool
}

// New reads the upstream's card, opens the store, and signs the proxy's card.
// The context bounds only that.
func New(ctx context.Context, config Config) (_ *Proxy, err error) {
	if config, err = config.withDefaults(); err != nil {
		return nil, err
	}
	p := &Proxy{config: config}
	if p.upstream, err = newUpstream(config); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.upstream.transport.CloseIdleConnections()
		}
	}()
	card, err := p.upstream.discover(ctx, nil)
	if err != nil {
		return nil, err
	}
	p.ledger = &ledger.Ledger{Store: config.Turns, Now: config.Now, Retention: config.Retention}
	if config.Turns == nil {
		if p.ledger.Store, err = bolt.Open(config.Store, config.Retention); err != nil {
			return nil, err
		}
	}
	p.signer, err = sign.NewSigner(p.advertise(card), sign.Config{
		Keys: config.Keys, URL: config.URL, MaxRequestBytes: config.MaxBytes, Now: config.Now,
		Transport: []a2asrv.TransportOption{a2asrv.WithTransportKeepAlive(keepAlive)},
	})
	if err != nil {
		return nil, errors.Join(err, p.closeStore())
	}
	// InterceptedHandler is where a2a-go checks a request's protocol version.
	p.routes = p.signer.Handler(&a2asrv.InterceptedHandler{Handler: operations{p}, Logger: config.Logger})
	p.life, p.end = context.WithCancel(context.Background())
	return p, nil
}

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
	switch {
	case c.Store != "" && c.Turns != nil:
		return c, errors.New("expected one store, found both Store and Turns")
	case c.Store == "" && c.Turns == nil:
		return c, errors.New("expected the path of a store: without one, a restart would leave tasks unsealed")
	case c.Retention < 0 || c.MaxBytes < 0:
		return c, errors.New("expected a retention and a size limit of zero (the default) or more")
	case c.Version != "" && c.Version != a2a.Version && c.Version != oldVersion:
		return c, fmt.Errorf("expected the upstream's version to be 1.0 or 0.3, found %.20q", c.Version)
	}
	c.Retention, c.MaxBytes = cmp.Or(c.Retention, DefaultRetention), cmp.Or(c.MaxBytes, DefaultMaxBytes)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Now == nil {
		c.Now = time.Now
	}
	return c, nil
}

// advertise keeps what the proxy can seal of an upstream's card. The signer adds
// the interfaces.
func (p *Proxy) advertise(upstream *a2a.AgentCard) *a2a.AgentCard {
	card := *upstream
	card.SupportedInterfaces = nil
	card.Capabilities.PushNotifications = false // they would go round the proxy
	// Keys end here, so the offer that holds is the proxy's own.
	card.Capabilities.Extensions = append(slices.DeleteFunc(slices.Clone(card.Capabilities.Extensions),
		func(e a2a.AgentExtension) bool { return e.URI == profile.OnceURI }), p.ledger.Offer().Extension())
	card.Provider = &a2a.AgentProvider{URL: p.config.Provider}
	if upstream.Provider != nil {
		card.Provider.Org = upstream.Provider.Org
	}
	return &card
}

// SetKeys replaces the keys, or changes nothing and returns an error. Open
// streams go on.
func (p *Proxy) SetKeys(keys sign.Keys) error { return p.signer.SetKeys(keys) }

// ServeHTTP serves the card, the key set, both bindings, and /healthz.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if req.URL.Path == healthPath {
		p.health(w, req)
		return
	}
	if strings.HasSuffix(req.URL.Path, ".json") {
		_ = p.refresh(req.Context(), cardAge) // it logs, and the last card stands
	}
	c, req := newCall(w, req)
	p.routes.ServeHTTP(c, req)
	if c.broken.Load() {
		panic(http.ErrAbortHandler) // net/http's way to end a response without finishing it
	}
}

// run runs an operation that Close ends and waits for, and turns its error into the caller's. The operation's context
// has the caller's values, and outlives the caller until endWithCaller is called.
func (p *Proxy) run(caller context.Context, operation func(ctx context.Context, endWithCaller func()) error) error {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return p.explain(caller, errClosed)
	}
	p.working.Add(1)
	p.mu.Unlock()
	defer p.working.Done()

	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	if err := operation(ctx, func() { context.AfterFunc(caller, cancel) }); err != nil {
		return p.explain(caller, err)
	}
	return nil
}

// Close ends every call to the upstream, and closes the store if it is a file.
func (p *Proxy) Close() error {
	p.refuseMore()
	p.end()
	p.working.Wait()
	p.upstream.transport.CloseIdleConnections()
	return p.closeStore()
}

func (p *Proxy) closeStore() error {
	if p.config.Turns != nil {
		return nil
	}
	return p.ledger.Store.Close()
}

func (p *Proxy) refuseMore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
}
