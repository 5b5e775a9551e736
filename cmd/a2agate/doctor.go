package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

type doctorCommand struct {
	*connection
	rootPath, probeText string
	probe, all          bool
	watch               watchFlags
}

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [URL|NAME]",
		Short: "Run every check on an agent, or on all in a policy, and say how to fix each that fails",
		Long: `Run each step of admission, and the checks on each delegation chain, without
sending any work. Draw the chain of custody, from the origin to the root.

With no policy and no --verify, the card's signature is checked and, given
--root, the chains too. With a policy and no agent, every entry is checked.`,
		Example: `  a2agate doctor https://agent.example --policy trust.yaml --probe
  a2agate doctor https://agent.example --root root.pem
  a2agate doctor --policy trust.yaml --strict -o json`,
	}
	c := &doctorCommand{connection: addConnectionFlags(cmd)}
	c.takeURL(cmd)
	cmd.Flags().StringVar(&c.rootPath, "root", "", "with no policy file: check chains against the roots in this PEM `file`")
	cmd.Flags().BoolVar(&c.probe, "probe", false, "also run one task through the gate")
	cmd.Flags().StringVar(&c.probeText, "probe-text", "Reply with one short sentence.", "the `text` that --probe sends")
	cmd.Flags().BoolVar(&c.all, "all", false, "check every entry of the policy, even where a setting names one agent")
	c.watch.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if c.all || c.reference == "" && !cmd.Flag("agent-card").Changed && policyPathOr(c.policyPath) != "" {
			return c.runAll(cmd)
		}
		return c.within(cmd, c.run)
	}
	return cmd
}

func (c *doctorCommand) runAll(cmd *cobra.Command) error {
	if c.probe || c.rootPath != "" {
		return usagef("--probe and --root are for one agent: name it")
	}
	found, err := c.survey(cmd, &c.watch, nil)
	if err != nil {
		return err
	}
	return found.finish(cmd, func(w *textWriter) {
		for _, agent := range found.Agents {
			agent.renderBriefly(w)
			w.line("")
		}
		w.field("Result", found.summary())
	}, found.verdict(&c.watch))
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
	entry, _, _ := entryFor(s.trusted, s.url) // it has just been diagnosed
	found := s.reportOn(entry, d, time.Duration(c.watch.notice))
	err = s.noCard(d.Err())
	if c.probe {
		check := trust.Check{Step: 1, Name: "a task completes, and passes the gate", Skipped: err != nil}
		if err == nil {
			err = c.runProbe(s)
			check.Err = err
		}
		found.add(s, "probe", "", check)
	}
	if found.OK = err == nil; found.OK {
		err = c.watch.verdict(len(found.Warnings))
	}
	if unprinted := s.report(found, found.render); err == nil || unprinted != nil {
		return unprinted
	}
	return alreadyShown(s.cmd, s.explain(err))
}

func (s *session) reportOn(entry trust.Entry, d *trust.Diagnosis, notice time.Duration) *diagnosisReport {
	found := &diagnosisReport{Name: s.name, Agent: origin.WithoutQuery(d.Agent), Assurance: d.Assurance, Custody: custodyOf(d)}
	found.add(s, "admission", "", d.Admission...)
	found.add(s, "gate", "", d.Gate...)
	if d.Unverified != nil {
		found.Promises = promisesOf(d.Unverified.Card.Capabilities)
		for _, key := range d.Unverified.Keys {
			found.add(s, "gate", key.KeyID, key.Checks...)
		}
	}
	found.outlook = s.outlookOf(entry, d, notice)
	return found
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
	Name      string          `json:"name,omitempty"`
	Agent     string          `json:"agent"`
	Assurance trust.Assurance `json:"assurance"`
	Checks    []checkReport   `json:"checks,omitempty"`
	Custody   *custody        `json:"custody,omitempty"`
	Promises  *promises       `json:"promises,omitempty"`
	outlook
	// Error and exit are set in a survey, for an agent that failed.
	Error *warning `json:"error,omitempty"`
	exit  int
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

func (r *diagnosisReport) renderChecks(w *textWriter, checks []checkReport) {
	w.field("Agent", r.Agent)
	w.field("Name", r.Name)
	w.field("Level", string(r.Assurance))
	for _, check := range checks {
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
}

// renderBriefly leaves out what passed.
func (r *diagnosisReport) renderBriefly(w *textWriter) {
	failed := slices.DeleteFunc(slices.Clone(r.Checks), func(check checkReport) bool { return check.Code == "" })
	if r.renderChecks(w, failed); r.Checks == nil {
		w.field("FAIL", r.Error.Code+": "+r.Error.Message)
	}
	r.outlook.render(w, r.Assurance)
}

func (r *diagnosisReport) render(w *textWriter) {
	r.renderChecks(w, r.Checks)
	if r.Promises != nil {
		r.Promises.render(w, r.Assurance)
	}
	if r.Custody != nil {
		w.block("Chain of custody", r.Custody.draw())
	}
	r.outlook.render(w, r.Assurance)
	if r.OK {
		w.field("Result", "pass, at the "+string(r.Assurance)+" level")
	} else {
		w.field("Result", "fail")
	}
}
