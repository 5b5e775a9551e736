package main

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

// update is a change to one entry that is ready to write, with the files that it names.
type update struct {
	old, next trust.Entry
	edits     []edit
	files     besideFiles
}

// runUpdate raises an entry, or pins its new keys. It never lowers one.
func (c *trustAddCommand) runUpdate(s *session, file policyFile) error {
	old, _, err := file.ownEntry(c.loaded, s.url)
	if err != nil {
		return err
	}
	next, err := c.updatedByFlags(s, old)
	if err != nil {
		return err
	}
	d, err := c.raise(s, old, &next)
	if err != nil {
		return err
	}
	u, err := planUpdate(old, next)
	if err != nil {
		return err
	}
	outcome := "Unchanged"
	if len(u.edits) > 0 {
		w := showDiagnosis(s, d)
		u.render(w)
		if err := w.finish(); err != nil {
			return err
		}
		if err := c.confirm(s, "Change it in "+oneLine(string(file))+"?"); err != nil {
			return err
		}
		if err := file.update(u); err != nil {
			return err
		}
		outcome = "Updated"
	}
	return s.report(map[string]any{"policy": file, "changes": u.edits, "custody": custodyOf(d)}, func(w *textWriter) {
		w.field(outcome, cmp.Or(next.Name, origin.WithoutQuery(next.URL)))
		w.field("Level", string(next.Verify))
		w.field("Preview", string(next.Preview))
		w.field("Policy", string(file))
	})
}

// ownEntry refuses a URL that is only a relay's, or lies under a shorter entry.
func (f policyFile) ownEntry(listed *trust.Policy, agentURL string) (_ trust.Entry, index int, _ error) {
	if route, err := resolver.Route(listed, agentURL); err != nil || route.Relayed() || route.Identity != route.Rule.At.Agent() {
		return trust.Entry{}, 0, fail(codeUsage, fmt.Errorf("%s has no entry for %s", f, origin.WithoutQuery(agentURL)),
			"give an entry's name or URL, or leave out --update to add one")
	}
	return entryFor(listed, agentURL)
}

func (c *trustAddCommand) updatedByFlags(s *session, old trust.Entry) (trust.Entry, error) {
	given, err := c.startingEntry(s)
	switch {
	case c.describesEntry():
		return old, usagef("--update doesn't change how an agent is reached: edit its tlsRoots, endpoint, endpoints or allowPlaintext")
	case c.verify.value != "" && !given.Verify.AtLeast(old.Verify):
		return old, usagef("the entry is at %s, and --update never lowers one: edit its \"verify\"", old.Verify)
	case err != nil:
		return old, err
	}
	next := old
	if next.Name = cmp.Or(c.name, old.Name); next.Name != old.Name {
		err = c.nameIsFree()
	}
	if next.Roots = withRoots(old.Roots, given.Roots); given.CardKeys != nil {
		next.CardKeys = given.CardKeys
	}
	next.Verify, next.Provider = given.Verify, cmp.Or(given.Provider, old.Provider)
	return next, err
}

func withRoots(roots, more []*x509.Certificate) []*x509.Certificate {
	for _, root := range more {
		if !slices.ContainsFunc(roots, root.Equal) {
			roots = append(slices.Clip(roots), root)
		}
	}
	return roots
}

// raise makes next the strictest entry that the agent meets or, with --preview, has it preview that.
func (c *trustAddCommand) raise(s *session, old trust.Entry, next *trust.Entry) (*trust.Diagnosis, error) {
	if old.CardKeys != nil && c.cardKeysPath == "" && next.Verify != trust.VerifyTransport {
		if err := c.repin(s, old, next); err != nil {
			return nil, err
		}
	}
	d, err := c.fit(s, next, old.Verify)
	if err != nil {
		return nil, err
	}
	// What an entry leaves open at its own level is its owner's choice.
	if old.Verify != trust.VerifyTransport && old.CardKeys == nil && c.cardKeysPath == "" {
		next.CardKeys = nil
	}
	if old.Verify == trust.VerifyArtifacts {
		next.Issuers = old.Issuers
	}
	if c.preview && next.Verify != old.Verify {
		if next.Preview != trust.VerifyArtifacts {
			next.Preview = next.Verify
		}
		next.Verify = old.Verify
	} else if next.Verify.AtLeast(next.Preview) {
		next.Preview = ""
	}
	return d, nil
}

// repin takes the keys that the origin serves now. A card that no pinned key has signed is just what a
// hijacked origin would serve, so then someone must look at the new key.
func (c *trustAddCommand) repin(s *session, old trust.Entry, next *trust.Entry) error {
	_, pinned := try(s, *next)
	if s.clients == nil {
		return pinned
	}
	served := s.servedCardKeys(*next)
	if served == nil {
		return nil // the pins stay, and are tried again
	}
	if next.CardKeys = served; c.yes && errors.Is(pinned, trust.CardSignatureInvalid) {
		return &trust.Error{
			Code: trust.CardSignatureInvalid, Agent: old.URL, Message: "no pinned key has signed the card, and --yes can't vouch for another",
			Hint: "get the new key from the provider, and give it with --card-keys; or leave out --yes, and compare its thumbprint",
		}
	}
	return nil
}

func planUpdate(old, next trust.Entry) (*update, error) {
	u := &update{old: old, edits: []edit{}, files: besideFiles{}}
	change := func(action, key, was string, value any) { u.edits = append(u.edits, edit{key, action, was, value}) }
	text := func(key, was, now string) {
		if now == "" && was != "" {
			change(removeKey, key, was, nil)
		} else if now != was {
			change(setKey, key, was, now)
		}
	}
	// Each new key goes straight after "verify", so the last to be added comes first.
	text("provider", old.Provider, next.Provider)
	if next.AllowUndatedCard && !old.AllowUndatedCard {
		change(setKey, "allowUndatedCard", "", true)
	}
	added, dropped := keysLacking(next.CardKeys, old.CardKeys), keysLacking(old.CardKeys, next.CardKeys)
	action := setKey
	if len(dropped) == 0 && old.CardKeys != nil {
		action, next.CardKeys = extendKey, slices.Concat(old.CardKeys, added)
	} else {
		added = next.CardKeys
	}
	if len(added) > 0 {
		keys, err := publicKeysJSON(added)
		if err != nil {
			return nil, err
		}
		change(action, "cardKeys", "", u.files.add(next.URL, "jwks.json", keys))
	}
	if old.Issuers == nil && next.Issuers != nil {
		change(setKey, "issuers", "", next.Issuers)
	}
	if roots := next.Roots[len(old.Roots):]; len(roots) > 0 {
		if action = extendKey; old.Roots == nil {
			action = setKey
		}
		change(action, "roots", "", u.files.add(next.URL, "roots.pem", pki.CertificatePEM(roots...)))
	}
	text("preview", string(old.Preview), string(next.Preview))
	text("verify", string(old.Verify), string(next.Verify))
	text("name", old.Name, next.Name)
	u.next = next
	return u, nil
}

func (u *update) render(w *textWriter) {
	var lines strings.Builder
	for _, e := range slices.Backward(u.edits) {
		if e.Was != "" {
			fmt.Fprintf(&lines, "- %s: %s\n", e.Key, oneLine(e.Was))
		}
		switch e.Action {
		case extendKey:
			fmt.Fprintf(&lines, "+ %s: also %v\n", e.Key, e.Value)
		case setKey:
			fmt.Fprintf(&lines, "+ %s: %s\n", e.Key, oneLine(fmt.Sprint(e.Value)))
		}
	}
	w.block("Difference", lines.String())
	keys := func(label string, keys []jose.JSONWebKey) {
		for _, key := range keys {
			w.field(label, describeCardKey(key))
		}
	}
	keys("New card key", keysLacking(u.next.CardKeys, u.old.CardKeys))
	keys("Dropped card key", keysLacking(u.old.CardKeys, u.next.CardKeys))
	for _, root := range u.next.Roots[len(u.old.Roots):] {
		w.field("New root", fmt.Sprintf("%.200q, with the SHA-256 %s", root.Subject, trust.Fingerprint(root)))
	}
	if u.next.AllowUndatedCard && !u.old.AllowUndatedCard {
		w.field("Note", undatedNote)
	}
	w.field("Results will be", assuranceName(u.next.Verify))
}

// update saves the edited text only if it means what was shown: that entry, every other as it was, and each comment kept.
func (f policyFile) update(u *update) error {
	return f.rewrite(u.files, func() ([]byte, error) {
		text, listed, err := f.read()
		if err != nil {
			return nil, err
		}
		current, index, err := f.ownEntry(listed, u.old.URL)
		if err != nil || !sameEntries([]trust.Entry{current}, []trust.Entry{u.old}) {
			return nil, fail(codeUsage, fmt.Errorf("the entry in %s has changed since it was shown", f), "run the command again")
		}
		want := listed.Entries()
		want[index] = u.next
		edited, err := editEntry(text, index, u.edits)
		if err == nil {
			listed, err = trust.ParsePolicy([]byte(edited), f.dir())
		}
		if err == nil && !sameEntries(listed.Entries(), want) {
			err = errors.New("other entries share this one's keys, by a YAML anchor")
		} else if err == nil && !slices.Equal(commentsOf(edited), commentsOf(text)) {
			err = errors.New("a comment would be lost")
		}
		if err != nil {
			return nil, fail(codeUsage, fmt.Errorf("%s was not changed: %w", f, err),
				"write the entry out with no anchor, and each value on one line; or make the change by hand")
		}
		return []byte(edited), nil
	})
}

func sameEntries(a, b []trust.Entry) bool {
	first, err := trust.NewPolicy(a...)
	second, other := trust.NewPolicy(b...)
	same := func(a, b *policy.Rule) bool { return a.Fingerprint == b.Fingerprint }
	return err == nil && other == nil && slices.EqualFunc((*policy.Policy)(first).Rules(), (*policy.Policy)(second).Rules(), same)
}
