package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

type doctorCommand struct {
	*connection
	rootPath, probeText string
	probe               bool
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor URL",
		Short: "Run every check on an agent, and say how to fix each that fails",
		Long: `Run each step of admission, and the checks on each delegation chain, without
sending any work. Draw the chain of custody, from the origin to the root.

With no policy and no --verify, the card's signature is checked and, given
--root, the chains too.`,
		Example: `  a2agate doctor https://agent.example --policy trust.yaml --probe
  a2agate doctor https://agent.example --root root.pem`,
	}
	c := &doctorCommand{connection: addConnectionFlags(cmd)}
	c.takeURL(cmd)
	cmd.Flags().StringVar(&c.rootPath, "root", "", "with no policy file: check chains against the roots in this PEM `file`")
	cmd.Flags().BoolVar(&c.probe, "probe", false, "also run one task through the gate")
	cmd.Flags().StringVar(&c.probeText, "probe-text", "Reply with one short sentence.", "the `text` that --probe sends")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.within(cmd, c.run) }
	return cmd
}

// takeURL lets the agent be named by an argument, in place of -a.
func (c *connection) takeURL(cmd *cobra.Command) {
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || c.reference != "" {
			return takes()(cmd, args)
		}
		return errors.Join(takes("a URL")(cmd, args), cmd.Flags().Set("agent-card", args[0]))
	}
}

func (c *doctorCommand) trust(url string) (*trust.Policy, error) {
	switch {
	case c.rootPath != "" && (c.policyPath != "" || c.verify.value != ""):
		return nil, usagef("--root is for an agent with no policy: give it without --policy and --verify")
	case c.rootPath == "" && (policyPathOr(c.policyPath) != "" || c.verify.value != ""):
		return c.policy(url)
	}
	entry, err := c.entry(url, trust.VerifyCard)
	if err == nil && c.rootPath != "" {
		entry.Verify = trust.VerifyArtifacts
		entry.Roots, err = parseFile("--root", c.rootPath, trust.ParseRoots)
	}
	if err != nil {
		return nil, err
	}
	return policyOf(entry)
}

func (c *doctorCommand) run(s *session) error {
	d, err := s.diagnose(c.trust(s.url))
	if err != nil {
		return err
	}
	found := diagnosisReport{Agent: origin.WithoutQuery(d.Agent), Assurance: d.Assurance, Custody: custodyOf(d)}
	found.add(s, "admission", "", d.Admission...)
	found.add(s, "gate", "", d.Gate...)
	if d.Unverified != nil {
		found.Promises = promisesOf(d.Unverified.Card.Capabilities)
		for _, key := range d.Unverified.Keys {
			found.add(s, "gate", key.KeyID, key.Checks...)
		}
	}
	err = s.noCard(d.Err())
	if c.probe {
		check := trust.Check{Step: 1, Name: "a task completes, and passes the gate", Skipped: err != nil}
		if err == nil {
			err = c.runProbe(s)
			check.Err = err
		}
		found.add(s, "probe", "", check)
	}
	found.OK = err == nil
	if unprinted := s.report(found, found.render); err == nil || unprinted != nil {
		return unprinted
	}
	return alreadyShown(s.cmd, s.explain(err))
}

// diagnose runs every check on the agent, with a client that it opens as [session.open] does.
func (s *session) diagnose(policy *trust.Policy, err error) (*trust.Diagnosis, error) {
	if err := s.open(policy, err); err != nil {
		return nil, err
	}
	s.showProgress("fetching the card")
	defer s.progress.stop()
	return s.clients.Diagnose(s.ctx, s.url, s.options...)
}

func (c *doctorCommand) runProbe(s *session) error {
	if err := s.admit("running the probe"); err != nil {
		return err
	}
	_, err := s.agent.Run(s.ctx, client.Text(c.probeText), client.CancelWithContext())
	if unfinished, ok := errors.AsType[*client.TaskError](err); ok && isOutcome(err) {
		if unfinished.Task.Snapshot().State().Interrupted() {
			_, _ = unfinished.Task.Cancel(s.ctx) // only a courtesy: the probe has failed either way
		}
		return fail(codeNoResult, err, "there was no result to judge: give --probe-text a request that the agent completes")
	}
	if errors.Is(err, trust.DeliveryUnknown) {
		return s.awaitSend(err)
	}
	return err
}

// diagnosisReport is all that doctor prints.
type diagnosisReport struct {
	OK        bool            `json:"ok"`
	Agent     string          `json:"agent"`
	Assurance trust.Assurance `json:"assurance"`
	Checks    []checkReport   `json:"checks"`
	Custody   *custody        `json:"custody,omitempty"`
	Promises  *promises       `json:"promises,omitempty"`
}

type checkReport struct {
	Stage   string `json:"stage"`
	Step    int    `json:"step"`
	KeyID   string `json:"keyId,omitempty"`
	Name    string `json:"name"`
	Outcome string `json:"outcome"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	Fix     string `json:"fix,omitempty"`
}

func (r *diagnosisReport) add(s *session, stage, keyID string, checks ...trust.Check) {
	for _, check := range checks {
		line := checkReport{Stage: stage, Step: check.Step, KeyID: keyID, Name: check.Name, Outcome: "pass"}
		if check.Skipped {
			line.Outcome = "skipped"
		}
		if err := check.Err; err != nil {
			line.Outcome = "fail"
			if stage == "admission" {
				err = s.noCard(err)
			}
			f := classify(s.cmd, s.explain(err))
			line.Code = f.code
			line.Message, line.Fix = f.words()
		}
		r.Checks = append(r.Checks, line)
	}
}

func (r *diagnosisReport) render(w *textWriter) {
	w.field("Agent", r.Agent)
	w.field("Level", string(r.Assurance))
	for _, check := range r.Checks {
		what := fmt.Sprintf("%s %d, %s", check.Stage, check.Step, check.Name)
		if check.KeyID != "" {
			what = fmt.Sprintf("%s %d for key %.80q, %s", check.Stage, check.Step, check.KeyID, check.Name)
		}
		w.field(map[string]string{"pass": "Pass", "fail": "FAIL", "skipped": "Skip"}[check.Outcome], what)
		if check.Code != "" {
			w.field("Why", check.Code+": "+check.Message)
			w.field("Fix", check.Fix)
		}
	}
	if r.Promises != nil {
		r.Promises.render(w, r.Assurance)
	}
	if r.Custody != nil {
		w.block("Chain of custody", r.Custody.draw())
	}
	if r.OK {
		w.field("Result", "pass, at the "+string(r.Assurance)+" level")
	} else {
		w.field("Result", "fail")
	}
}
