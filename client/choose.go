package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

// Need is what a piece of work asks of an agent. An empty field asks nothing.
type Need struct {
	// Skill is a skill's id, or one of its tags.
	Skill string
	// Input and Output are media types, which may be like "image/*".
	Input, Output string
	// Assurance is the least that the agent's policy entry must give.
	Assurance trust.Assurance
}

// ErrNoAgent matches a need that no agent meets.
var ErrNoAgent = errors.New("no agent meets the need")

// choosePatience is how long Choose waits for more cards once it has a match.
const choosePatience = time.Second

// Choose returns the agents that meet a need, in the order given, by cards that
// are inside their windows. It passes over one whose card can't be admitted now,
// or is a second later than another's that matches; one whose circuit is open;
// and one that has no key that could pass the gate. If none is left, the error
// gives each one's reason. The agents that it returns require the need's
// assurance on every call.
func Choose(ctx context.Context, need Need, agents ...*Agent) ([]*Agent, error) {
	patient, giveUp := context.WithCancel(ctx)
	defer giveUp()
	unmatched, match := context.WithCancel(patient)
	defer match()
	patience := sync.OnceValue(func() *time.Timer { match(); return time.AfterFunc(choosePatience, giveUp) })
	chosen, reasons := make([]*Agent, len(agents)), make([]error, len(agents))
	var group sync.WaitGroup
	for i, a := range agents {
		if need.Assurance != "" {
			a = a.with([]CallOption{Require(need.Assurance)})
		}
		group.Go(func() {
			until, slow := patient, &a.conn.selection.Load().remote.slow
			if slow.Load() {
				until = unmatched
			}
			err := a.meets(until, need)
			if err == nil {
				chosen[i] = a
				patience()
				return
			}
			reasons[i] = fmt.Errorf("%s: %w", origin.WithoutQuery(a.URL()), err)
			// Or an agent that is merely slow would be passed over for ever. Close ends the fetch.
			if errors.Is(err, context.Canceled) && ctx.Err() == nil && slow.CompareAndSwap(false, true) {
				go func() {
					defer slow.Store(false)
					_, _ = a.ready(context.WithoutCancel(ctx))
				}()
			}
		})
	}
	group.Wait()
	patience().Stop()
	if chosen = slices.DeleteFunc(chosen, func(a *Agent) bool { return a == nil }); len(chosen) == 0 {
		return nil, errors.Join(ErrNoAgent, errors.Join(reasons...))
	}
	return chosen, nil
}

func (a *Agent) meets(ctx context.Context, need Need) error {
	if err := a.throttle().admit(false); err != nil {
		return err
	}
	selected, err := a.ready(ctx)
	if err == nil {
		err = selected.card.CheckKeys()
	}
	if err != nil {
		return err
	}
	card := selected.card.AgentCard()
	// The empty skill stands for the agent's defaults.
	for _, skill := range append(card.Skills, a2a.AgentSkill{}) {
		tagged := slices.ContainsFunc(skill.Tags, func(tag string) bool { return strings.EqualFold(tag, need.Skill) })
		if (need.Skill == "" || skill.ID == need.Skill || tagged) &&
			takes(skill.InputModes, card.DefaultInputModes, need.Input) && takes(skill.OutputModes, card.DefaultOutputModes, need.Output) {
			return selected.unmet
		}
	}
	return fmt.Errorf("its card has no skill %q from %q to %q", need.Skill, need.Input, need.Output)
}

func takes(modes, defaults []string, wanted string) bool {
	if len(modes) == 0 {
		modes = defaults
	}
	kind, subtype := mediaRange(wanted)
	same := func(a, b string) bool { return a == b || a == "*" || b == "*" }
	return wanted == "" || slices.ContainsFunc(modes, func(mode string) bool {
		itsKind, itsSubtype := mediaRange(mode)
		return same(itsKind, kind) && same(itsSubtype, subtype)
	})
}

// mediaRange reads a bare "text", which many cards have, as "text/*".
func mediaRange(s string) (kind, subtype string) {
	s, _, _ = strings.Cut(strings.ToLower(s), ";")
	kind, subtype, ok := strings.Cut(strings.TrimSpace(s), "/")
	if !ok {
		subtype = "*"
	}
	return kind, subtype
}
