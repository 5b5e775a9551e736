package proxy

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/log"

	"github.com/a2agate/a2agate/trust/sign"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
	"github.com/a2agate/a2agate/trust/sign/turns/bolt"
)

// ErrNoCard wraps the reason why the upstream served no card.
var ErrNoCard = errors.New("no card from the upstream")

// Proxy is an http.Handler. Close it when it is no longer served.
type Proxy struct {
	config   Config
	signer   *sign.Signer
	upstream *upstream
	ledger   *ledger.Ledger
	site     *site
	cards    atomic.Pointer[cards]
	budget   *budget
	metrics  *counts
	// The checks that health and the metrics share.
	cardCheck, storeCheck recentCheck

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
	p := &Proxy{config: config, budget: newBudget(config.MaxBytesInFlight), cardCheck: recentCheck{at: config.Now()}}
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
	if p.site, err = newSite(config.URL, p.upstream); err != nil {
		return nil, err
	}
	p.ledger = &ledger.Ledger{Store: config.Turns, Now: config.Now, Retention: config.Retention}
	if config.Turns == nil {
		if p.ledger.Store, err = bolt.Open(config.Store, config.Retention); err != nil {
			return nil, err
		}
	}
	if p.signer, err = sign.NewSigner(p.advertise(card), sign.Config{Keys: config.Keys, URL: config.URL, Now: config.Now}); err == nil {
		err = p.publish(card)
	}
	if err != nil {
		return nil, errors.Join(err, p.closeStore())
	}
	p.nameOmissions(card)
	p.metrics, p.site.documents = p.newCounts(), p.signer.Handler(nil)
	p.life, p.end = context.WithCancel(log.AttachLogger(context.Background(), config.Logger))
	p.ledger.Ended = p.life.Err
	return p, nil
}

// SetKeys replaces the keys, or changes nothing and returns an error. Open
// streams go on.
func (p *Proxy) SetKeys(keys sign.Keys) error { return p.signer.SetKeys(keys) }

// ServeHTTP serves the card, the key set, the agent's interfaces, /healthz, and the paths that pass.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	switch route := p.site.match(req); {
	case req.URL.Path == healthPath:
		p.health(w, req)
	case p.site.isCard(req.URL.Path):
		p.serveCard(w, req)
	case route != nil:
		p.serveCall(w, req, route)
	case p.passes(req.URL):
		p.relay(w, req, p.site.behind(req.URL))
	default:
		p.site.documents.ServeHTTP(w, req)
	}
}

// begin reports whether a call may start, which Close then waits for.
func (p *Proxy) begin() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		p.working.Add(1)
	}
	return !p.closed
}

// Close ends every call to the upstream, and closes the store if it is a file.
func (p *Proxy) Close() error {
	p.refuseMore()
	p.end()
	p.working.Wait()
	p.ledger.Close()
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
