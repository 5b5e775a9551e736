package proxy

import (
	"context"
	"net/http"
	"time"
)

const (
	healthPath = "/healthz"
	// How old the last reading of the upstream's card may be, for each purpose.
	cardAge, healthAge = time.Minute, 5 * time.Second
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
	} else if p.refresh(req.Context(), healthAge) != nil {
		http.Error(w, "the upstream's card can't be read", http.StatusServiceUnavailable)
	} else {
		http.Error(w, "ok", http.StatusOK)
	}
}

// refresh follows the upstream's card, so that a withdrawn skill leaves the
// signed one too.
func (p *Proxy) refresh(ctx context.Context, age time.Duration) error {
	return p.upstream.whenOlder(age, func() error {
		card, err := p.upstream.discover(context.WithoutCancel(ctx), once())
		if err == nil {
			err = p.signer.SetCard(p.advertise(card))
		}
		if err != nil {
			p.config.Logger.Warn("keeping the upstream's last card", "error", err)
		}
		return err
	})
}
