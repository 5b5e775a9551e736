package ledger_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
	"github.com/a2agate/a2agate/trust/sign/turns"
)

func TestAMessageWithoutAKeyRunsEachTimeAndIsListedEachTime(t *testing.T) {
	everywhere(t, func(s *stage) {
		first := unkeyed("ask", "")
		id := s.send(first).TaskInfo().TaskID
		yes, last := unkeyed("ask again", id), unkeyed("done", id)
		s.send(yes)
		s.wantSeal(s.send(yes), profile.QuestionKey, first, yes, yes)
		s.wantSeal(s.send(last), profile.SealKey, first, yes, yes, last)
	})
}

func TestARepeatRunsNothingAndGetsTheTaskAsItStands(t *testing.T) {
	everywhere(t, func(s *stage) {
		first := s.keyed("ask", "")
		first.SetMeta("trace", "t")
		id := s.send(first).TaskInfo().TaskID
		yes, last := s.keyed("ask again", id), s.keyed("done", id)
		s.send(yes)
		s.wantSeal(s.send(yes), profile.QuestionKey, first, yes)
		s.send(last)
		for _, message := range []*a2a.Message{first, yes, last} {
			s.wantSeal(s.send(message), profile.SealKey, first, yes, last)
		}
		s.wantRuns(3)
		if history := s.get(id).History; len(history[0].Metadata) != 1 {
			s.Errorf("the history has the metadata %v", history[0].Metadata)
		}
	})
}

func TestADirectReplyIsGivenAgainAndKeptUnreadable(t *testing.T) {
	everywhere(t, func(s *stage) {
		message := s.keyed("reply in confidence", "")
		reply, again := s.send(message).(*a2a.Message), s.send(message).(*a2a.Message)
		if s.wantSeal(again, profile.SealKey, message); again.ID != reply.ID || again.Parts[0].Text() != "reply in confidence" {
			s.Errorf("the repeat got %v", again)
		}
		s.wantRuns(1)

		_, secret, _ := strings.Cut(message.Metadata[profile.KeyMember].(string), ".")
		rows := s.store.contents()
		row := rows[slices.IndexFunc(rows, func(row string) bool { return strings.HasPrefix(row, "key/") })]
		var record struct{ Reply []byte }
		wiretest.Check(s, json.Unmarshal([]byte(row[strings.Index(row, "=")+1:]), &record))
		if strings.Contains(row, secret) || len(record.Reply) == 0 || bytes.Contains(record.Reply, []byte("confidence")) {
			s.Errorf("the store holds %s", row)
		}
	})
}

func TestAMalformedReusedOrForeignKeyRunsNothing(t *testing.T) {
	everywhere(t, func(s *stage) {
		for _, key := range []any{"", 7.0, nil, s.offer.Store, s.offer.Store + ".short", s.offer.NewKey() + "\n", strings.Repeat("k", 9000)} {
			message := unkeyed("echo", "")
			message.SetMeta(profile.KeyMember, key)
			s.wantFault(message, profile.KeyMalformed)
		}
		foreign := unkeyed("echo", "")
		foreign.SetMeta(profile.KeyMember, profile.Once{Store: "upstream"}.NewKey())
		s.wantFault(foreign, profile.KeyUnavailable)
		if held := s.store.contents(); len(held) > 0 {
			s.Errorf("the store holds %v", held)
		}

		used := s.keyed("ask", "")
		id := s.send(used).TaskInfo().TaskID
		for _, change := range []func(*a2a.Message){
			func(m *a2a.Message) { m.ID = "another" },
			func(m *a2a.Message) { m.Parts = unkeyed("pay", "").Parts },
			func(m *a2a.Message) { m.TaskID = id },
			func(m *a2a.Message) { m.ContextID = "another" },
		} {
			other := *used
			change(&other)
			s.wantFault(&other, profile.KeyReused)
		}
		s.wantRuns(1)
	})
}

func TestACallThatIsTurnedAwayLeavesNoRecord(t *testing.T) {
	everywhere(t, func(s *stage) {
		message := s.keyed("echo", "")
		_, unknownTask := s.try(s.Context(), owner, s.keyed("echo", "no-such-task"))
		_, noKey := s.try(s.Context(), stranger, unkeyed("echo", ""))
		_, err := s.try(s.Context(), stranger, message)
		if held := s.store.contents(); len(held) > 0 || unknownTask == nil || noKey == nil || !errors.Is(err, a2a.ErrUnauthenticated) {
			s.Errorf("after %v, %v and %v, the store holds %v", unknownTask, noKey, err, held)
		}
		s.wantSeal(s.send(message), profile.SealKey, message)
		s.wantRuns(1)
	})
}

func TestAMessageToABusyTaskIsNoRun(t *testing.T) {
	everywhere(t, func(s *stage) {
		first := s.keyed("ask", "")
		id := s.send(first).TaskInfo().TaskID
		slow, done := s.keyed("slow", id), make(chan a2a.Event)
		go func() { last, _ := s.try(s.Context(), owner, slow); done <- last }()
		<-s.started
		before := len(s.store.contents())
		for _, message := range []*a2a.Message{s.keyed("mine", id), unkeyed("mine", id)} {
			if _, err := s.try(s.Context(), owner, message); err == nil || len(s.store.contents()) != before {
				s.Errorf("after %v, the store holds %v", err, s.store.contents())
			}
		}
		close(s.release)
		s.wantSeal(<-done, profile.SealKey, first, slow)
	})
}

func TestARepeatIsAuthenticated(t *testing.T) {
	everywhere(t, func(s *stage) {
		for _, message := range []*a2a.Message{s.keyed("echo", ""), s.keyed("reply", "")} {
			s.send(message)
			if got, err := s.try(s.Context(), stranger, message); !errors.Is(err, a2a.ErrUnauthenticated) {
				s.Errorf("a stranger's repeat got %v, %v", got, err)
			}
			s.wantSeal(s.send(message), profile.SealKey, message)
		}
		s.wantRuns(2)
	})
}

func TestRepeatsWaitForAFirstAttemptWhoseCallerHasLeft(t *testing.T) {
	everywhere(t, func(s *stage) {
		message := s.keyed("slow", "")
		ctx, leave := context.WithCancel(s.Context())
		go func() { <-s.started; leave() }()
		if _, err := s.try(ctx, owner, message); err == nil {
			s.Fatal("the first attempt was answered")
		}
		var repeats sync.WaitGroup
		for range 4 {
			repeats.Go(func() {
				if last, err := s.try(s.Context(), owner, message); err != nil {
					s.Error(err)
				} else {
					s.wantSeal(last, profile.SealKey, message)
				}
			})
		}
		s.send(s.keyed("echo", "")) // another key doesn't wait
		close(s.release)
		repeats.Wait()
		s.wantRuns(2)
	})
}

func TestARepeatedStreamOpensWithTheTaskAndGoesOnToItsEnd(t *testing.T) {
	everywhere(t, func(s *stage) {
		message := s.keyed("hold", "")
		s.streams = true
		for range s.open(s.Context(), owner, message) {
			break
		}
		next, stop := iter.Pull2(s.open(s.Context(), owner, message))
		defer stop()
		last, err, _ := next()
		if task, ok := last.(*a2a.Task); !ok || task.Status.State.Terminal() {
			s.Fatalf("the repeat opened with %v, %v", last, err)
		}
		close(s.release)
		for event, err, more := next(); more; event, err, more = next() {
			last = pki.Must(event, err)
		}
		s.wantSeal(last, profile.SealKey, message)
		s.wantRuns(1)
	})
}

func TestAnUnknownFateOrAnOversizedReplyIsUnknown(t *testing.T) {
	everywhere(t, func(s *stage) {
		crash, large := s.keyed("crash", ""), s.keyed("reply "+strings.Repeat("x", 1<<20), "")
		if _, err := s.try(s.Context(), owner, crash); err == nil || profile.KeyFaultOf(err) != "" {
			s.Errorf("the first attempt got %v", err)
		}
		s.send(large)
		s.wantFault(crash, profile.KeyUnknown)
		s.wantFault(large, profile.KeyUnknown)
		s.wantRuns(2)
	})
}

func TestAFailingStoreTurnsWorkAwayAndLosesNoRecord(t *testing.T) {
	everywhere(t, func(s *stage) {
		first := s.keyed("ask", "")
		id := s.send(first).TaskInfo().TaskID
		reply, down := s.keyed("done", id), errors.New("db.internal is down")
		refused := []*a2a.Message{s.keyed("echo", ""), reply}

		for _, cause := range []error{turns.ErrFull, down} {
			s.store.fail(nil, cause)
			for _, message := range refused {
				s.wantFault(message, profile.KeyUnavailable)
			}
			s.wantSeal(s.send(first), profile.QuestionKey, first) // which writes nothing
		}

		s.store.fail(down, down) // the key may be known, so the client mustn't be told to drop it
		if refused = append(refused, first); s.proxied {
			refused = append(refused, unkeyed("echo", ""), unkeyed("done", id))
		}
		for _, message := range refused {
			_, err := s.try(s.Context(), owner, message)
			if err == nil || profile.KeyFaultOf(err) != "" || strings.Contains(err.Error(), "db.internal") {
				s.Errorf("got %v", err)
			}
		}
		s.wantRuns(1)

		s.store.fail(nil, nil)
		s.wantSeal(s.send(reply), profile.SealKey, first, reply)
	})
}

func TestAQuestionsSealIsOnTheTaskOnlyWhileItAsks(t *testing.T) {
	everywhere(t, func(s *stage) {
		first := s.keyed("ask", "")
		asked := s.send(first)
		id := asked.TaskInfo().TaskID
		listed := pki.Must(s.transport.ListTasks(s.Context(), as(owner), &a2a.ListTasksRequest{})).Tasks[0]
		for _, event := range []a2a.Event{asked, s.get(id), listed} {
			s.wantSeal(event, profile.QuestionKey, first)
			s.wantSeal(event, profile.SealKey)
		}

		// The task shows the old question until the reply's first status.
		reply, done := s.keyed("slow", id), make(chan a2a.Event)
		go func() { last, _ := s.try(s.Context(), owner, reply); done <- last }()
		<-s.started
		if shown := s.get(id); ledger.IsQuestion(shown.Status) {
			s.wantSeal(shown, profile.QuestionKey, first)
		} else {
			s.Errorf("the task is %s", shown.Status.State)
		}
		close(s.release)
		s.wantSeal(<-done, profile.QuestionKey)
		s.wantSeal(s.get(id), profile.QuestionKey)
	})
}
