package chain

import (
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Anchors is what one policy entry trusts of delegations.
type Anchors struct {
	Roots   *CertSet
	Issuers []string        // if any, the only ones
	Revoked map[string]bool // by fingerprint
	CRLs    []*CRL
}

// CertSet is a set of roots. An empty one has no pool.
type CertSet struct {
	Certs []*x509.Certificate
	Pool  *x509.CertPool
	Sum   [sha256.Size]byte
}

// Key is a key that a card declares, as one entry sees it.
type Key struct {
	ID, Issuer string
	Chain      func() *Chain // parsed on first use
	anchors    *Anchors

	mu   sync.Mutex
	walk *walk // the latest
}

// Chain is a parsed delegationCert.
type Chain struct {
	All          []*x509.Certificate
	Links        []*x509.Certificate // All, up to the first configured root
	Fingerprints []string            // of Links
	flaw         error               // why it can be no path at all
}

// walk is the outcome of step 9. It holds between two instants at which no root
// becomes valid or expires; the links' own times are step 7's.
type walk struct {
	from, until time.Time
	err         error
	root        *x509.Certificate
	crls        []issuerCRLs // for each link
}

// NewKey checks nothing: each step is a method.
func NewKey(declared profile.Key, anchors *Anchors) *Key {
	parse := func() *Chain { return parseChain(declared.DelegationCert, anchors.Roots) }
	return &Key{ID: declared.KeyID, Issuer: declared.Issuer, Chain: sync.OnceValue(parse), anchors: anchors}
}

// Fingerprint returns a certificate's SHA-256 in hex.
func Fingerprint(cert *x509.Certificate) string { return fmt.Sprintf("%x", sha256.Sum256(cert.Raw)) }

func parseChain(encoded []string, roots *CertSet) *Chain {
	c := &Chain{}
	for i, text := range encoded {
		der, err := base64.StdEncoding.DecodeString(text)
		var cert *x509.Certificate
		if err == nil {
			cert, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return &Chain{flaw: fmt.Errorf("link %d is not a certificate in base64 DER: %w", i+1, err)}
		}
		// crypto/x509 checks a signature with a link's key before it trusts the link.
		if key, ok := cert.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() > pki.MaxRSABits {
			return &Chain{flaw: fmt.Errorf("link %d has an RSA key of %d bits, and the most is %d", i+1, key.N.BitLen(), pki.MaxRSABits)}
		}
		c.All = append(c.All, cert)
	}
	end := slices.IndexFunc(c.All, func(cert *x509.Certificate) bool { return slices.ContainsFunc(roots.Certs, cert.Equal) })
	if end < 0 {
		end = len(c.All)
	}
	c.Links = c.All[:end]
	for _, link := range c.Links {
		c.Fingerprints = append(c.Fingerprints, Fingerprint(link))
	}
	// An anchor may be an intermediate, which the card follows with its issuers.
	for i := end + 1; i < len(c.All); i++ {
		if c.All[i-1].CheckSignatureFrom(c.All[i]) != nil {
			c.flaw = fmt.Errorf("link %d comes after the root", i+1)
		}
	}
	if len(c.Links) == 0 {
		c.flaw = errors.New("it has no link below a root")
	}
	return c
}

func linkName(i int, link *x509.Certificate) string {
	return fmt.Sprintf("link %d (%s)", i+1, check.Quote(link.Subject.String()))
}

// IssuerIsAllowed is the policy's half of step 5.
func (k *Key) IssuerIsAllowed() *check.Failure {
	if pinned := k.anchors.Issuers; len(pinned) > 0 && !slices.ContainsFunc(pinned, k.isIssuer) {
		return check.SignerMismatch.Because("the issuer is not one that the policy pins").
			Comparing(strings.Join(pinned, " or "), check.Quote(k.Issuer)).
			Fix(`if the provider confirms the name, add it to "issuers"`)
	}
	return nil
}

// ValidAt is step 7 for one instant.
func (k *Key) ValidAt(t time.Time) *check.Failure {
	for i, link := range k.Chain().Links {
		if t.Before(link.NotBefore) || t.After(link.NotAfter) {
			return check.ChainExpired.Becausef("%s of the delegation is valid from %s to %s, and not at %s",
				linkName(i, link), check.Stamp(link.NotBefore), check.Stamp(link.NotAfter), check.Stamp(t)).
				Fix("the provider must renew the certificate")
		}
	}
	return nil
}

// Expiry is when the first of the links expires. It needs a link.
func (k *Key) Expiry() time.Time {
	byExpiry := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	return slices.MinFunc(k.Chain().Links, byExpiry).NotAfter
}

// MaySign is step 8.
func (k *Key) MaySign() *check.Failure {
	for i, link := range k.Chain().Links {
		switch {
		case link.KeyUsage&x509.KeyUsageDigitalSignature == 0:
			return check.ChainKeyUsage.Because(linkName(i, link) + " of the delegation lacks the digitalSignature key usage").
				Fix("the provider must have it issued with that usage")
		case i == 0 && link.IsCA:
			return check.ChainKeyUsage.Because(linkName(i, link) + ", the leaf, is a certificate authority").
				Fix("the provider must seal with a leaf's key, and list the leaf first")
		}
	}
	return nil
}

// ReachesRoot is step 9.
func (k *Key) ReachesRoot(at time.Time) *check.Failure {
	if err := k.walkAt(at).err; err != nil {
		return &check.Failure{
			Code: check.ChainUntrusted, Err: err,
			Message: fmt.Sprintf("the delegation of %s doesn't lead to one of this entry's roots", check.Quote(k.Issuer)),
			Hint:    `if the provider has a new root, get it from them by a channel that you trust, and add it to "roots"`,
		}
	}
	return nil
}

// Root returns the root that step 9 found.
func (k *Key) Root(at time.Time) *x509.Certificate { return k.walkAt(at).root }

// walkAt holds the lock while it walks, so that concurrent verdicts share one.
func (k *Key) walkAt(at time.Time) *walk {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.walk; w != nil && !at.Before(w.from) && at.Before(w.until) {
		return w
	}
	w := &walk{until: at.AddDate(100, 0, 0)}
	for _, cert := range slices.Concat(k.anchors.Roots.Certs, k.Chain().Links) {
		for _, change := range []time.Time{cert.NotBefore, cert.NotAfter.Add(1)} {
			if change.After(at) && change.Before(w.until) {
				w.until = change
			} else if !change.After(at) && change.After(w.from) {
				w.from = change
			}
		}
	}
	var path []*x509.Certificate
	if path, w.err = k.path(at); w.err == nil {
		w.root = path[len(path)-1]
		for _, issuer := range path[1:] {
			w.crls = append(w.crls, findCRLs(issuer, k.anchors.CRLs))
		}
	}
	k.walk = w
	return w
}

// path returns the links and then their root.
func (k *Key) path(at time.Time) ([]*x509.Certificate, error) {
	c := k.Chain()
	switch {
	case c.flaw != nil:
		return nil, c.flaw
	case k.anchors.Roots.Pool == nil: // crypto/x509 would use the system's
		return nil, errors.New("the entry has no roots")
	}
	intermediates := x509.NewCertPool()
	for _, link := range c.Links[1:] {
		intermediates.AddCert(link)
	}
	paths, err := c.Links[0].Verify(x509.VerifyOptions{
		Roots: k.anchors.Roots.Pool, Intermediates: intermediates, CurrentTime: at,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if slices.EqualFunc(path[:len(path)-1], c.Links, (*x509.Certificate).Equal) {
			return path, nil
		}
	}
	return nil, errors.New("its links are out of order, or one is no part of the path")
}

// NamesIssuer is step 10. It needs a leaf, which step 9 ensures.
func (k *Key) NamesIssuer() *check.Failure {
	names := k.Chain().Links[0].DNSNames
	if strings.Contains(k.Issuer, "*") || !slices.ContainsFunc(names, k.isIssuer) {
		return check.SignerMismatch.Because("the leaf certificate is not the declared issuer's").
			Comparing("the DNS name "+check.Quote(k.Issuer), check.Quote(strings.Join(names, ", "))).
			Fix("the provider must declare the name that its certificate holds")
	}
	return nil
}

// isIssuer compares DNS names. Equal lengths keep EqualFold from matching an
// ASCII letter with a look-alike, such as the Kelvin sign.
func (k *Key) isIssuer(name string) bool {
	return name != "" && len(name) == len(k.Issuer) && strings.EqualFold(name, k.Issuer)
}
