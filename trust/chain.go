package trust

import (
	"crypto/rsa"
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
)

// signingKey is a key that a card declares, as one entry sees it.
type signingKey struct {
	id, issuer string
	rule       *rule
	chain      func() *chain // parsed on first use

	mu   sync.Mutex
	walk *walk // the latest
}

// chain is a parsed delegationCert.
type chain struct {
	all          []*x509.Certificate
	links        []*x509.Certificate // all, up to the first configured root
	fingerprints []string            // of links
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

func newSigningKey(declared profile.Key, r *rule) *signingKey {
	return &signingKey{id: declared.KeyID, issuer: declared.Issuer, rule: r, chain: sync.OnceValue(func() *chain {
		return parseChain(declared.DelegationCert, r.roots)
	})}
}

func parseChain(encoded []string, roots *certSet) *chain {
	c := &chain{}
	for i, text := range encoded {
		der, err := base64.StdEncoding.DecodeString(text)
		var cert *x509.Certificate
		if err == nil {
			cert, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return &chain{flaw: fmt.Errorf("link %d is not a certificate in base64 DER: %w", i+1, err)}
		}
		// crypto/x509 checks a signature with a link's key before it trusts the link.
		if key, ok := cert.PublicKey.(*rsa.PublicKey); ok && key.N.BitLen() > pki.MaxRSABits {
			return &chain{flaw: fmt.Errorf("link %d has an RSA key of %d bits, and the most is %d", i+1, key.N.BitLen(), pki.MaxRSABits)}
		}
		c.all = append(c.all, cert)
	}
	end := slices.IndexFunc(c.all, func(cert *x509.Certificate) bool { return slices.ContainsFunc(roots.certs, cert.Equal) })
	if end < 0 {
		end = len(c.all)
	}
	c.links = c.all[:end]
	for _, link := range c.links {
		c.fingerprints = append(c.fingerprints, Fingerprint(link))
	}
	// An anchor may be an intermediate, which the card follows with its issuers.
	for i := end + 1; i < len(c.all); i++ {
		if c.all[i-1].CheckSignatureFrom(c.all[i]) != nil {
			c.flaw = fmt.Errorf("link %d comes after the root", i+1)
		}
	}
	if len(c.links) == 0 {
		c.flaw = errors.New("it has no link below a root")
	}
	return c
}

func linkName(i int, link *x509.Certificate) string {
	return fmt.Sprintf("link %d (%s)", i+1, quote(link.Subject.String()))
}

// validAt is step 7 for one instant.
func (k *signingKey) validAt(t time.Time) *Error {
	for i, link := range k.chain().links {
		if t.Before(link.NotBefore) || t.After(link.NotAfter) {
			return &Error{
				Code: ChainExpired, Message: fmt.Sprintf("%s of the delegation is valid from %s to %s, and not at %s", linkName(i, link), stamp(link.NotBefore), stamp(link.NotAfter), stamp(t)),
				Hint: "the provider must renew the certificate",
			}
		}
	}
	return nil
}

// expiry is when the first of the links expires. It needs a link.
func (k *signingKey) expiry() time.Time {
	byExpiry := func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
	return slices.MinFunc(k.chain().links, byExpiry).NotAfter
}

// maySign is step 8.
func (k *signingKey) maySign() *Error {
	for i, link := range k.chain().links {
		switch {
		case link.KeyUsage&x509.KeyUsageDigitalSignature == 0:
			return &Error{Code: ChainKeyUsage, Message: linkName(i, link) + " of the delegation lacks the digitalSignature key usage", Hint: "the provider must have it issued with that usage"}
		case i == 0 && link.IsCA:
			return &Error{Code: ChainKeyUsage, Message: linkName(i, link) + ", the leaf, is a certificate authority", Hint: "the provider must seal with a leaf's key, and list the leaf first"}
		}
	}
	return nil
}

// reachesRoot is step 9.
func (k *signingKey) reachesRoot(at time.Time) *Error {
	if err := k.walkAt(at).err; err != nil {
		return &Error{
			Code: ChainUntrusted, Message: "the delegation of " + quote(k.issuer) + " doesn't lead to one of this entry's roots", Err: err,
			Hint: `if the provider has a new root, get it from them by a channel that you trust, and add it to "roots"`,
		}
	}
	return nil
}

// walkAt holds the lock while it walks, so that concurrent verdicts share one.
func (k *signingKey) walkAt(at time.Time) *walk {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w := k.walk; w != nil && !at.Before(w.from) && at.Before(w.until) {
		return w
	}
	w := &walk{until: at.AddDate(100, 0, 0)}
	for _, cert := range slices.Concat(k.rule.roots.certs, k.chain().links) {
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
			w.crls = append(w.crls, findCRLs(issuer, k.rule.crls))
		}
	}
	k.walk = w
	return w
}

// path returns the links and then their root.
func (k *signingKey) path(at time.Time) ([]*x509.Certificate, error) {
	c := k.chain()
	switch {
	case c.flaw != nil:
		return nil, c.flaw
	case k.rule.roots.pool == nil: // crypto/x509 would use the system's
		return nil, errors.New("the entry has no roots")
	}
	intermediates := x509.NewCertPool()
	for _, link := range c.links[1:] {
		intermediates.AddCert(link)
	}
	paths, err := c.links[0].Verify(x509.VerifyOptions{
		Roots: k.rule.roots.pool, Intermediates: intermediates, CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if slices.EqualFunc(path[:len(path)-1], c.links, (*x509.Certificate).Equal) {
			return path, nil
		}
	}
	return nil, errors.New("its links are out of order, or one is no part of the path")
}

// namesIssuer is step 10. It needs a leaf, which step 9 ensures.
func (k *signingKey) namesIssuer() *Error {
	names := k.chain().links[0].DNSNames
	if strings.Contains(k.issuer, "*") || !slices.ContainsFunc(names, k.isIssuer) {
		return &Error{
			Code: SignerMismatch, Message: "the leaf certificate is not the declared issuer's", Expected: "the DNS name " + quote(k.issuer), Found: quote(strings.Join(names, ", ")),
			Hint: "the provider must declare the name that its certificate holds",
		}
	}
	return nil
}

// isIssuer compares DNS names. Equal lengths keep EqualFold from matching an
// ASCII letter with a look-alike, such as the Kelvin sign.
func (k *signingKey) isIssuer(name string) bool {
	return name != "" && len(name) == len(k.issuer) && strings.EqualFold(name, k.issuer)
}
