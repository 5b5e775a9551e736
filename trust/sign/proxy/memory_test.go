package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// tail is a response of which only the status and the last few pieces are kept.
type tail struct {
	*httptest.ResponseRecorder
}

func (t tail) Write(b []byte) (int, error) {
	t.Body.Write(b[:min(len(b), 1000)])
	return len(b), nil
}

// allocates returns all that the process allocates during a call, as a multiple of size, and the answer's start.
func (r *rig) allocates(body string, size int) (float64, tail) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		r.t.Skip("the race detector allocates too")
	}
	req, answer := httptest.NewRequest(http.MethodPost, "/jsonrpc?A2A-Version=1.0", strings.NewReader(body)), tail{httptest.NewRecorder()}
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&before)
	r.proxy.ServeHTTP(answer, req)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc-before.TotalAlloc) / float64(size), answer
}

func TestARequestTakesAtMostFourTimesItsSizeWhateverItsShape(t *testing.T) {
	const size = 8 << 20
	many := func(item string) string { return strings.Repeat(item+",", size/(len(item)+1)) + item }
	var members strings.Builder
	for i := 0; members.Len() < size; i++ {
		fmt.Fprintf(&members, `"%x":1,`, i)
	}
	wide, rows := "{"+members.String()+`"":1}`, "["+many(`{"a":1}`)+"]"
	parts := func(parts string) string { return strings.Replace(hello, `{"text":"hi"}`, parts, 1) }
	for name, test := range map[string]struct {
		params string
		sealed bool
	}{
		"text":                   {parts(`{"text":"` + strings.Repeat("x", size) + `"}`), true},
		"escapes":                {parts(`{"text":"` + strings.Repeat(`xxxxxx\n`, size/8) + `"}`), true},
		"a file":                 {parts(`{"raw":"` + strings.Repeat("x", size) + `"}`), true},
		"rows":                   {parts(`{"data":` + rows + `}`), true},
		"rows to be sorted":      {parts(`{"data":{"z":1,"rows":` + rows + `}}`), true},
		"rows as metadata":       {strings.Replace(hello, `"role"`, `"metadata":{"rows":`+rows+`},"role"`, 1), true},
		"an unknown member":      {strings.Replace(hello, `"role"`, `"x":`+wide+`,"role"`, 1), true},
		"rows with a huge id":    {parts(`{"data":[` + rows + `,9007199254740993]}`), false},
		"rows as part metadata":  {parts(`{"text":"","metadata":{"rows":` + rows + `}}`), false},
		"one wide object":        {parts(`{"data":` + wide + `}`), false},
		"numbers that grow":      {parts(`{"data":[` + many("1e20") + `]}`), false},
		"parts":                  {parts(many(`{"text":""}`)), false},
		"parts that are strings": {parts(many(`""`)), false},
		"references":             {strings.Replace(hello, `"role"`, `"referenceTaskIds":[`+many(`""`)+`],"role"`, 1), false},
		"output modes":           {`{"configuration":{"acceptedOutputModes":[` + many(`""`) + `]},` + hello[1:], true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cardV1).start(0)
			r.answer(func(w http.ResponseWriter, req *http.Request) {
				_, _ = io.Copy(io.Discard, req.Body)
				fmt.Fprint(w, `{"result":{"task":`+completedTask+`}}`)
			})
			times, answer := r.allocates(rpc("SendMessage", test.params), size)
			got := answer.Body.String()
			if times > 4 || !strings.Contains(got, "COMPLETED") || strings.Contains(got, profile.SealKey) != test.sealed {
				t.Errorf("it allocated %.1f times its size, and got %s", times, got)
			}
			t.Logf("%.1f times its size", times)
		})
	}
}

func TestAResultTakesAtMostThreeTimesItsSize(t *testing.T) {
	const size = 30 << 20
	for name, part := range map[string]string{
		"text":   `"text":"` + strings.Repeat("x", size) + `"`,
		"a file": `"raw":"` + strings.Repeat("x", size) + `"`,
		"rows":   `"data":[` + strings.Repeat(`{"a":1},`, size/8) + `1]`,
	} {
		t.Run(name, func(t *testing.T) {
			r, result := newRig(t, cardV1).start(0), []byte(`{"result":{"task":`+strings.Replace(completedTask, `"text":"2"`, part, 1)+`}}`)
			r.answer(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", strconv.Itoa(len(result)))
				_, _ = w.Write(result)
			})
			times, answer := r.allocates(rpc("SendMessage", hello), size)
			if times > 3 || !strings.Contains(answer.Body.String(), profile.SealKey) {
				t.Errorf("it allocated %.1f times its size, and got %s", times, answer.Body)
			}
			t.Logf("%.1f times its size", times)
		})
	}
}

// stalled is a caller that stops reading.
type stalled struct {
	http.ResponseWriter
	reached chan<- struct{}
	resume  <-chan struct{}
}

func (s stalled) WriteHeader(int) {
	s.reached <- struct{}{}
	<-s.resume
}

func TestPastTheBudgetNewWorkIsTurnedAwayAndAnswersWait(t *testing.T) {
	const size, calls = 1 << 20, 5
	r := newRig(t, cardV1)
	r.config.MaxBytesInFlight = size * 3 / 2
	r.start(0)
	var runs atomic.Int32
	all, reached, resume := make(chan struct{}), make(chan struct{}, calls), make(chan struct{})
	r.answer(func(w http.ResponseWriter, _ *http.Request) {
		id := runs.Add(1)
		if id == calls {
			close(all)
		}
		<-all
		fmt.Fprintf(w, `{"result":{"task":{"id":"%d%s}}`, id, strings.Replace(completedTask[len(`{"id":"t`):], "2", strings.Repeat("x", size), 1))
	})
	answers := make(chan string)
	for range calls {
		go func() {
			answer := httptest.NewRecorder()
			r.proxy.ServeHTTP(stalled{answer, reached, resume}, httptest.NewRequest(http.MethodPost, "/rest/message:send", strings.NewReader(hello)))
			answers <- answer.Body.String()
		}()
	}
	<-reached
	refused := r.post("/rest/message:send", strings.Replace(hello, "hi", strings.Repeat("x", size), 1))
	if refused.Code != http.StatusServiceUnavailable || refused.Header().Get("Retry-After") == "" || runs.Load() != calls || len(reached) > 1 {
		t.Errorf("with %d more answers held, a new call got %d %v, and %d ran", len(reached), refused.Code, refused.Header(), runs.Load())
	}
	close(resume)
	for range calls {
		if answer := <-answers; len(answer) < size || !strings.Contains(answer, profile.SealKey) {
			t.Errorf("a call that had run got %.200s", answer)
		}
	}
	wantAll(t, "the metrics", r.metrics(), "bytes_in_flight 0")
}

func TestAStreamIsRefusedOnceItsResultCouldNotBeReadAgain(t *testing.T) {
	r := newRig(t, cardV1)
	r.config.MaxBytes = 20_000
	agent := admit(t, r.start(0).config.URL, r.root)
	pki.Must(agent.Run(t.Context(), client.Text("chunks 100")))
	for _, options := range [][]client.CallOption{nil, {client.Blocking()}} {
		if _, err := agent.Run(t.Context(), client.Text("chunks 1300"), options...); err == nil || !strings.Contains(err.Error(), "--max-bytes") {
			t.Errorf("got %v", err)
		}
	}
	c := r.dial(jsonrpc)
	if _, err := c.Try(c.Request(wire.Send, "echo", a2a.NewRawPart(make([]byte, 20_000)))); !wire.TurnedAway(err) || retry.Transient(err) {
		t.Errorf("a large request got %v", err)
	}
}

func TestAResultOf100MiBIsResumedAfterACut(t *testing.T) {
	const chunks = 100
	r, text := newRig(t, cardV1).start(0), strings.Repeat("x", 1<<20)
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		switch body := string(pki.Must(io.ReadAll(req.Body))); {
		case strings.Contains(body, `"GetTask"`):
			fmt.Fprint(w, `{"result":`+strings.Replace(completedTask, `{"text":"1"},`, strings.Repeat(`{"text":"`+text+`"},`, chunks), 1)+"}")
		case strings.Contains(body, `"SubscribeToTask"`):
			fmt.Fprint(w, `{"error":{"code":-32004,"message":"it has ended"}}`)
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: %s\n\ndata: %s\n\ndata: {", workingTask, strings.Replace(secondChunk, "2", text, 1))
		}
	})
	done, err := admit(t, r.config.URL, r.root).Run(t.Context(), client.Text("go"))
	wiretest.Check(t, err)
	if got := len(done.Parts()); got != chunks+1 {
		t.Errorf("got %d parts", got)
	}
}
