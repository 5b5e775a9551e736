package answers

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/wiretest"
)

// runInBubble runs a row over connections in memory, and gives up after a while.
func runInBubble(t *testing.T, r row, m mode, while time.Duration) error {
	a := &agent{row: r, t: t, mode: m, url: "http://ferries.example", tasks: map[a2a.TaskID][]*a2a.Task{}}
	pipes, server := make(wiretest.Pipes), &http.Server{Handler: a, ReadHeaderTimeout: time.Hour}
	go func() { _ = server.Serve(pipes) }()
	defer server.Close()
	admitted := connect(t, a, client.WithTransport(&http.Transport{DialContext: pipes.Dial}))
	ctx, cancel := context.WithTimeout(t.Context(), while)
	defer cancel()
	_, err := admitted.Run(ctx, client.Text(request), client.WithPollInterval(5*time.Second))
	return err
}

func TestATimeoutSaysHowLongNothingHasChanged(t *testing.T) {
	tenMinutes := regexp.MustCompile(`\b(9m5\d|10m0s|10m\b|10 minutes)`)
	begun := events(submitted(), status(a2a.TaskStateWorking, nil))
	for name, stream := range map[string][]a2a.Event{"at once": begun, "after half an answer": events(begun, chunks(1, "", tokens)[:2])} {
		for _, m := range []mode{streamed, polled} {
			t.Run(name+"/"+string(m), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					err := runInBubble(t, row{version: "0.3", turn: turn{stream: stream}}, m, 10*time.Minute)
					if !errors.Is(err, context.DeadlineExceeded) || !tenMinutes.MatchString(err.Error()) {
						t.Errorf("got %v", err)
					}
				})
			})
		}
	}
}

func TestATaskThatIsNeverFoundNamesTheBlockingMode(t *testing.T) {
	for _, m := range []mode{streamed, polled} {
		t.Run(string(m), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := plainChunks(tokens)
				r.cutAfter, r.intercept = 2, refuseReads(-32001, -1)
				err := runInBubble(t, r, m, time.Hour)
				if !errors.Is(err, a2a.ErrTaskNotFound) || !strings.Contains(strings.ToLower(err.Error()), "blocking") {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
