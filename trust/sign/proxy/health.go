package proxy

import (
	"context"
	"net/http"
	"sync"
	"time"
)

const (
	healthPath = "/healthz"
	// How old the last reading of the upstream's card may be, for each purpose, and the last trial of the store.
	cardAge, healthAge, storeAge = time.Minute, 5 * time.Second, time.Second
)

// health says little, since anyone may ask. The log has the causes.
func (p *Proxy) health(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	p.mu.Lock()
	closed := p.closed
	p.mu.Unlock()
	if closed {
		http.Error(w, "closed", http.StatusServiceUnavailable)
	} else if err := p.signer.Check(); err != nil {
		p.config.Logger.Error("the keys can't be used", "error", err)
		http.Error(w, "the keys have expired or can't sign", http.StatusServiceUnavailable)
	} else if p.checkStore() != nil {
		http.Error(w, "the store is full or can't be used", http.StatusServiceUnavailable)
	} else if p.refresh(req.Context(), healthAge) != nil {
		http.Error(w, "the upstream's card can't be read", http.StatusServiceUnavailable)
	} else {
		http.Error(w, "ok", http.StatusOK)
	}
}

// checkStore reports why a message would be turned away for the store's sake.
func (p *Proxy) checkStore() error {
	return p.storeCheck.within(storeAge, p.config.Now, func() error {
		err := p.ledger.Probe(p.life)
		if err != nil {
			p.config.Logger.Error("the store can't record a message", "error", err)
		}
		return err
	})
}

// refresh follows the upstream's card, so that a withdrawn skill leaves the
// signed one too.
func (p *Proxy) refresh(ctx context.Context, age time.Duration) error {
	if p.config.Card != nil {
		return nil
	}
	return p.cardCheck.within(age, p.config.Now, func() error {
		card, err := p.upstream.discover(context.WithoutCancel(ctx), once())
		if err == nil {
			err = p.publish(card)
		}
		if err != nil {
			p.config.Logger.Warn("keeping the upstream's last card", "error", err)
		}
		return err
	})
}

// recentCheck is the outcome of a check that anyone may ask for, and that so mustn't run each time.
type recentCheck struct {
	mu  sync.Mutex // held while it runs
	at  time.Time
	err error
}

// within runs check if its last run was at least age ago, and returns the latest outcome.
func (c *recentCheck) within(age time.Duration, now func() time.Time, check func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now().Sub(c.at).Abs() >= age {
		c.err = check()
		c.at = now()
	}
	return c.err
}
