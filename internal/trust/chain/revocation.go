package chain

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/a2agate/a2agate/internal/trust/check"
)

// issuerCRLs is what an entry's CRLs hold for the certificates of one issuer.
type issuerCRLs struct {
	signed []*CRL // by its key: any of them can revoke
	own    []*CRL // those of signed that can clear
	flaw   error  // a CRL in its name that it didn't sign, or may not
}

// findCRLs goes by the signature. A name has many spellings, and a renewal may
// change the key id.
func findCRLs(issuer *x509.Certificate, crls []*CRL) (found issuerCRLs) {
	for _, crl := range crls {
		named := sameName(crl.RawIssuer, issuer.RawSubject)
		namesake := len(crl.AuthorityKeyId) > 0 && len(issuer.SubjectKeyId) > 0 &&
			!bytes.Equal(crl.AuthorityKeyId, issuer.SubjectKeyId)
		switch {
		case issuer.CheckSignature(crl.SignatureAlgorithm, crl.RawTBSRevocationList, crl.Signature) == nil:
			found.signed = append(found.signed, crl)
			if named {
				found.own = append(found.own, crl)
			}
		case named && !namesake:
			name := check.Quote(issuer.Subject.String())
			found.flaw = fmt.Errorf("the CRL in the name of %s doesn't have its signature", name)
		}
	}
	// One key may serve two authorities, and the other's CRL is no substitute for this one's.
	if len(found.own) == 0 {
		found.own = found.signed
	}
	if len(found.signed) > 0 && issuer.KeyUsage != 0 && issuer.KeyUsage&x509.KeyUsageCRLSign == 0 {
		found.flaw = fmt.Errorf("%s signed a CRL, but lacks the cRLSign key usage", check.Quote(issuer.Subject.String()))
	}
	return found
}

// NotRevoked is the half of step 11 that refuses. It needs step 9 to have passed
// at the same instant.
func (k *Key) NotRevoked(at time.Time) *check.Failure {
	revoked := func(message string) *check.Failure {
		return check.KeyRevoked.Because(message).Fix("the provider must seal with a new key")
	}
	c, w := k.Chain(), k.walkAt(at)
	for i, link := range c.Links {
		if k.anchors.Revoked[c.Fingerprints[i]] {
			return revoked(linkName(i, link) + ` of the delegation is under "revoked"`)
		}
		for _, crl := range w.crls[i].signed {
			if crl.serials[link.SerialNumber.Text(16)] {
				return revoked(linkName(i, link) + " of the delegation is on its issuer's CRL")
			}
		}
	}
	// A root is no link, but an operator who denies one means all that it certified.
	if len(k.anchors.Revoked) > 0 && k.anchors.Revoked[Fingerprint(w.root)] {
		return revoked(`the delegation's root is under "revoked"`)
	}
	return nil
}

// IsCleared is the other half: where the entry has CRLs of a link's issuer, one
// of them must be fit to show that the link is not revoked. A failure is the
// fault of the policy's files, and says nothing of the agent.
func (k *Key) IsCleared(at, now time.Time) *check.Failure {
	w := k.walkAt(at)
	for i, link := range k.Chain().Links {
		if why, hint := w.crls[i].whyNotCleared(link, now); why != "" {
			message := linkName(i, link) + " of the delegation may be revoked: " + why
			return check.CRLUnusable.Because(message).Fix(hint)
		}
	}
	return nil
}

// whyNotCleared returns nothing for a link that is cleared, or needs no CRL.
func (c issuerCRLs) whyNotCleared(link *x509.Certificate, now time.Time) (why, hint string) {
	const refresh = `get a current CRL from its issuer, and replace the one under "crls"`
	if c.flaw != nil {
		return c.flaw.Error(), refresh
	}
	var lapsed []time.Time
	var late bool
	for _, crl := range c.own {
		switch {
		case !crl.scope.covers(link):
		case crl.mayHaveDropped(link):
			late = true
		case !crl.NextUpdate.IsZero() && now.After(crl.NextUpdate):
			lapsed = append(lapsed, crl.NextUpdate)
		default:
			return "", ""
		}
	}
	switch {
	case late:
		return "its issuer's CRL was issued after it expired, and may have dropped it",
			fmt.Sprintf(`add to "crls" the last CRL that was issued up to %s, and keep it`, check.Stamp(link.NotAfter))
	case len(lapsed) > 0:
		return "its issuer's CRL ran out at " + check.Stamp(slices.MaxFunc(lapsed, time.Time.Compare)), refresh
	case len(c.own) > 0:
		return "none of its issuer's CRLs covers it", `add the CRL that the certificate names to "crls"`
	}
	return "", ""
}

// mayHaveDropped reports whether link had expired when the CRL was issued. An
// authority needn't list it then (RFC 5280, 3.3), unless the CRL says that it does.
func (l *CRL) mayHaveDropped(link *x509.Certificate) bool {
	kept := !l.keepsExpiredSince.IsZero() && !link.NotAfter.Before(l.keepsExpiredSince)
	return l.ThisUpdate.After(link.NotAfter) && !kept
}
