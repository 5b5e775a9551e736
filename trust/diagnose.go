package trust

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"
)

// Outcome is how one check of a [Diagnosis] ended.
type Outcome string

// The outcomes. A check is skipped where the entry's level leaves it out, or it
// needs what an earlier one failed to give.
const (
	Passed  Outcome = "pass"
	Failed  Outcome = "fail"
	Skipped Outcome = "skipped"
)

// Check is one step of the profile.
type Check struct {
	Step    int    // its number in the table of admission, or of the gate
	Name    string // what holds if it passes
	Outcome Outcome
	// Err is why it failed: an [*Error], whose Hint is the fix, unless something
	// could not be fetched, or no interface has a binding that this client speaks.
	Err error
}

// Diagnosis reports every check that can be made without sending work. It is
// for people: nothing in it is an admitted card.
type Diagnosis struct {
	Provenance
	Assurance Assurance
	CardURL   string  // the one that answered
	Admission []Check // steps 1 to 11
	Gate      []Check // step 1; the others are each key's, or need a result
	// Unverified is nil where no card could be read.
	Unverified *Declaration
}

// Declaration is what a card says of itself. Even with a good signature it is
// the agent's own word, and its text may be hostile.
type Declaration struct {
	Card              *a2a.AgentCard // with all of its interfaces
	Interfaces        []Interface    // those that the entry lets be called
	AgentURL          string
	IssuedAt, Expires time.Time // zero where absent
	// CardKey is the key that the card's signature verified under, or nil.
	// CardKeysURL served it, and is empty for a pinned key. CardKeys is the
	// whole set.
	CardKey     *jose.JSONWebKey
	CardKeysURL string
	CardKeys    []jose.JSONWebKey
	Keys        []DeclaredKey
}

// DeclaredKey is a key that a card says may seal results.
type DeclaredKey struct {
	KeyID, Issuer string
	Chain         []*x509.Certificate // as the card gives it, leaf first
	Root          *x509.Certificate   // the entry's root that it leads to, or nil
	Checks        []Check             // the gate's steps 5 and 7 to 11, as of now

	expired bool
}

// Err returns the first failure, or nil. The agent may seal with any key that it
// declares, so each key's failure counts. The exception is a key that has merely
// expired while another can sign, as at the end of a rotation.
func (d *Diagnosis) Err() error {
	if err := firstFailure(slices.Concat(d.Admission, d.Gate)); err != nil || d.Unverified == nil {
		return err
	}
	var expiry error
	var canSign bool
	for _, key := range d.Unverified.Keys {
		for _, c := range key.Checks {
			if key.expired && errors.Is(c.Err, ChainExpired) {
				expiry = cmp.Or(expiry, c.Err)
			} else if c.Err != nil {
				return c.Err
			}
		}
		canSign = canSign || !key.expired
	}
	if canSign {
		return nil
	}
	return expiry
}

func firstFailure(checks []Check) error {
	for _, c := range checks {
		if c.Err != nil {
			return c.Err
		}
	}
	return nil
}

// Diagnose fetches the card afresh and runs the steps of admission, and the
// gate's steps on each declared key. Unlike admission it goes on past a failure.
// It caches no card and writes no audit record.
func (r *Resolver) Diagnose(ctx context.Context, l Lookup) *Diagnosis {
	d := &Diagnosis{}
	var a *admission
	going := true
	d.Admission = append(d.Admission, d.check(1, "the policy has an entry for the URL", &going, func() error {
		if err := l.check(); err != nil {
			return err
		}
		d.Assurance, d.Provenance = l.Route.rule.level, (&admission{route: l.Route}).provenance()
		return nil
	}), d.check(2, "the card is served without leaving the origin", &going, func() error {
		serial := r.fetches.Add(1)
		doc, err := l.fetchCard(ctx, r.config.Limits.CardBytes, true)
		d.CardURL, a = doc.url, r.newAdmission(ctx, l, doc.body, serial)
		return err
	}))
	for _, step := range admissionSteps() {
		runs := going && d.Assurance.AtLeast(step.from) && (step.number != 6 || a.isSigned() == nil)
		d.Admission = append(d.Admission, d.check(step.number, step.name, &runs, func() error {
			err := step.run(a)
			if err == nil && step.number == 11 { // admitted, but of no use
				return a.kept.uncallable(a.route)
			}
			return err
		}))
		if step.number == 3 {
			going = runs
		}
	}
	seals := going && d.Assurance == VerifyArtifacts
	d.Gate = []Check{d.check(1, "the card declares a key that seals results", &seals, func() error {
		if len(a.declared.Keys) == 0 {
			return undeclared()
		}
		return nil
	})}
	if going {
		d.Provenance, d.Unverified = a.provenance(), d.declaration(a)
	}
	return d
}

// check runs a step if *going, and clears *going if it fails.
func (d *Diagnosis) check(step int, name string, going *bool, run func() error) Check {
	if !*going {
		return Check{step, name, Skipped, nil}
	}
	err := run()
	if err == nil {
		return Check{step, name, Passed, nil}
	}
	*going = false
	return Check{step, name, Failed, d.named(err)}
}

// named says whose failure err is, in a copy: other agents may share an *Error.
func (d *Diagnosis) named(err error) error {
	shared, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	named := *shared
	named.Agent = d.Agent
	return &named
}

func (d *Diagnosis) declaration(a *admission) *Declaration {
	declared := &Declaration{Card: a.card, Interfaces: a.kept.callable, AgentURL: a.declared.AgentURL, IssuedAt: a.issuedAt, Expires: a.expires}
	if s := a.signer; s != nil {
		declared.CardKey, declared.CardKeysURL, declared.CardKeys = &s.key, s.keysURL, slices.Clone(s.among.keys)
	}
	for _, key := range a.declared.Keys {
		declared.Keys = append(declared.Keys, d.key(newSigningKey(key, a.route.rule), a.now))
	}
	return declared
}

func (d *Diagnosis) key(k *signingKey, now time.Time) DeclaredKey {
	key := DeclaredKey{KeyID: k.id, Issuer: k.issuer, Chain: k.chain().all}
	check := func(step int, name string, possible bool, run func() *Error) bool {
		going := possible && d.Assurance == VerifyArtifacts
		key.Checks = append(key.Checks, d.check(step, name, &going, func() error {
			if refusal := run(); refusal != nil {
				refusal.KeyID = k.id
				return refusal
			}
			return nil
		}))
		return going
	}
	linked := len(k.chain().links) > 0
	check(5, "the policy allows the issuer", true, k.issuerIsAllowed)
	valid := check(7, "every link is valid now", linked, func() *Error { return k.validAt(now) })
	check(8, "every link may sign, and the leaf is no authority", linked, k.maySign)
	// An expired key can't pass steps 9 and 11, but it fails them if it would
	// have at its last instant: then it has more wrong with it than its age.
	key.expired = linked && now.After(k.expiry())
	var untrusted, revoked *Error
	if key.expired {
		if untrusted = k.reachesRoot(k.expiry()); untrusted == nil {
			revoked = k.notRevoked(k.expiry())
		}
	}
	walkable := valid || !linked || untrusted != nil
	rooted := check(9, "the links lead to one of the entry's roots", walkable, func() *Error {
		if untrusted != nil {
			return untrusted
		}
		return k.reachesRoot(now)
	})
	check(10, "the leaf names the issuer", linked, k.namesIssuer)
	check(11, "no link is revoked", rooted || revoked != nil, func() *Error {
		if revoked != nil {
			return revoked
		}
		return cmp.Or(k.notRevoked(now), k.isCleared(now, now))
	})
	if rooted {
		key.Root = k.walkAt(now).root
	}
	return key
}
