// Package setup is what a client.Option sets. It is here so that the opt-in
// packages below client can make options, and no other program can.
package setup

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/dial"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/wirelog"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// Config holds a client's options as they were given.
type Config struct {
	Limits    trust.Limits
	Timeouts  binding.Timeouts
	Retry     retry.Config
	Throttle  Throttle
	Guard     dial.Guard
	Skew      time.Duration
	Now       func() time.Time
	Logger    *slog.Logger
	Transport http.RoundTripper
	Wrappers  []func(http.RoundTripper) http.RoundTripper
	WireLog   *wirelog.Log
	Providers []binding.Provider
	Observer  observe.Observer
}

// Throttle is client.Throttle.
type Throttle struct {
	Tasks          int
	SendsPerSecond float64
	BreakAfter     int
	BreakFor       time.Duration
}
