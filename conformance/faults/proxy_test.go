package faults_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/faults"
)

func TestEachFaultLooksAsItsNameSays(t *testing.T) {
	const body = "0123456789"
	for _, c := range []struct {
		name    string
		fault   faults.Fault
		stream  bool
		arrives bool
		status  int // zero for no answer
		read    string
		broken  bool
	}{
		{"none", faults.Fault{}, false, true, 200, body, false},
		{"a delay", faults.Fault{Kind: faults.Delay, At: faults.InBody, Offset: 3, Wait: time.Millisecond}, true, true, 200, body, false},
		{"a reset before", faults.Fault{Kind: faults.Reset, At: faults.BeforeAgent}, false, false, 0, "", true},
		{"a reset after", faults.Fault{Kind: faults.Sever, At: faults.AfterAgent}, false, true, 0, "", true},
		{"a status before", faults.Fault{Kind: faults.Status, At: faults.BeforeAgent, Code: 429}, false, false, 429,
			"Too Many Requests\n", false},
		{"a status after", faults.Fault{Kind: faults.Status, At: faults.AfterAgent, Code: 502}, false, true, 502, "Bad Gateway\n", false},
		{"a stream cut short", faults.Fault{Kind: faults.Truncate, At: faults.InBody, Offset: 4}, true, true, 200, "0123", false},
		{"a body cut short", faults.Fault{Kind: faults.Truncate, At: faults.InBody, Offset: 14}, false, true, 200, "0123", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			var arrived atomic.Bool
			url, _ := fronted(t, c.fault, func(w http.ResponseWriter, _ *http.Request) {
				if arrived.Store(true); c.stream {
					w.Header().Set("Content-Type", "text/event-stream")
				}
				fmt.Fprint(w, body)
			})
			var status int
			var read []byte
			resp, err := http.Post(url, "text/plain", http.NoBody)
			if err == nil {
				defer resp.Body.Close()
				status = resp.StatusCode
				read, err = io.ReadAll(resp.Body)
			}
			if arrived.Load() != c.arrives || status != c.status || string(read) != c.read || (err != nil) != c.broken {
				t.Errorf("arrived %v, status %d, read %q, error %v; expected %+v", arrived.Load(), status, read, err, c)
			}
		})
	}
}

func TestAStallLastsUntilTheClientLeaves(t *testing.T) {
	url, proxy := fronted(t, faults.Fault{Kind: faults.Stall, At: faults.BeforeAgent}, http.NotFound)
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		proxy.Await(ctx, func(c faults.Counts) bool {
			return c.Faults[faults.Stall] == 1 && c.OpenRequests == 1 && c.OpenConnections == 1
		})
		leave()
	}()
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if _, err := http.DefaultClient.Do(req); !errors.Is(err, context.Canceled) { //nolint:bodyclose // no answer comes
		t.Fatalf("expected no answer, found %v", err)
	}
	proxy.Await(t.Context(), func(c faults.Counts) bool { return noRequest(c) && noConnection(c) })
}

func TestAHeldRequestArrivesWholeAfterItsClientHasLeft(t *testing.T) {
	for _, c := range []struct {
		kind         faults.Kind
		code, status int // zero for no answer
		atOnce       int32
	}{{faults.Late, 504, 504, 0}, {faults.Late, 0, 0, 0}, {faults.Double, 0, 200, 1}} {
		t.Run(fmt.Sprint(c.kind, "/", c.code), func(t *testing.T) {
			var arrived atomic.Int32
			release := make(chan struct{})
			fault := faults.Fault{Kind: c.kind, At: faults.BeforeAgent, Code: c.code, Release: release}
			url, proxy := fronted(t, fault, func(_ http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) == "yes" {
					arrived.Add(1)
				}
			})
			var status int
			if resp, err := http.Post(url, "text/plain", strings.NewReader("yes")); err == nil {
				status = resp.StatusCode
				resp.Body.Close()
			}
			if held := proxy.Counts().Held; status != c.status || arrived.Load() != c.atOnce || held != 1 {
				t.Errorf("status %d, %d arrived, %d held; expected %+v, and one held", status, arrived.Load(), held, c)
			}
			close(release)
			if proxy.Await(t.Context(), noRequest); arrived.Load() != c.atOnce+1 {
				t.Errorf("expected %d to arrive in all, found %d", c.atOnce+1, arrived.Load())
			}
		})
	}
}

func TestClosingDropsAHeldRequest(t *testing.T) {
	fault := faults.Fault{Kind: faults.Late, At: faults.BeforeAgent, Code: 504, Wait: time.Hour}
	url, proxy := fronted(t, fault, func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") })
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if proxy.Close(); proxy.Counts().Held != 0 {
		t.Error("the request is still held")
	}
}

func TestASeedFixesTheFaults(t *testing.T) {
	a, b, other := faults.Random(7, 1), faults.Random(7, 1), faults.Random(8, 1)
	kinds, differs := map[faults.Kind]bool{}, false
	for range 1000 {
		f := a(nil)
		if f != b(nil) {
			t.Fatal("one seed gave two sequences")
		}
		if (f.RetryAfter != "" || f.Code == http.StatusTooManyRequests) && f.At != faults.BeforeAgent {
			t.Fatalf("%+v falsely says that no work began", f)
		}
		kinds[f.Kind], differs = true, differs || f != other(nil)
	}
	if len(kinds) != 6 || !differs {
		t.Errorf("expected six kinds, and another seed to differ; found %v, %v", kinds, differs)
	}
}

func fronted(t *testing.T, fault faults.Fault, handler http.HandlerFunc) (string, *faults.Proxy) {
	proxy := faults.New(func(*http.Request) faults.Fault { return fault })
	server := httptest.NewUnstartedServer(handler)
	server.Listener = proxy.Front(server.Listener)
	server.Start()
	t.Cleanup(server.Close)
	t.Cleanup(proxy.Close)
	return server.URL, proxy
}
