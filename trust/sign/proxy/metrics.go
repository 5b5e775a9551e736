package proxy

import (
	"net/http"
	"strconv"

	"github.com/VictoriaMetrics/metrics"
)

const metricPrefix = "a2agate_proxy_"

// counts are the proxy's metrics. Their labels hold only words of its own.
type counts struct {
	*metrics.Set
	results, questions, repeats *metrics.Counter
}

func (p *Proxy) newCounts() *counts {
	set := metrics.NewSet()
	set.NewGauge(metricPrefix+"bytes_in_flight", func() float64 { return float64(p.budget.inUse()) })
	set.NewGauge(metricPrefix+"store_healthy", func() float64 {
		if p.checkStore() != nil {
			return 0
		}
		return 1
	})
	set.NewGauge(metricPrefix+"certificate_days_left", func() float64 {
		expiry, err := p.signer.Expiry()
		if err != nil {
			return 0
		}
		return expiry.Sub(p.config.Now()).Hours() / 24
	})
	return &counts{
		Set:       set,
		results:   set.NewCounter(metricPrefix + `seals_total{kind="result"}`),
		questions: set.NewCounter(metricPrefix + `seals_total{kind="question"}`),
		repeats:   set.NewCounter(metricPrefix + "repeats_total"),
	}
}

func (m *counts) request(operation string, spoken speech, status int) {
	labels := `operation="` + operation + `",version="` + string(spoken.version()) + `",code="` + strconv.Itoa(status) + `"`
	m.GetOrCreateCounter(metricPrefix + "requests_total{" + labels + "}").Inc()
}

func (m *counts) unsealed(why reason) {
	m.GetOrCreateCounter(metricPrefix + `unsealed_total{reason="` + string(why) + `"}`).Inc()
}

// Metrics serves the proxy's metrics in Prometheus's text format. Mount it where only operators reach it.
func (p *Proxy) Metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		p.metrics.WritePrometheus(w)
	})
}
