package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

type wrappedTransport func(*http.Request) (*http.Response, error)

func (w wrappedTransport) RoundTrip(req *http.Request) (*http.Response, error) { return w(req) }

// keyedAgent reaches s with a header that way adds. Fetching the card leaves it an
// idle connection, which is the only kind on which net/http repeats a request.
func keyedAgent(s *scripted, way, header string) *client.Agent {
	var transport http.RoundTripper = s.Transport
	var options []client.CallOption
	switch way {
	case "WithHeader":
		options = append(options, client.WithHeader(header, "key-1"))
	case "WithSessionHeader":
		options = append(options, client.WithSessionHeader(header, "key-1"))
	case "credentials":
		options = append(options, client.WithCredentials(auth.APIKeyHeader(header, "key-1")))
	default:
		transport = wrappedTransport(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set(header, "key-1")
			if way == "a wrapper that buffers" && req.Body != nil {
				body, _ := io.ReadAll(req.Body)
				req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
				req.Body, _ = req.GetBody()
			}
			return s.Transport.RoundTrip(req)
		})
	}
	policy := policyOf(s.t, trust.Entry{URL: scriptedURL, Verify: trust.VerifyTransport, AllowPlaintext: true})
	c := newClient(s.t, policy, client.WithTransport(transport), client.WithRetry(retry.Config{Attempts: 1}))
	return admit(s.t, c, scriptedURL, options...)
}

func TestASendWithAnIdempotencyKeyArrivesOnceAndIsNotCalledUnsent(t *testing.T) {
	ways := []string{"WithHeader", "WithSessionHeader", "credentials", "a wrapper", "a wrapper that buffers"}
	for _, way := range ways {
		for _, header := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			for _, afterwards := range []string{"up", "down"} {
				t.Run(way+"/"+header+"/"+afterwards, func(t *testing.T) {
					s := script(t, pollingCard, step{Want: send + "\n" + header + ": key-1", Then: wiretest.Reset})
					var dials atomic.Int32
					s.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
						if dials.Add(1) > 1 && afterwards == "down" {
							return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
						}
						return s.Dial(ctx, network, address)
					}
					s.Transport.MaxConnsPerHost = 1
					_, err := keyedAgent(s, way, header).Run(t.Context(), client.Text("book it"))
					if !errors.Is(err, trust.DeliveryUnknown) || client.SafeToFailOver(err) {
						t.Errorf("expected an unknown delivery, found %v", err)
					}
				})
			}
		}
	}
}

// staleConn fails to write once it is told to, as one that the peer has reset does.
type staleConn struct {
	net.Conn
	stale *atomic.Bool
}

func (c staleConn) Write(p []byte) (int, error) {
	if c.stale.Swap(false) {
		return 0, syscall.EPIPE
	}
	return c.Conn.Write(p)
}

func TestASendOfWhichAStaleConnectionTookNothingGoesOnAnother(t *testing.T) {
	for way, header := range map[string]string{"WithHeader": "Idempotency-Key", "a wrapper": "X-Other"} {
		t.Run(way, func(t *testing.T) {
			s := script(t, pollingCard, result(send+"\n"+header+": key-1", taskEvent("COMPLETED", "booked")))
			var stale atomic.Bool
			s.Transport.MaxConnsPerHost = 1
			s.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := s.Dial(ctx, network, address)
				return staleConn{conn, &stale}, err
			}
			agent := keyedAgent(s, way, header)
			stale.Store(true)
			if _, err := agent.Run(t.Context(), client.Text("book it")); err != nil || stale.Load() {
				t.Errorf("expected a result after one failed write, found %v", err)
			}
		})
	}
}

func TestASendThatAWrapperTriedTwiceIsNotCalledUnsent(t *testing.T) {
	s := script(t, pollingCard, step{Want: send, Then: wiretest.Reset})
	down := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}}
	failingOver := wrappedTransport(func(req *http.Request) (*http.Response, error) {
		if resp, err := s.Transport.RoundTrip(req); err == nil {
			return resp, nil
		}
		return down.RoundTrip(req)
	})
	policy := policyOf(t, trust.Entry{URL: scriptedURL, Verify: trust.VerifyTransport, AllowPlaintext: true})
	c := newClient(t, policy, client.WithTransport(failingOver), client.WithRetry(retry.Config{Attempts: 1}))
	_, err := admit(t, c, scriptedURL).Run(t.Context(), client.Text("book it"))
	if !errors.Is(err, trust.DeliveryUnknown) || client.SafeToFailOver(err) {
		t.Errorf("expected an unknown delivery, found %v", err)
	}
}
