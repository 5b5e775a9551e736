package vendorcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// keyChecks are in order: once/reused tries the key that once/repeat has used.
func keyChecks() []check {
	const clause = "profile: keyed messages"
	refused := func(id, what string, fault profile.KeyFault, want protocolError, key func(*probe) string) check {
		return check{
			id: "once/" + id, name: fmt.Sprintf("%s is refused as %s", what, fault), clause: clause,
			fix: fmt.Sprintf(`run nothing, and answer with %s and an ErrorInfo whose metadata has "a2agateOnce": %q`, want.name, fault),
			run: func(p *probe, ctx context.Context) error { return p.checkKeyIsRefused(ctx, key(p), fault, want) },
		}
	}
	return []check{
		{id: "once/repeat", name: "a repeated key runs nothing, and gives the same task", clause: clause, run: (*probe).checkRepeat,
			fix: "declare a store and a window, take the key off the message, and answer a known key with what it began"},
		refused("reused", "a used key on another message", profile.KeyReused, invalidParams, func(p *probe) string { return p.usedKey }),
		refused("malformed", "a key that is too short", profile.KeyMalformed, invalidParams,
			func(p *probe) string { return p.offer().Store + ".short" }),
		refused("foreign", "another store's key", profile.KeyUnavailable, unsupported,
			func(*probe) string { return profile.Once{Store: a2a.NewMessageID()}.NewKey() }),
	}
}

func (p *probe) offer() profile.Once { return profile.OnceOf(p.capabilities().Extensions) }

func keyed(m *a2a.Message, key string) *a2a.Message {
	m = fresh(m)
	m.SetMeta(profile.KeyMember, key)
	return m
}

func (p *probe) checkRepeat(ctx context.Context) error {
	switch {
	case !slices.ContainsFunc(p.capabilities().Extensions, func(e a2a.AgentExtension) bool { return e.URI == profile.OnceURI }):
		return skipped("the card doesn't declare " + profile.OnceURI)
	case p.offer().Store == "":
		return errors.New("expected the extension once, with a store's name and a window in seconds as strings: clients ignore this one")
	case p.first == nil:
		return needsSend
	}
	key := p.offer().NewKey()
	m := keyed(p.Message, key)
	first, err := p.request(ctx, &wire.Request{Op: wire.Send, Message: m})
	if err != nil {
		return err
	}
	p.usedKey = key
	repeats := []wire.Op{wire.Send}
	if p.streams() {
		repeats = append(repeats, wire.SendStreaming)
	}
	for _, op := range repeats {
		again, err := p.request(ctx, &wire.Request{Op: op, Message: m})
		if err != nil {
			return fmt.Errorf("the repeat, by %v: %w", op, err)
		}
		if answerID(again) != answerID(first) {
			return fmt.Errorf("expected the repeat by %v to give %s, found %s", op, answerID(first), answerID(again))
		}
		if err := ranOnce(again, m); err != nil {
			return err
		}
	}
	return nil
}

func answerID(event a2a.Event) string {
	switch e := event.(type) {
	case *a2a.Task:
		return fmt.Sprintf("the task %.80q", e.ID)
	case *a2a.Message:
		return fmt.Sprintf("the reply %.80q", e.ID)
	}
	return kindOf(event)
}

// ranOnce looks at m in a task's history, where the agent shows one.
func ranOnce(answer a2a.Event, m *a2a.Message) error {
	t, ok := answer.(*a2a.Task)
	if !ok {
		return nil
	}
	switch runs := slices.DeleteFunc(t.History, func(said *a2a.Message) bool { return said.ID != m.ID }); {
	case len(runs) > 1:
		return fmt.Errorf("the task's history has the message %d times", len(runs))
	case len(runs) == 1 && runs[0].Metadata[profile.KeyMember] != nil:
		return errors.New("the task's history shows the message's key")
	}
	return nil
}

func (p *probe) checkKeyIsRefused(ctx context.Context, key string, fault profile.KeyFault, want protocolError) error {
	if p.usedKey == "" {
		return skipped("no keyed message was run")
	}
	_, err := p.request(ctx, &wire.Request{Op: wire.Send, Message: keyed(p.Message, key)})
	// 0.3 has no ErrorInfo. On 1.0, clients go by the fault's name alone.
	if found := profile.KeyFaultOf(err); err != nil && found != fault && !p.legacy {
		return fmt.Errorf("expected an error whose a2agateOnce is %q, found %.40q in: %w", fault, found, err)
	}
	return want.compare(p, err)
}
