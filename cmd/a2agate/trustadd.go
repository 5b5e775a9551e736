package main

import (
	"bufio"
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/trust"
)

type trustAddCommand struct {
	*connection
	rootPath, fingerprint, cardKeysPath, provider, name string
	yes, update, preview                                bool
	answers                                             *bufio.Reader
}

func newTrustCommand() *cobra.Command {
	add := &cobra.Command{
		Use:   "add URL",
		Short: "Add the strictest entry that an agent can meet to the policy",
		Long: `Fetch an agent's card, show who vouches for it and, once you agree, add the
strictest entry that it can meet to the policy file (default trust.yaml).

A root is never taken on the card's word. Give it with --root or, where the card
carries it, give the fingerprint that its owner told you. --verify settles for a
lower level. The flags marked "with no policy file" go into the entry.

With --update, the agent is one that the policy lists, by its name or URL. Its
entry is raised as far as it can go, and its pins become the keys that it serves
now, once you have seen the difference. --preview only previews the higher level.`,
		Example: `  a2agate trust add https://agent.example --root vendor-root.pem
  a2agate trust add http://localhost:9999 --yes --name local
  a2agate trust add research --update --preview --root vendor-root.pem`,
	}
	c := &trustAddCommand{connection: addConnectionFlags(add)}
	c.takeURL(add)
	f := add.Flags()
	f.StringVar(&c.rootPath, "root", "", "the delegation roots, in a PEM `file` from the provider")
	f.StringVar(&c.fingerprint, "root-fingerprint", "", "trust the authority in the card's chain whose SHA-256 is this `hex`")
	f.StringVar(&c.cardKeysPath, "card-keys", "", "pin the card keys in this JWKS `file`, not those that the agent serves")
	f.StringVar(&c.provider, "provider", "", "the company's `site`, where the card names that and not the agent's origin")
	f.BoolVarP(&c.yes, "yes", "y", false, "write the entry without asking; this never accepts a root")
	f.StringVar(&c.name, "name", "", "give the entry this `name`, by which it can be called")
	f.BoolVar(&c.update, "update", false, "raise an entry that is listed, or pin its new keys")
	f.BoolVar(&c.preview, "preview", false, "with --update: keep the entry's level, and only report the checks of the higher one")
	add.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		// Here a name counts even beside --verify, and the file has a default.
		if _, c.loaded, err = c.file().read(); err != nil {
			return err
		}
		if !c.update {
			c.newName = c.name
		}
		return c.withSettings(cmd, args)
	}
	add.RunE = func(cmd *cobra.Command, _ []string) error { return c.within(cmd, c.run) }
	return withSubcommands(&cobra.Command{Use: "trust", Short: "Write the trust policy, and watch over it"}, add, newTrustListCommand())
}

func (c *trustAddCommand) file() policyFile {
	return policyFile(cmp.Or(policyPathOr(c.policyPath), "trust.yaml"))
}

const undatedNote = "the card is undated, so an old copy of it can't be told from a new one"

func (c *trustAddCommand) run(s *session) error {
	c.answers = bufio.NewReader(s.cmd.InOrStdin())
	file := c.file()
	if c.update {
		return c.runUpdate(s, file)
	}
	entry, err := c.startingEntry(s)
	if err != nil {
		return err
	}
	if _, err := file.covers(entry.URL); err != nil {
		return err
	}
	if err := c.nameIsFree(); err != nil {
		return err
	}
	d, err := c.fit(s, &entry, trust.VerifyTransport)
	if err != nil {
		return err
	}
	addition, err := file.plan(entry)
	if err != nil {
		return err
	}
	addition.exception = c.verify.value != ""
	if err := file.accepts(addition); err != nil {
		return err
	}
	w := showDiagnosis(s, d)
	w.block("Entry", addition.yaml)
	if entry.AllowUndatedCard {
		w.field("Note", undatedNote)
	}
	w.field("Results will be", assuranceName(entry.Verify))
	if err := w.finish(); err != nil {
		return err
	}
	if err := c.confirm(s, "Add it to "+oneLine(string(file))+"?"); err != nil {
		return err
	}
	if err := file.add(addition); err != nil {
		return err
	}
	return s.report(map[string]any{"policy": file, "entry": addition.entry, "custody": custodyOf(d)}, func(w *textWriter) {
		w.field("Added", origin.WithoutQuery(entry.URL))
		w.field("Level", string(entry.Verify))
		w.field("Policy", string(file))
	})
}

// startingEntry is what the flags say, at the level that reads the whole card.
func (c *trustAddCommand) startingEntry(s *session) (entry trust.Entry, err error) {
	switch {
	case s.card != nil:
		return entry, usagef("trust binds to an origin, not to a file: give the agent's URL")
	case c.preview && !c.update:
		return entry, usagef("--preview is for an entry that is listed: add it with --verify, and then give --update --preview")
	case c.insecure:
		return entry, usagef("no entry can be --insecure: give the server's authority with --tls-roots")
	case c.rootPath != "" && c.fingerprint != "", c.verify.value != "" && c.rootPath+c.fingerprint != "":
		return entry, usagef("give at most one of --root, --root-fingerprint and --verify")
	}
	if entry, err = c.entry(s.url, trust.Assurance(cmp.Or(c.verify.value, "card"))); err != nil {
		return entry, err
	}
	entry.Name, entry.Provider = c.name, c.provider
	entry.AllowPlaintext = entry.AllowPlaintext || c.update // the listed entry decides
	if entry.Roots, err = parseFile("--root", c.rootPath, trust.ParseRoots); err != nil {
		return entry, err
	}
	if entry.CardKeys, err = parseFile("--card-keys", c.cardKeysPath, trust.ParseCardKeys); err != nil {
		return entry, err
	}
	_, err = policyOf(entry)
	return entry, err
}

// nameIsFree must pass before any request, or a taken name's credentials would go to another agent.
func (c *trustAddCommand) nameIsFree() error {
	if c.loaded == nil || c.name == "" {
		return nil
	}
	if err := (*policy.Policy)(c.loaded).NameIsFree(c.name); err != nil {
		return usagef("--name: %w", err)
	}
	return nil
}

// fit makes entry the strictest that the agent meets, and no less than least. It lowers the level
// only for what an agent doesn't offer, and never for a check that the agent fails.
func (c *trustAddCommand) fit(s *session, entry *trust.Entry, least trust.Assurance) (*trust.Diagnosis, error) {
	d, err := try(s, *entry)
	rootGiven := c.rootPath+c.fingerprint != ""
	switch {
	case least != trust.VerifyTransport:
	case errors.Is(err, trust.CardUnsigned) && c.verify.value+c.cardKeysPath == "" && !rootGiven:
		entry.Verify = trust.VerifyTransport
		d, err = try(s, *entry)
	case errors.Is(err, trust.CardUndated):
		entry.AllowUndatedCard = true
		d, err = try(s, *entry)
	}
	if err != nil || entry.Verify == trust.VerifyTransport {
		return d, err
	}
	card := d.Unverified
	if entry.CardKeys == nil {
		entry.CardKeys = card.CardKeys
	}
	seals := offersSeals(card)
	if c.verify.value != "" || !seals && !rootGiven && least != trust.VerifyArtifacts {
		return d, nil
	} else if !seals {
		return nil, &trust.Error{
			Code: trust.SigningUndeclared, Message: "the card declares no signing key, or no interface of A2A 1.0 to carry a seal",
			Hint: "leave out the root, for an entry at the card level",
		}
	}
	if entry.Roots == nil || c.fingerprint != "" {
		root, err := c.confirmedRoot(s, d)
		if err != nil {
			return nil, err
		}
		entry.Roots = withRoots(entry.Roots, root)
	}
	entry.Verify = trust.VerifyArtifacts
	if d, err = try(s, *entry); err != nil {
		return nil, err
	}
	d.Unverified.CardKeysURL = card.CardKeysURL // where the keys that are now pinned came from
	for _, key := range d.Unverified.Keys {
		if isSound(key) && !slices.Contains(entry.Issuers, key.Issuer) {
			entry.Issuers = append(entry.Issuers, key.Issuer)
		}
	}
	return d, nil
}

// try diagnoses the agent under an entry, and returns the first failure.
func try(s *session, entry trust.Entry) (*trust.Diagnosis, error) {
	d, err := s.diagnose(policyOf(atLevel(entry, entry.Verify)))
	if err != nil {
		return nil, err
	}
	return d, s.noCard(d.Err())
}

// confirmedRoot returns the authority in the card whose fingerprint the user gives.
func (c *trustAddCommand) confirmedRoot(s *session, d *trust.Diagnosis) (_ []*x509.Certificate, err error) {
	authorities := map[string]*x509.Certificate{}
	for _, key := range d.Unverified.Keys {
		for _, link := range key.Chain {
			if link.IsCA {
				authorities[trust.Fingerprint(link)] = link
			}
		}
	}
	given := c.fingerprint
	if given == "" {
		if err := showDiagnosis(s, d).finish(); err != nil {
			return nil, err
		}
		if len(authorities) > 0 && !c.yes {
			if given, err = c.ask(s, "To trust an authority in this chain, paste its SHA-256 as the provider gave it to you:"); err != nil {
				return nil, err
			}
		}
	}
	const hint = "get the root from the provider, by a channel that you trust, and give it with --root FILE; or settle for --verify card"
	if given == "" {
		return nil, fail(codeUsage, errors.New("the agent seals its results, and no root was given to check them against"), hint)
	}
	// openssl prints "sha256 Fingerprint=AB:CD:…".
	given = strings.NewReplacer(":", "", " ", "").Replace(strings.ToLower(given[strings.LastIndexByte(given, '=')+1:]))
	if root := authorities[strings.TrimPrefix(given, "sha256")]; root != nil {
		return []*x509.Certificate{root}, nil
	}
	message := fmt.Sprintf("no authority that the card carries has the SHA-256 %.80q", given)
	return nil, &trust.Error{Code: trust.ChainUntrusted, Message: message, Hint: hint}
}

// showDiagnosis writes to standard error, with the questions that it bears on.
func showDiagnosis(s *session, d *trust.Diagnosis) *textWriter {
	w, card := newTextWriter(s.cmd.ErrOrStderr()), d.Unverified.Card
	w.field("Name", card.Name)
	if card.Provider != nil {
		w.field("Organization", card.Provider.Org)
	}
	renderProvenance(w, d.Provenance)
	w.block("Chain of custody", custodyOf(d).draw())
	return w
}

func (c *trustAddCommand) confirm(s *session, question string) error {
	if c.yes {
		return nil
	}
	answer, err := c.ask(s, question+" [y/N]")
	if answer = strings.ToLower(answer); err != nil || answer == "y" || answer == "yes" {
		return err
	}
	return fail(codeDeclined, errors.New("the policy was not changed"), "answer y, or give --yes")
}

// ask takes the end of standard input for an empty answer.
func (c *trustAddCommand) ask(s *session, question string) (string, error) {
	s.cmd.PrintErr(question, " ")
	answer, err := untilDone(s.cmd.Context(), func() (string, error) { return c.answers.ReadString('\n') })
	if err != nil || !isTerminal(s.cmd.InOrStdin()) {
		s.cmd.PrintErrln()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimSpace(answer), err
}
