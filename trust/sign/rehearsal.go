package sign

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

// rehearsalURL is no agent's, so what a rehearsal signs is of no use elsewhere.
const rehearsalURL = "https://rehearsal.invalid"

// Check says why clients would refuse what these keys sign, now or once a later
// key takes over. It signs a card with each card key and a reply with each seal
// key that would be used, and puts them through admission and the gate.
// [NewSigner] and [Signer.SetKeys] do the same, with no roots.
//
// Roots are those that clients hold. Without any, a chain that ends in its root
// is checked against that, and any other as if its issuer were trusted.
func (k Keys) Check(now time.Time, roots ...*x509.Certificate) error {
	ring, err := newKeyring(k, rehearsalURL, now)
	if err != nil {
		return err
	}
	return ring.rehearse(now, roots)
}

func (r *keyring) rehearse(now time.Time, roots []*x509.Certificate) error {
	for i := range r.card {
		alone := &keyring{card: r.card[i : i+1]}
		if err := alone.perform(now, trust.Entry{Verify: trust.VerifyCard}); err != nil {
			return fmt.Errorf("card key %d: %w", i+1, advise(err))
		}
	}
	for i := range r.seal {
		if at, used := r.firstUse(&r.seal[i], now); used {
			if err := r.rehearseSeal(i, at, roots); err != nil {
				return fmt.Errorf("seal key %d: %w", i+1, advise(err))
			}
		}
	}
	return nil
}

// firstUse says when, from now on, a key first seals a result.
func (r *keyring) firstUse(key *delegated, now time.Time) (time.Time, bool) {
	changes := []time.Time{now, key.Chain[0].NotBefore}
	for _, other := range r.seal {
		// An older key takes over again from one that leaves, unless it has expired.
		if other.Until.Before(key.Chain[0].NotAfter) {
			changes = append(changes, other.Until)
		}
	}
	slices.SortFunc(changes, time.Time.Compare)
	for _, at := range changes {
		if active, _ := r.active(at); active == key && !at.Before(now) {
			return at, true
		}
	}
	return time.Time{}, false
}

// rehearseSeal has a throwaway key sign the card, to spare the real ones.
func (r *keyring) rehearseSeal(i int, at time.Time, roots []*x509.Certificate) error {
	throwaway, err := pki.NewKey(pki.ES256)
	if err != nil {
		return err
	}
	trial := &keyring{seal: slices.Clone(r.seal)}
	if err := trial.setCardKeys(Keys{Card: []crypto.Signer{throwaway}}, rehearsalURL); err != nil {
		return err
	}
	if len(roots) == 0 {
		chain, root, err := anchor(r.seal[i].Chain, at)
		if err != nil {
			return err
		}
		roots, trial.seal[i].declared.DelegationCert = []*x509.Certificate{root}, pki.X5C(chain...)
	}
	return trial.perform(at, trust.Entry{Roots: roots})
}

// anchor returns a chain with a root that it leads to. Where the real root is
// left out, the last certificate is a link for the clients who hold it. So that
// the gate checks it as one, a throwaway root issues it again, with the same
// subject, key, dates and extensions.
func anchor(chain []*x509.Certificate, at time.Time) ([]*x509.Certificate, *x509.Certificate, error) {
	top := chain[len(chain)-1]
	if bytes.Equal(top.RawSubject, top.RawIssuer) &&
		top.CheckSignature(top.SignatureAlgorithm, top.RawTBSCertificate, top.Signature) == nil {
		return chain, top, nil
	}
	root, err := pki.NewRoot(pki.Spec{Name: "the clients' root", NotBefore: at.Add(-time.Hour)})
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		RawSubject: top.RawSubject, NotBefore: top.NotBefore, NotAfter: top.NotAfter, ExtraExtensions: top.Extensions,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, root.Cert, top.PublicKey, root.Key)
	if err != nil {
		return nil, nil, fmt.Errorf("clients can't use the certificate %q: %w", top.Subject.CommonName, err)
	}
	link, err := x509.ParseCertificate(der)
	return append(slices.Clone(chain[:len(chain)-1]), link), root.Cert, err
}

// perform plays an agent with these keys to a client with this entry, in memory.
func (r *keyring) perform(at time.Time, entry trust.Entry) error {
	now := func() time.Time { return at }
	site, err := newSite(rehearsalURL, nil)
	if err != nil {
		return err
	}
	agent := &Signer{config: Config{CardLifetime: defaultCardLifetime, Now: now}, site: site}
	agent.keys.Store(r)
	unsigned, err := json.Marshal(agent.Describe(&a2a.AgentCard{Name: "Rehearsal"}))
	if err == nil {
		agent.card.signer = agent
		err = agent.card.publish(unsigned, r)
	}
	if err != nil {
		return err
	}

	entry.URL, entry.CardKeys = rehearsalURL, []jose.JSONWebKey{r.card[0].jwk}
	policy, err := trust.NewPolicy(entry)
	if err != nil {
		return err
	}
	// A client may raise its limits, so a long chain is not one that all refuse.
	limits := check.Limits{ChainLinks: 64}.WithDefaults()
	a := &admission.Admission{Settings: check.NewSettings(limits, 0), Served: agent.card.signed, Now: at}
	if a.Route, err = resolver.Route(policy, rehearsalURL); err != nil {
		return err
	}
	card, err := a.Admit() // the key is pinned, so it asks for none
	if err != nil || entry.Verify == trust.VerifyCard {
		return err
	}
	claim, sent, err := agent.rehearseReply(at)
	if err != nil {
		return err
	}
	if failure := gate.Judge(card, claim, sent, at).Failure; failure != nil {
		return failure
	}
	return nil
}

// rehearseReply seals the answer to a message, as for any caller.
func (s *Signer) rehearseReply(at time.Time) (claim gate.Claim, sent gate.Sent, _ error) {
	request, err := RequestDigest(a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Ready?")))
	if err != nil {
		return claim, sent, err
	}
	sealer, err := s.Sealer("", a2a.TaskInfo{})
	if err != nil {
		return claim, sent, err
	}
	sealer.Requests = []string{request}
	served, err := sealer.Next(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Ready.")))
	if err != nil {
		return claim, sent, err
	}
	reply := served[0].(*a2a.Message)
	return gate.Claim{Message: reply, Direct: true, Metadata: reply.Metadata},
		gate.Sent{Requests: []gate.Request{{Digest: request}}, First: at}, nil
}

// advise rewrites a refusal, which speaks to a client, for the keys' owner.
func advise(err error) error {
	refusal, ok := errors.AsType[*check.Failure](err)
	if !ok {
		return err
	}
	told := resolver.Error(refusal)
	told.Agent = ""
	switch told.Code {
	case trust.ChainKeyUsage:
		told.Hint = "put the leaf first, and have it and each intermediate issued with the digitalSignature key " +
			`usage (for step-ca's intermediate, add "digitalSignature" to "keyUsage" in a template for ` +
			`"step certificate create"); or take the intermediate out of the chain, and give it to clients as their root`
	case trust.ChainUntrusted:
		told.Message = "its chain is no path to a root"
		told.Hint = "give the leaf and then its intermediates, each issued by the next and within its constraints; " +
			`with no authority of your own, run "a2agate keys init"`
	case trust.ChainExpired:
		told.Hint = "check this machine's clock, or have the certificate issued again"
	case trust.SignerMismatch:
		told.Hint = "have the leaf issued with the issuer as a DNS name, with no wildcard"
	case trust.SignatureInvalid, trust.CardSignatureInvalid:
		told.Hint = "check that the key service signs with the key that it shows, and doesn't hash the digest again"
	}
	return fmt.Errorf("clients would refuse what it signs: %w", told)
}
