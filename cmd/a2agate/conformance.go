package main

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/vendorcheck"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

const codeNonconforming = "A2AGATE_NONCONFORMING"

type conformanceCommand struct {
	doctorCommand           // for its flags that say what to trust
	text, slowText, askText string
	junitPath               string
	checkTimeout            span
	strict, cancelUnknown   bool
}

func newConformanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "conformance URL",
		Short: "Test a live agent against the A2A specification and the signing profile",
		Long: `Test the card, and then each operation, error code and seal on each binding
that it lists. This sends the agent real work: a few tasks for each binding.

With no policy and no --verify, the card's signature is checked if it has one
and, given --root, the seals too. --transport limits the test to those bindings.`,
		Example: `  a2agate conformance https://agent.example --root root.pem --text "Summarise this"
  a2agate conformance https://agent.example --policy trust.yaml --junit report.xml`,
	}
	c := &conformanceCommand{doctorCommand: doctorCommand{connection: addConnectionFlags(cmd)}}
	c.takeURL(cmd)
	cmd.Flags().StringVar(&c.rootPath, "root", "", "with no policy file: check seals against the roots in this PEM `file`")
	cmd.Flags().StringVar(&c.text, "text", "Hello", "`text` that the agent completes in one turn")
	cmd.Flags().StringVar(&c.slowText, "slow-text", "", "`text` that keeps the agent working, to test subscribing and canceling")
	cmd.Flags().StringVar(&c.askText, "ask-text", "", "`text` that the agent answers with a question, to test that it is sealed")
	cmd.Flags().StringVar(&c.junitPath, "junit", "", "also write JUnit XML to this `file`; with -, print it in place of the table")
	cmd.Flags().Var(&c.checkTimeout, "check-timeout", "fail a check that takes longer (default 2m)")
	cmd.Flags().BoolVar(&c.cancelUnknown, "cancel-unknown", false, "also cancel an unknown task, which crashes an agent on fasta2a")
	cmd.Flags().BoolVar(&c.strict, "strict", false, "fail the agent for warnings too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return c.within(cmd, c.run) }
	return cmd
}

func (c *conformanceCommand) run(s *session) error {
	switch {
	case c.version.value != "":
		return usagef("each version in the card is tested: leave out --a2a-version")
	case c.junitPath == "-" && wantsJSON(s.cmd):
		return usagef("--junit - and -o json both want standard output: give --junit a file")
	}
	if err := c.connect(s); err != nil {
		return err
	}
	config := vendorcheck.Config{
		Message: client.Text(c.text), Bindings: c.bindings, Options: s.options, Timeout: time.Duration(c.checkTimeout), Strict: c.strict,
		CancelUnknown: c.cancelUnknown,
	}
	if c.slowText != "" {
		config.SlowMessage = client.Text(c.slowText)
	}
	if c.askText != "" {
		config.AskMessage = client.Text(c.askText)
	}
	s.showProgress("testing the agent")
	found, err := vendorcheck.Run(s.ctx, s.clients, s.url, config)
	if err != nil {
		return err
	}
	found.Agent = origin.WithoutQuery(found.Agent)
	if err := c.print(s, found); err != nil {
		return err
	}
	return conformanceVerdict(found)
}

// connect opens the session's client. Unless a flag or a policy sets the level, a
// card that claims no signature isn't failed for lacking one.
func (c *conformanceCommand) connect(s *session) error {
	if c.rootPath != "" || c.verify.value != "" || policyPathOr(c.policyPath) != "" {
		return s.open(c.trust(s.url))
	}
	if d, err := s.diagnose(c.trust(s.url)); err != nil || !errors.Is(d.Err(), trust.CardUnsigned) {
		return err
	}
	c.verify.value = string(trust.VerifyTransport)
	policy, err := c.trust(s.url)
	if err == nil {
		s.clients.SetPolicy(policy)
	}
	return err
}

func (c *conformanceCommand) print(s *session, found *vendorcheck.Report) error {
	if c.junitPath == "-" {
		return found.WriteJUnit(s.stdout())
	}
	err := s.report(found, func(w *textWriter) { renderConformance(w, found) })
	if err != nil || c.junitPath == "" {
		return err
	}
	var file bytes.Buffer
	if err = found.WriteJUnit(&file); err == nil {
		err = replaceFile(c.junitPath, file.Bytes())
	}
	if err != nil {
		return alreadyShown(s.cmd, usagef("--junit: %w", err))
	}
	return nil
}

func renderConformance(w *textWriter, found *vendorcheck.Report) {
	w.field("Agent", found.Agent)
	w.field("Level", string(found.Assurance))
	var group string
	for _, r := range found.Results {
		if r.Group != group {
			group = r.Group
			w.line("")
			w.line(group)
		}
		w.line(fmt.Sprintf("  %-4s  %-23s  %-22s  %s", strings.ToUpper(string(r.Outcome)), r.ID, r.Clause, r.Name))
		if r.Outcome == vendorcheck.Skip {
			w.field("        Why", r.Detail)
		} else {
			w.field("        Found", withFlags(r.Detail, r.Err, true))
			w.field("        Fix", r.Fix)
		}
	}
	w.line("")
	w.field("Checks", fmt.Sprintf("%d passed, %d failed, %d warned, %d skipped",
		found.Count(vendorcheck.Pass), found.Count(vendorcheck.Fail), found.Count(vendorcheck.Warn), found.Count(vendorcheck.Skip)))
}

func conformanceVerdict(found *vendorcheck.Report) error {
	failed := found.Count(vendorcheck.Fail)
	if failed == 0 {
		return nil
	}
	f := fail(codeNonconforming, fmt.Errorf("%d of %d checks failed", failed, len(found.Results)), "")
	f.shown = true
	for _, r := range found.Results {
		if r.Outcome == vendorcheck.Fail && r.Code.Refusal() {
			f.exit = exitRefused
		}
	}
	return f
}
