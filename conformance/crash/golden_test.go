package crash

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

var add = flag.Bool("add", false, "write the golden files that are missing; one that exists is never changed")

// goldenCase is a task in the state that one file of testdata/v1 describes.
type goldenCase struct {
	server []agenttest.Option
	scope  string
	// write brings the task to that state, and resume takes it on from the file.
	write  func(*testing.T, *agenttest.Agent, *client.Agent, *store) client.Checkpoint
	resume func(*testing.T, *client.Task)
	// holdsKey says that the state has a second file, for an agent that keeps keys.
	holdsKey bool
}

var goldenCases = map[string]goldenCase{
	"first-send": {
		write: func(t *testing.T, _ *agenttest.Agent, agent *client.Agent, s *store) client.Checkpoint {
			_, err := agent.Run(t.Context(), opening)
			check(t, err)
			return s.lastWhere(t, sending(1))
		},
		resume: func(t *testing.T, resumed *client.Task) {
			check(t, resumed.Reply(t.Context(), opening))
			completes(trust.VerifyArtifacts, "begin")(t, resumed)
		},
		holdsKey: true,
	},
	"started": {write: running("begin"), resume: completes(trust.VerifyArtifacts, "begin")},
	"waived":  {server: []agenttest.Option{agenttest.Unsigned()}, write: running("begin"), resume: completes(trust.VerifyTransport, "begin")},
	"refused": {server: []agenttest.Option{agenttest.Misbehave(agenttest.TamperedArtifact)}, write: running("begin"),
		resume: endsWith(trust.DigestMismatch)},
	"failed": {write: running("fail"), resume: func(t *testing.T, resumed *client.Task) {
		_, err := resumed.Wait(t.Context())
		if failed, ok := errors.AsType[*task.FailedError](err); !ok || failed.State != task.StateFailed {
			t.Errorf("expected a failed task, found %v", err)
		}
	}},
	"joined": {
		write: func(t *testing.T, server *agenttest.Agent, agent *client.Agent, _ *store) client.Checkpoint {
			done, err := connect(t, server.Entry()).Run(t.Context(), opening)
			check(t, err)
			return agent.Join(done.ID()).Checkpoint()
		},
		resume: completes(trust.VerifyArtifacts, "begin"),
	},
	"replying": {
		server: []agenttest.Option{interview(nil)},
		write: func(t *testing.T, _ *agenttest.Agent, agent *client.Agent, s *store) client.Checkpoint {
			_, err := agent.Run(t.Context(), opening)
			check(t, asked(t, err).Reply(t.Context(), firstAnswer))
			return s.lastWhere(t, sending(2))
		},
		resume: finishesInterview, holdsKey: true,
	},
	"lost-reply": {
		server: []agenttest.Option{interview(nil)},
		write: func(t *testing.T, server *agenttest.Agent, _ *client.Agent, _ *store) client.Checkpoint {
			lost, _ := loseReply(t, server)
			return lost
		},
		resume: finishesInterview, holdsKey: true,
	},
	"routed": {
		server: []agenttest.Option{agenttest.Tenant("acme"), agenttest.Push()},
		scope:  "customer-7",
		write: func(t *testing.T, _ *agenttest.Agent, agent *client.Agent, s *store) client.Checkpoint {
			_, err := agent.Run(t.Context(), opening, client.WithSessionHeader("X-Session-Id", "s-17"),
				client.WithExtensions("urn:example:tracing"), client.WithPush(receiver(t, "sixteen-byte-key")))
			check(t, err)
			return s.last(t)
		},
		resume: completes(trust.VerifyArtifacts, "begin"),
	},
}

func running(text string) func(*testing.T, *agenttest.Agent, *client.Agent, *store) client.Checkpoint {
	return func(t *testing.T, _ *agenttest.Agent, agent *client.Agent, s *store) client.Checkpoint {
		_, _ = agent.Run(t.Context(), message(opening.ID, text)) // the file pins the outcome
		return s.last(t)
	}
}

func endsWith(want error) func(*testing.T, *client.Task) {
	return func(t *testing.T, resumed *client.Task) {
		_, err := resumed.Wait(t.Context())
		expect(t, err, want)
	}
}

func completes(assurance trust.Assurance, text string) func(*testing.T, *client.Task) {
	return func(t *testing.T, resumed *client.Task) {
		if done, err := resumed.Wait(t.Context()); err != nil || done.Text() != text || done.Evidence().Assurance != assurance {
			t.Errorf("expected %q at %q, found %q at %q, %v", text, assurance, done.Text(), done.Evidence().Assurance, err)
		}
	}
}

func finishesInterview(t *testing.T, resumed *client.Task) {
	check(t, resumed.Reply(t.Context(), firstAnswer))
	expectSecondQuestion(t, resumed)
	check(t, resumed.Reply(t.Context(), message(messageID(3), "re question 2")))
	completes(trust.VerifyArtifacts, transcript)(t, resumed)
}

// standIns pairs what differs on each run with what the files have in its place.
func standIns(url string, c client.Checkpoint) (toFile, fromFile *strings.Replacer) {
	const fileURL = "https://agent.example"
	digest := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return base64.RawURLEncoding.EncodeToString(sum[:])
	}
	var to, from []string
	for live, fixed := range map[string]string{
		url: fileURL, digest(url): digest(fileURL), string(c.TaskID): "task-1", c.ContextID: "context-1", c.PushID: "push-1",
		c.FirstSent.Format(time.RFC3339Nano):   epoch.Format(time.RFC3339Nano),
		c.Key:                                  "store-1.key-1",
		c.RepeatUntil.Format(time.RFC3339Nano): epoch.Add(time.Hour).Format(time.RFC3339Nano),
	} {
		if live != "" {
			to, from = append(to, live, fixed), append(from, fixed, live)
		}
	}
	return strings.NewReplacer(to...), strings.NewReplacer(from...)
}

func (g goldenCase) connect(t *testing.T, server *agenttest.Agent, options ...client.CallOption) *client.Agent {
	if g.scope == "" {
		return connect(t, server.Entry(), options...)
	}
	c := newClient(t, server.Entry(),
		client.WithAddressGuard(client.AddressGuard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}))
	agent, err := c.NewScope(g.scope, server.Policy()).Agent(t.Context(), server.URL, options...)
	check(t, err)
	return agent
}

// The files whose names don't begin with "keyed-" are those of the first release.
func TestVersion1IsWrittenAsItsGoldenFilesAreAndEachResumes(t *testing.T) {
	t.Parallel()
	// A lost reply takes seconds, so more overlap than -parallel allows.
	var runs sync.WaitGroup
	defer runs.Wait()
	play := func(name string, g goldenCase, written, resumed string, options ...agenttest.Option) {
		runs.Go(func() { t.Run(name, func(t *testing.T) { g.play(t, written, resumed, options...) }) })
	}
	for name, g := range goldenCases {
		play(name+"/no keys", g, name, name, keyless)
		keyed := name
		if g.holdsKey {
			keyed = "keyed-" + name
			play(name+"/keys since it was written", g, keyed, name)
		}
		play(name+"/keys", g, keyed, keyed)
	}
}

// play holds the case's checkpoint to the file named written, and goes on from the one named resumed.
func (g goldenCase) play(t *testing.T, written, resumed string, options ...agenttest.Option) {
	server := start(t, slices.Concat(g.server, options)...)
	var s store
	live := g.write(t, server, g.connect(t, server, s.option()), &s)
	text, err := json.MarshalIndent(live, "", "  ")
	check(t, err)
	toFile, fromFile := standIns(server.URL, live)
	found := toFile.Replace(string(text)) + "\n"
	if _, err := os.Stat(goldenPath(written)); *add && err != nil {
		check(t, os.WriteFile(goldenPath(written), []byte(found), 0o600))
	}
	if want := golden(t, written); found != want {
		t.Errorf("expected %s:\n%s\nfound:\n%s", goldenPath(written), want, found)
	}

	handle, err := g.connect(t, server).Resume(open(t, []byte(fromFile.Replace(golden(t, resumed)))))
	check(t, err)
	g.resume(t, handle)
	for id, runs := range server.Executions() {
		if runs > 1 {
			t.Errorf("the agent ran %q %d times", id, runs)
		}
	}
}

func goldenPath(name string) string { return filepath.Join("testdata", "v1", name+".json") }

func golden(t *testing.T, name string) string {
	text, err := os.ReadFile(goldenPath(name))
	check(t, err)
	return string(text)
}
