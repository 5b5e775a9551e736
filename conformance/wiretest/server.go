package wiretest

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Server is a real HTTP server on in-memory connections, so it can run in a synctest bubble and under any host name.
type Server struct {
	Pipes
	// Transport takes every request to the server.
	Transport *http.Transport

	t          testing.TB
	mu         sync.Mutex
	card       string
	cardStatus int
	steps      []Step
	arrivals   []time.Time
}

// Start starts a server that expects exactly these requests, besides those for its card if it has one.
func Start(t testing.TB, card string, steps ...Step) *Server {
	s := &Server{t: t, card: card, steps: steps, Pipes: make(Pipes)}
	s.Transport = &http.Transport{DialContext: s.Dial}
	server := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go server.Serve(s.Pipes) //nolint:errcheck // it ends when the test closes it
	t.Cleanup(func() {
		server.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.steps) > 0 && !s.steps[0].Optional {
			t.Errorf("no request came for %d steps, the first wanting %q", len(s.steps), s.steps[0].Want)
		}
	})
	return s
}

// SetCard changes the card. A status other than zero answers each request for it.
func (s *Server) SetCard(card string, status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.card, s.cardStatus = card, status
}

// Add appends steps to the script.
func (s *Server) Add(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.steps = append(s.steps, steps...)
}

// Arrivals returns when the request for each step came.
func (s *Server) Arrivals() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.arrivals)
}

// ServeHTTP answers with the card or the next step.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dump, _ := httputil.DumpRequest(r, true) // a request that was cut short won't hold what its step wants
	s.next(r, string(dump)).answer(w, r)
}

func (s *Server) next(r *http.Request, dump string) Step {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.card != "" && strings.HasSuffix(r.URL.Path, "/agent-card.json"):
		return Step{Status: s.cardStatus, Body: []string{s.card}}
	case s.cardStatus != 0 && r.Method == http.MethodGet: // the other places where a card may be
		return Step{Status: s.cardStatus}
	case strings.Contains(dump, "statusTimestampAfter") && (len(s.steps) == 0 || !strings.Contains(s.steps[0].Want, "ListTasks")):
		return RPCError("", -32004) // unless its script says so, it answers no search for a lost send
	case len(s.steps) == 0:
		s.t.Errorf("a request came that the script doesn't have:\n%.600s", dump)
		return Step{Status: http.StatusTeapot}
	}
	next := s.steps[0]
	s.steps, s.arrivals = s.steps[1:], append(s.arrivals, time.Now())
	for want := range strings.SplitSeq(next.Want, "\n") {
		if text, absent := strings.CutPrefix(want, "!"); absent == strings.Contains(dump, text) {
			s.t.Errorf("expected %q of the request:\n%.600s", want, dump)
		}
	}
	return next
}

func (s Step) answer(w http.ResponseWriter, r *http.Request) {
	pause := func(d time.Duration) {
		select {
		case <-time.After(d):
		case <-r.Context().Done():
		}
	}
	pause(s.Delay)
	w.Header()["Content-Type"] = nil
	for name, value := range s.Header {
		w.Header().Set(name, value)
	}
	if s.Body != nil || s.Status != 0 {
		w.WriteHeader(cmp.Or(s.Status, http.StatusOK))
	}
	for i, piece := range s.Body {
		if i > 0 {
			pause(s.Gap)
		}
		io.WriteString(w, piece) //nolint:errcheck // the client may have heard enough
		w.(http.Flusher).Flush()
	}
	switch s.Then {
	case Hold:
		<-r.Context().Done()
	case Reset:
		panic(http.ErrAbortHandler)
	}
}
