package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

// outlook is what lies ahead of an entry: how high it could go, and what is going to break it.
type outlook struct {
	// Attainable is empty for an entry that fails at its own level.
	Attainable trust.Assurance `json:"attainable,omitempty"`
	// NeedsRoot says that the agent seals its results, and that the entry has no root to check that by.
	NeedsRoot bool `json:"needsRoot,omitempty"`
	// Obstacle is a check that fails at a level that the agent offers.
	Obstacle *warning        `json:"obstacle,omitempty"`
	Preview  trust.Assurance `json:"preview,omitempty"`
	Expiries []expiry        `json:"expiries"`
	Warnings []warning       `json:"warnings"`
}

type warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// watchFlags say when doctor and trust list warn, and whether that fails them.
type watchFlags struct {
	notice span
	strict bool
}

func (f *watchFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&f.notice, "warn-within", "warn of what expires this soon (default the last quarter of its life, up to 14d)")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit non-zero for a warning, as for a failed check")
}

// verdict returns the error of a run in which no check failed.
func (f *watchFlags) verdict(warnings int) error {
	if !f.strict || warnings == 0 {
		return nil
	}
	return fail(codeWarning, fmt.Errorf("--strict: found %s", counted(warnings, "warning")), "")
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// atLevel returns an entry as it would be at a level, less the keys that would be errors there.
func atLevel(e trust.Entry, level trust.Assurance) trust.Entry {
	e.Verify, e.Preview = level, ""
	if level != trust.VerifyArtifacts {
		e.Issuers, e.Revoked, e.CRLs = nil, nil, nil
	}
	if level == trust.VerifyTransport || e.CardKeys == nil {
		e.Relays = nil
	}
	return e
}

// diagnoseAs diagnoses the session's agent as if it had another entry.
func (s *session) diagnoseAs(entry trust.Entry) (*trust.Diagnosis, error) {
	policy, err := policyOf(entry)
	if err != nil {
		return nil, err
	}
	s.clients.SetPolicy(policy)
	defer s.clients.SetPolicy(s.trusted)
	d, err := s.clients.Diagnose(s.ctx, s.url, s.options...)
	if err != nil {
		return nil, err
	}
	return d, s.noCard(d.Err())
}

// outlookOf goes on from d, the diagnosis under the agent's own entry.
func (s *session) outlookOf(entry trust.Entry, d *trust.Diagnosis, notice time.Duration) outlook {
	o := outlook{Preview: entry.Preview, Warnings: []warning{}}
	reached, highest := d.Unverified != nil && s.card == nil, d
	if d.Err() == nil {
		o.Attainable = d.Assurance
	}
	if reached && entry.Preview != "" {
		previewed, err := s.diagnoseAs(atLevel(entry, entry.Preview))
		if highest = cmp.Or(previewed, d); err == nil {
			o.Attainable = entry.Preview
		} else if d.Err() == nil {
			o.Warnings = append(o.Warnings, s.warningOf("PREVIEW_FAILS", "the preview of "+string(entry.Preview)+" fails", err))
		}
	}
	if reached && o.Attainable != "" && o.Attainable != trust.VerifyArtifacts {
		s.climb(&o, entry, d)
	}
	o.Expiries = expiriesOf(entry, highest)
	for _, e := range o.Expiries {
		if now := time.Now(); e.due(now, notice) {
			o.Warnings = append(o.Warnings, e.warning(now))
		}
	}
	if reached && !d.Relayed && entry.CardKeys != nil && highest.Assurance != trust.VerifyTransport {
		for _, key := range keysLacking(s.servedCardKeys(entry), entry.CardKeys) {
			o.Warnings = append(o.Warnings, warning{
				Code: "CARD_KEY_UNPINNED", Message: "the agent publishes a card key that isn't pinned: " + describeCardKey(key),
				Fix: "confirm its thumbprint with the provider, and pin it with a2agate trust add --update",
			})
		}
	}
	return o
}

// climb finds the level that trust add --update would raise an entry to.
func (s *session) climb(o *outlook, entry trust.Entry, d *trust.Diagnosis) {
	reaches := func(level trust.Assurance) bool {
		var err error
		if d, err = s.diagnoseAs(atLevel(entry, level)); err != nil {
			o.Obstacle = new(s.warningOf("", "", err))
			return false
		}
		o.Attainable = level
		return true
	}
	if entry.Verify == trust.VerifyTransport {
		if entry.AllowUndatedCard = true; len(d.Unverified.Card.Signatures) == 0 || !reaches(trust.VerifyCard) {
			return
		}
	}
	switch {
	case !offersSeals(d.Unverified):
	case entry.Roots != nil:
		reaches(trust.VerifyArtifacts)
	case slices.ContainsFunc(d.Unverified.Keys, func(key trust.DeclaredKey) bool { return !key.Expired }):
		o.Attainable, o.NeedsRoot = trust.VerifyArtifacts, true
	}
}

func offersSeals(card *trust.Declaration) bool {
	return len(card.Keys) > 0 && slices.ContainsFunc(card.Interfaces, func(i trust.Interface) bool { return i.Version == a2a.Version })
}

// warningOf tells of an error under a code of its own or, given none, under the error's.
func (s *session) warningOf(code, what string, err error) warning {
	f := classify(s.cmd, s.explain(err))
	message, fix := f.words()
	if code == "" {
		return warning{f.code, message, fix}
	}
	return warning{code, what + ": " + f.code + ": " + message, fix}
}

// servedCardKeys returns the key set at the agent's origin, or nil unless that verifies its card.
func (s *session) servedCardKeys(entry trust.Entry) []jose.JSONWebKey {
	entry.CardKeys = nil
	if d, _ := s.diagnoseAs(atLevel(entry, trust.VerifyCard)); d != nil && d.Unverified != nil {
		return d.Unverified.CardKeys
	}
	return nil
}

// keysLacking returns those of keys that a set lacks. A signature finds its key by id, so a renamed one is lacking too.
func keysLacking(keys, set []jose.JSONWebKey) []jose.JSONWebKey {
	ids := map[string][]string{}
	for _, key := range set {
		ids[thumbprint(key)] = append(ids[thumbprint(key)], key.KeyID)
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key jose.JSONWebKey) bool {
		return slices.ContainsFunc(ids[thumbprint(key)], func(id string) bool { return id == key.KeyID || id == "" || key.KeyID == "" })
	})
}

func describeCardKey(key jose.JSONWebKey) string {
	return fmt.Sprintf("%.80q, with the thumbprint %s", key.KeyID, thumbprint(key))
}

// relayWarnings checks the copy at each of an entry's relays.
func (s *session) relayWarnings(entry trust.Entry) (warnings []warning) {
	for _, relay := range entry.Relays {
		d, err := s.clients.Diagnose(s.ctx, relay.URL)
		if err == nil {
			err = s.noCard(d.Err())
		}
		if err != nil {
			warnings = append(warnings, s.warningOf("RELAY_FAILS", "the relay "+origin.WithoutQuery(relay.URL)+" fails", err))
		}
	}
	return warnings
}

func (o *outlook) couldBe() string {
	if o.NeedsRoot {
		return string(o.Attainable) + ", given its root"
	}
	return string(o.Attainable)
}

func (o *outlook) render(w *textWriter, level trust.Assurance) {
	w.field("Preview", string(o.Preview))
	if o.Attainable != level {
		w.field("Could be", o.couldBe())
	}
	if o.Obstacle != nil {
		w.field("Held back by", o.Obstacle.Code+": "+o.Obstacle.Message)
	}
	for _, e := range o.Expiries {
		w.field("Expires", e.when(time.Now())+": "+e.what())
	}
	for _, warned := range o.Warnings {
		w.field("Warning", warned.Message)
		w.field("Fix", warned.Fix)
	}
}
