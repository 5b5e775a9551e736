package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
)

func newTrustListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [NAME...]",
		Short: "List a policy's agents, how high each could go, and what is about to expire",
		Long: `Fetch the card of each agent in the policy, or of those named, and send no work.
Show each agent's level, the level that it could have, and the time left to its
delegation certificates, CRLs, card and TLS certificate.

Each agent is shown only the credentials in its own variables, such as
A2AGATE_RESEARCH_BEARER for the entry named research.`,
		Example: `  a2agate trust list --policy trust.yaml
  a2agate trust list --policy trust.yaml --strict --warn-within 30d -o json`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	c, watch := addConnectionFlags(cmd), new(watchFlags)
	watch.addTo(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		found, err := c.survey(cmd, watch, names)
		if err != nil {
			return err
		}
		for _, agent := range found.Agents {
			agent.Checks, agent.Custody, agent.Promises = nil, nil, nil
		}
		if watch.strict || found.cut != nil {
			err = found.verdict(watch)
		}
		return found.finish(cmd, found.renderTable, err)
	}
	return cmd
}

// renderTable has no text from an agent in its cells.
func (v *survey) renderTable(w *textWriter) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) { fmt.Fprintln(table, strings.Join(cells, "\t")) }
	row("NAME", "LEVEL", "COULD BE", "CERTS", "CRLS", "CARD", "TLS", "STATUS", "URL")
	for _, a := range v.Agents {
		level, status := string(a.Assurance), "ok"
		if a.Preview != "" {
			level += ", previews " + string(a.Preview)
		}
		if !a.OK {
			status = "FAIL"
		} else if len(a.Warnings) > 0 {
			status = "warning"
		}
		row(cmp.Or(a.Name, "-"), level, cmp.Or(a.couldBe(), "-"),
			a.timeLeft(kindCertificate), a.timeLeft(kindCRL), a.timeLeft(kindCard), a.timeLeft(kindTLS), status, oneLine(a.Agent))
	}
	_ = table.Flush() // an error in writing is w's
	if v.Failures+v.Warnings > 0 {
		w.line("")
	}
	for _, a := range v.Agents {
		if !a.OK {
			w.field("FAIL", a.title()+": "+a.Error.Code+": "+a.Error.Message)
			w.field("Fix", a.Error.Fix)
		}
		for _, warned := range a.Warnings {
			w.field("Warning", a.title()+": "+warned.Message)
			w.field("Fix", warned.Fix)
		}
	}
}

// timeLeft is that until the first expiry of a kind.
func (o *outlook) timeLeft(kind string) string {
	switch i := slices.IndexFunc(o.Expiries, func(e expiry) bool { return e.Kind == kind }); {
	case i < 0:
		return "-"
	case time.Until(o.Expiries[i].At) < 0:
		return "expired"
	default:
		return roughly(time.Until(o.Expiries[i].At))
	}
}
