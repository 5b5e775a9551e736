package resolver

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/chain"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/trust"
)

type diagnosis struct{ trust.Diagnosis }

// Diagnose fetches the card afresh and runs the steps of admission, and the
// gate's steps on each declared key. Unlike admission it goes on past a failure.
// It caches no card and writes no audit record.
func (r *Resolver) Diagnose(ctx context.Context, l Lookup) *trust.Diagnosis {
	a, serial := r.newAdmission(l, nil), r.fetches.Add(1)
	d := &diagnosis{trust.Diagnosis{Provenance: trust.Provenance(a.Provenance()), Assurance: trust.Assurance(l.Route.Rule.Level)}}
	going := true
	d.Admission = []trust.Check{
		d.check(1, "the policy has an entry for the URL", &going, l.validate),
		d.check(2, "the card is served without leaving the origin", &going, func() error {
			doc, err := r.fetcher(l, nil, true).fetchCard(ctx, l)
			if err == nil {
				d.CardURL, d.TLSChain, a = doc.url, doc.tlsChain, r.newAdmission(l, doc.body)
			}
			return err
		}),
	}
	for _, step := range admission.Steps() {
		runs := going && l.Route.Rule.Level.AtLeast(step.From) && (step.Number != 6 || a.Signed())
		d.Admission = append(d.Admission, d.check(step.Number, step.Name, &runs, func() error {
			err := r.supplyKeys(ctx, l, a, serial, func() error { return step.Run(a) })
			if err == nil && step.Number == 11 { // admitted, but of no use
				return uncallable(a.Kept)
			}
			return err
		}))
		if step.Number == 3 {
			going = runs
		}
	}
	seals := going && d.Assurance == trust.VerifyArtifacts
	d.Gate = []trust.Check{d.check(1, "the card declares a key that seals results", &seals, func() error {
		if failure := gate.DeclaresKey(a.Keys()); failure != nil {
			return failure
		}
		return nil
	})}
	if going {
		d.Provenance, d.Unverified = trust.Provenance(a.Provenance()), d.declaration(a)
	}
	return &d.Diagnosis
}

// check runs a step if *going, and clears *going if it fails.
func (d *diagnosis) check(step int, name string, going *bool, run func() error) trust.Check {
	c := trust.Check{Step: step, Name: name, Skipped: !*going}
	if *going {
		c.Err = public(run(), d.Agent)
		*going = c.Err == nil
	}
	return c
}

func (d *diagnosis) declaration(a *admission.Admission) *trust.Declaration {
	declared := &trust.Declaration{Card: a.Card, AgentURL: a.Declared.AgentURL, IssuedAt: a.IssuedAt, Expires: a.Expires}
	for _, i := range a.Kept.Callable {
		declared.Interfaces = append(declared.Interfaces, trust.Interface(i))
	}
	if s := a.Signer; s != nil {
		declared.CardKey, declared.CardKeysURL, declared.CardKeys = &s.Key, s.KeysURL, slices.Clone(s.Among.Keys)
	}
	for _, key := range a.Keys() {
		declared.Keys = append(declared.Keys, d.key(key, a.Now))
	}
	return declared
}

func (d *diagnosis) key(k *chain.Key, now time.Time) trust.DeclaredKey {
	key := trust.DeclaredKey{KeyID: k.ID, Issuer: k.Issuer, Chain: k.Chain().All}
	run := func(step int, name string, possible bool, test func() *check.Failure) bool {
		going := possible && d.Assurance == trust.VerifyArtifacts
		key.Checks = append(key.Checks, d.check(step, name, &going, func() error {
			if refusal := test(); refusal != nil {
				refusal.KeyID = k.ID
				return refusal
			}
			return nil
		}))
		return going
	}
	linked := len(k.Chain().Links) > 0
	run(5, "the policy allows the issuer", true, k.IssuerIsAllowed)
	valid := run(7, "every link is valid now", linked, func() *check.Failure { return k.ValidAt(now) })
	run(8, "every link may sign, and the leaf is no authority", linked, k.MaySign)
	// An expired key can't pass steps 9 and 11, but it fails them if it would
	// have at its last instant: then it has more wrong with it than its age.
	at := now
	if key.Expired = linked && now.After(k.Expiry()); key.Expired {
		at = k.Expiry()
	}
	reachesRoot := func() *check.Failure { return k.ReachesRoot(at) }
	expiredUntrusted := key.Expired && reachesRoot() != nil
	expiredRevoked := key.Expired && !expiredUntrusted && k.NotRevoked(at) != nil
	rooted := run(9, "the links lead to one of the entry's roots", valid || !linked || expiredUntrusted, reachesRoot)
	run(10, "the leaf names the issuer", linked, k.NamesIssuer)
	run(11, "no link is revoked", rooted || expiredRevoked, func() *check.Failure {
		return cmp.Or(k.NotRevoked(at), k.IsCleared(at, now))
	})
	if rooted {
		key.Root = k.Root(now)
	}
	return key
}
