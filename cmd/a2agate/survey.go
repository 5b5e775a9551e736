package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/stagger"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// A survey checks surveyWidth agents at once, not counting those that have taken
// longer than surveyTurn, and never more than surveyMost.
const (
	surveyWidth = 32
	surveyTurn  = 500 * time.Millisecond
	surveyMost  = 256
)

// survey is the diagnosis of each of a policy's entries, in their order.
type survey struct {
	OK       bool               `json:"ok"`
	Failures int                `json:"failures"`
	Warnings int                `json:"warnings"`
	Agents   []*diagnosisReport `json:"agents"`
	// cut is why the survey didn't finish, if it didn't.
	cut *failure
}

// wholePolicy returns the policy of a command that calls all of its agents. It refuses the flags that are for one.
func (c *connection) wholePolicy(cmd *cobra.Command) (*trust.Policy, error) {
	for _, name := range []string{"agent-card", "verify"} {
		if cmd.Flag(name).Changed {
			return nil, usagef("--%s is for one agent, and %s takes all of a policy's", name, cmd.CommandPath())
		}
	}
	for _, name := range []string{"bearer", "api-key", "svc-param"} {
		if cmd.Flag(name).Changed {
			return nil, usagef("--%s would go to every agent in the policy: name each entry, and set variables such as %s",
				name, agentVariable("NAME", "BEARER"))
		}
	}
	if policyPathOr(c.policyPath) == "" {
		return nil, usagef("no policy was named: give --policy FILE, or set %s", policyVariable)
	}
	return c.policy("")
}

// survey diagnoses the entries that have these names or, given none, all of them.
func (c *connection) survey(cmd *cobra.Command, watch *watchFlags, names []string) (*survey, error) {
	policy, err := c.wholePolicy(cmd)
	if err != nil {
		return nil, err
	}
	entries := policy.Entries()
	for _, name := range names {
		if name == "" || !slices.ContainsFunc(entries, func(e trust.Entry) bool { return e.Name == name }) {
			return nil, usagef("the policy has no entry named %.80q", name)
		}
	}
	entries = slices.DeleteFunc(entries, func(e trust.Entry) bool { return len(names) > 0 && !slices.Contains(names, e.Name) })

	whole, cancel := c.newSession(cmd)
	defer cancel()
	whole.showProgress("checking " + counted(len(entries), "agent"))
	defer whole.progress.stop()
	found := &survey{Agents: make([]*diagnosisReport, len(entries))}
	var group errgroup.Group
	var done atomic.Int64
	group.SetLimit(surveyMost)
	turns := stagger.New(surveyWidth, surveyTurn)
	for i, entry := range entries {
		group.Go(func() error {
			defer turns.Enter(whole.ctx)()
			s := &session{connection: c, cmd: cmd, ctx: whole.ctx, url: entry.URL, name: entry.Name, trusted: policy, inSurvey: true}
			found.Agents[i] = s.examine(entry, time.Duration(watch.notice))
			whole.progress.setf("checked %d of %d agents", done.Add(1), len(entries))
			return nil
		})
	}
	_ = group.Wait() // each agent's error is in its report
	for _, agent := range found.Agents {
		if found.Warnings += len(agent.Warnings); !agent.OK {
			found.Failures++
		}
	}
	if whole.ctx.Err() != nil {
		found.cut = classify(cmd, whole.explain(fmt.Errorf("some checks were not made: %w", whole.ctx.Err())))
	}
	found.OK = found.Failures == 0 && found.cut == nil
	return found, nil
}

// examine has a client for the one agent, so that a large policy holds few connections at once.
func (s *session) examine(entry trust.Entry, notice time.Duration) *diagnosisReport {
	defer s.closeClient()
	var d *trust.Diagnosis
	var err error
	if s.shown, err = credentialsOf(entry.Name, s.sources); err == nil {
		s.options, err = s.optionsWith(s.shown)
	}
	if err == nil { // a survey doesn't wait out an outage
		s.clients, err = s.newClient(s.cmd, s.trusted, client.WithRetry(retry.Config{Attempts: 2, MaxRetryAfter: 5 * time.Second}))
	}
	if err == nil {
		d, err = s.clients.Diagnose(s.ctx, s.url, s.options...)
	}
	found := &diagnosisReport{
		Name: entry.Name, Agent: origin.WithoutQuery(entry.URL), Assurance: entry.Verify,
		outlook: outlook{Preview: entry.Preview, Expiries: []expiry{}, Warnings: []warning{}},
	}
	if err == nil {
		found, err = s.reportOn(entry, d, notice), s.noCard(d.Err())
	}
	if err == nil {
		found.Warnings = append(found.Warnings, s.relayWarnings(entry)...)
	}
	if found.OK = err == nil; !found.OK {
		found.exit = classify(s.cmd, s.explain(err)).exit
		found.Error = new(s.warningOf("", "", err))
	}
	return found
}

// verdict returns the error that the command ends with: that of the first refusal, or else of the first failure.
func (v *survey) verdict(watch *watchFlags) error {
	if v.cut != nil {
		return v.cut
	}
	var worst *diagnosisReport
	for _, agent := range v.Agents {
		if !agent.OK && (worst == nil || agent.exit == exitRefused && worst.exit != exitRefused) {
			worst = agent
		}
	}
	if worst == nil {
		return watch.verdict(v.Warnings)
	}
	text := fmt.Sprintf("%d of %s failed, among them %s", v.Failures, counted(len(v.Agents), "agent"), worst.title())
	return &failure{code: worst.Error.Code, exit: worst.exit, err: errors.New(text)}
}

// finish prints the survey, and returns err as one that it tells of.
func (v *survey) finish(cmd *cobra.Command, render func(*textWriter), err error) error {
	if unprinted := report(cmd, v, render); err == nil || unprinted != nil {
		return unprinted
	}
	return alreadyShown(cmd, err)
}

func (v *survey) summary() string {
	return fmt.Sprintf("%d of %s passed, with %s", len(v.Agents)-v.Failures, counted(len(v.Agents), "agent"), counted(v.Warnings, "warning"))
}

func (r *diagnosisReport) title() string { return cmp.Or(r.Name, r.Agent) }
