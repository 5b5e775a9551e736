package vendorcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

// Config says what to send the agent. Its zero value suits one that answers anything.
type Config struct {
	// Message is work that the agent completes in one turn. The default is a greeting.
	Message *a2a.Message
	// SlowMessage is work that runs until it is canceled. Without it, the checks
	// that need a running task use Message, and are skipped if it ends too soon.
	SlowMessage *a2a.Message
	// AskMessage is work that the agent answers with a question. Without it, the
	// checks of sealed questions are skipped.
	AskMessage *a2a.Message
	// CancelUnknown adds the check that cancels an unknown task, which crashes an agent on fasta2a.
	CancelUnknown bool
	// Bindings limits the checks to these. The default is all in the card.
	Bindings []a2a.TransportProtocol
	// Options apply to every request: credentials, say.
	Options []client.CallOption
	// Timeout bounds each check. The default is two minutes.
	Timeout time.Duration
	// Strict fails the agent for what would be a warning.
	Strict bool
}

// Run checks the agent at url, whose entry in c's policy decides whether its card's
// signature and its seals are checked too. Whatever the agent does is in the
// report: the error is for an agent that the policy lacks, a message that can't be
// sent, a CRL of the policy's that is unusable ([trust.CRLUnusable]), or the end of ctx.
func Run(ctx context.Context, c *client.Client, url string, config Config) (*Report, error) {
	config.Message, config.Timeout = cmp.Or(config.Message, client.Text("Hello")), cmp.Or(config.Timeout, 2*time.Minute)
	for _, m := range []*a2a.Message{config.Message, config.SlowMessage, config.AskMessage} {
		if _, err := wire.CopyMessage(cmp.Or(m, config.Message)); err != nil {
			return nil, fmt.Errorf("the message to send: %w", err)
		}
	}
	r := &runner{Config: config, client: c, url: url}
	cardCtx, cancel := context.WithTimeout(ctx, config.Timeout)
	defer cancel()
	diagnosis, err := c.Diagnose(cardCtx, url, config.Options...)
	if err != nil {
		return nil, err
	}
	r.report = &Report{Agent: diagnosis.Agent, Assurance: diagnosis.Assurance}
	if r.checkCard(diagnosis) {
		if err := r.checkInterfaces(ctx, diagnosis.Unverified); err != nil {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return r.report, nil
}

type runner struct {
	Config
	client *client.Client
	url    string
	report *Report
}

// check is one thing that must hold.
type check struct {
	id, name, clause, fix string
	// tolerated marks a departure from the specification that clients work round.
	tolerated bool
	run       func(*probe, context.Context) error
}

// skipped is the outcome of a check that doesn't apply, and says why.
type skipped string

func (s skipped) Error() string { return string(s) }

// warning is a failure that is tolerated, in a check that otherwise isn't.
type warning struct{ error }

func (r *runner) record(group string, c check, err error) {
	result := Result{Group: group, ID: c.id, Name: c.name, Clause: c.clause, Outcome: Pass}
	if reason, ok := errors.AsType[skipped](err); ok {
		result.Outcome, result.Detail = Skip, string(reason)
	} else if err != nil {
		result.Outcome, result.Detail, result.Fix, result.Err = Fail, err.Error(), c.fix, err
		if (c.tolerated || errors.As(err, new(warning))) && !r.Strict {
			result.Outcome = Warn
		}
		if refusal, ok := errors.AsType[*trust.Error](err); ok {
			result.explain(refusal)
		}
	}
	r.report.Results = append(r.report.Results, result)
}

func (r *runner) checkInterfaces(ctx context.Context, card *trust.Declaration) error {
	usable := check{id: "interface", name: "the interface can be called", clause: "A2A 8.3.1",
		fix: "list each interface with its absolute URL, binding and version"}
	var seen []string
	tested := false
	for _, i := range card.Interfaces {
		group := fmt.Sprint(i.Binding, " ", i.Version)
		if slices.Contains(seen, group) { // a client never gets past the first
			continue
		}
		seen = append(seen, group)
		p, err := r.newProbe(ctx, i)
		if r.record(group, usable, err); err != nil {
			continue
		}
		tested = true
		for _, c := range slices.Concat(operationChecks(), questionChecks(), keyChecks(), errorChecks()) {
			if err := p.checkCRLs(); err != nil { // each time, since one may lapse during the run
				return err
			}
			ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("no outcome after %v", r.Timeout))
			err := c.run(p, ctx)
			if err != nil && ctx.Err() != nil {
				err = fmt.Errorf("%w: %w", context.Cause(ctx), err)
			}
			cancel()
			r.record(group, c, err)
		}
	}
	if !tested {
		usable.name, usable.fix = "some interface can be tested", "offer one in A2A 1.0, on a binding that was asked for"
		r.record(cardGroup, usable, errors.New("none was"))
	}
	return nil
}

func (r *runner) newProbe(ctx context.Context, i trust.Interface) (*probe, error) {
	if len(r.Bindings) > 0 && !slices.Contains(r.Bindings, i.Binding) {
		return nil, skipped("other bindings were asked for")
	}
	// With the version pinned, the client doesn't try the other one.
	options := append(slices.Clone(r.Options), client.WithBindings(i.Binding), client.WithVersion(i.Version))
	p := &probe{runner: r, options: options, legacy: i.Version != a2a.Version}
	if err := p.connect(ctx); err != nil {
		return nil, err
	}
	var err error
	if p.called, err = p.agent.Interface(); err != nil {
		return nil, skipped(err.Error())
	}
	return p, nil
}
