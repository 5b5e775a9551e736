package client_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// framed is an HTTP/2 agent that completes "warm up", and meets any other whole
// request with fault.
func framed(t *testing.T, fault func(fr *http2.Framer, stream uint32) error) (agent *client.Agent, arrivals *atomic.Int32) {
	arrivals = new(atomic.Int32)
	serve := func(conn *tls.Conn) error {
		_, err := io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		fr := http2.NewFramer(conn, conn)
		for err = errors.Join(err, fr.WriteSettings()); err == nil; {
			var frame http2.Frame
			if frame, err = fr.ReadFrame(); err != nil {
				break
			}
			switch data, ok := frame.(*http2.DataFrame); {
			case !ok || len(data.Data()) == 0:
			case bytes.Contains(data.Data(), []byte("warm up")):
				var head bytes.Buffer
				err = errors.Join(hpack.NewEncoder(&head).WriteField(hpack.HeaderField{Name: ":status", Value: "200"}),
					fr.WriteHeaders(http2.HeadersFrameParam{StreamID: data.StreamID, BlockFragment: head.Bytes(), EndHeaders: true}),
					fr.WriteData(data.StreamID, true, []byte(taskEvent("COMPLETED"))))
			default:
				if !bytes.Contains(data.Data(), []byte("ListTasks")) { // the search for a lost send
					arrivals.Add(1)
				}
				err = fault(fr, data.StreamID)
			}
		}
		return err
	}
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) { _ = serve(conn) }, // until the client hangs up
	}
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	entry := trust.Entry{URL: server.URL, Verify: trust.VerifyTransport, TLSRoots: []*x509.Certificate{server.Certificate()}}
	c := newClient(t, policyOf(t, entry), client.WithRetry(retry.Config{Attempts: 3, MinWait: time.Microsecond}))
	return admit(t, c, server.URL, client.WithCard([]byte(strings.Replace(pollingCard, scriptedURL, server.URL, 1)))), arrivals
}

func TestOnHTTP2ASendIsRepeatedOnlyWhereThePeerDisownedIt(t *testing.T) {
	reset := func(code http2.ErrCode) func(*http2.Framer, uint32) error {
		return func(fr *http2.Framer, stream uint32) error { return fr.WriteRSTStream(stream, code) }
	}
	goAway := func(fr *http2.Framer, _ uint32) error { return fr.WriteGoAway(0, http2.ErrCodeNo, nil) }
	for name, c := range map[string]struct {
		fault    func(*http2.Framer, uint32) error
		warm     bool
		arrivals int32
	}{
		"a protocol error, on the first request": {reset(http2.ErrCodeProtocol), false, 1},
		"a protocol error, later":                {reset(http2.ErrCodeProtocol), true, 1},
		"a refused stream":                       {reset(http2.ErrCodeRefusedStream), true, 3},
		"a graceful shutdown":                    {goAway, true, 3},
	} {
		t.Run(name, func(t *testing.T) {
			agent, arrivals := framed(t, c.fault)
			if c.warm {
				if _, err := agent.Run(t.Context(), client.Text("warm up")); err != nil {
					t.Fatal(err)
				}
			}
			_, err := agent.Run(t.Context(), client.Text("book it"))
			if unknown := c.arrivals == 1; arrivals.Load() != c.arrivals || errors.Is(err, trust.DeliveryUnknown) != unknown ||
				client.SafeToFailOver(err) == unknown {
				t.Errorf("it arrived %d times, want %d: %v", arrivals.Load(), c.arrivals, err)
			}
		})
	}
}

func TestOnHTTP2AReadThatIsAlwaysResetDoesNotSpin(t *testing.T) {
	agent, arrivals := framed(t, func(fr *http2.Framer, stream uint32) error { return fr.WriteRSTStream(stream, http2.ErrCodeProtocol) })
	if _, err := agent.Get(t.Context(), "t1"); err == nil || arrivals.Load() > 3*4 {
		t.Errorf("got %v after %d requests", err, arrivals.Load())
	}
}
