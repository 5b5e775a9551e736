package vendorcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/trust"
)

const cardGroup = "card"

// checkCard reports whether the card would be admitted.
func (r *runner) checkCard(d *trust.Diagnosis) (admitted bool) {
	admitted = !slices.ContainsFunc(d.Admission, func(c trust.Check) bool { return c.Err != nil })
	unchecked := skipped("an earlier step failed")
	if admitted && d.Assurance != trust.VerifyArtifacts {
		unchecked = waived(d.Assurance)
	}
	step := func(group, table string, c trust.Check, tolerated bool) {
		if c.Skipped {
			c.Err = unchecked
		}
		r.record(group, check{
			id: fmt.Sprint(table, "/", c.Step), name: c.Name, clause: fmt.Sprint("profile: ", table, " ", c.Step), tolerated: tolerated,
			fix: "serve the card at /.well-known/agent-card.json, and any keys at /.well-known/jwks.json",
		}, c.Err)
	}
	for _, c := range d.Admission {
		step(cardGroup, "admission", c, false)
	}
	for _, c := range d.Gate {
		step(cardGroup, "gate", c, false)
	}
	if d.Unverified == nil {
		return false
	}
	r.record(cardGroup, check{
		id: "required", name: "the card has the required fields", clause: "A2A 4.4.1", tolerated: true,
		fix: "give each of them a value; a required list needs an element",
	}, complete(d.Unverified.Card))
	r.record(cardGroup, check{id: "interfaces", name: "every interface is one that clients call", clause: "profile: admission 11"},
		allKept(d.Unverified))
	for _, key := range d.Unverified.Keys {
		for _, c := range key.Checks {
			// A card may still list a key that is being retired, beside a good one.
			step(fmt.Sprintf("key %.80q", key.KeyID), "gate", c, d.Err() == nil)
		}
	}
	return admitted
}

func waived(level trust.Assurance) skipped {
	return skipped(fmt.Sprintf("the agent is checked at the level %q; seals need its delegation roots", level))
}

func complete(card *a2a.AgentCard) error {
	if missing := agentcard.Missing(card); missing != nil {
		return fmt.Errorf("it lacks %.1000s", strings.Join(missing, ", "))
	}
	return nil
}

func allKept(d *trust.Declaration) error {
	if listed := len(d.Card.SupportedInterfaces); listed > len(d.Interfaces) {
		return skipped(fmt.Sprintf(
			"%d of %d are not tested: they are on an origin that the policy doesn't list, or of an unknown binding or version",
			listed-len(d.Interfaces), listed))
	}
	return nil
}
