package chain

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2agate/a2agate/internal/trust/check"
)

// CRL is a revocation list with its serial numbers indexed.
type CRL struct {
	*x509.RevocationList
	Sum               [sha256.Size]byte
	scope             crlScope
	keepsExpiredSince time.Time
	serials           map[string]bool
}

// NewCRL refuses a list that can't show a certificate to be unrevoked.
func NewCRL(list *x509.RevocationList) (*CRL, error) {
	scope, err := readCRLScope(list)
	if err != nil {
		return nil, err
	}
	crl := &CRL{RevocationList: list, Sum: sha256.Sum256(list.Raw), scope: scope, keepsExpiredSince: expiredCertsOnCRL(list)}
	crl.serials = make(map[string]bool, len(list.RevokedCertificateEntries))
	for _, entry := range list.RevokedCertificateEntries {
		crl.serials[entry.SerialNumber.Text(16)] = true
	}
	return crl, nil
}

// crlScope is a CRL's issuing distribution point (RFC 5280, 5.2.5), which
// crypto/x509 doesn't read. The zero value covers all that the issuer certified.
type crlScope struct {
	Point struct {
		Names    []asn1.RawValue `asn1:"optional,tag:0"`
		Relative asn1.RawValue   `asn1:"optional,tag:1"`
	} `asn1:"optional,tag:0"`
	OnlyLeaves      bool           `asn1:"optional,tag:1"`
	OnlyAuthorities bool           `asn1:"optional,tag:2"`
	OnlyReasons     asn1.BitString `asn1:"optional,tag:3"`
	Indirect        bool           `asn1:"optional,tag:4"`
	OnlyAttributes  bool           `asn1:"optional,tag:5"`
}

// readCRLScope refuses a CRL whose silence about a certificate would prove
// nothing, as with any critical extension that is not understood (5.2 and 5.3).
func readCRLScope(crl *x509.RevocationList) (scope crlScope, _ error) {
	const deltaIndicator, issuingDistributionPoint = "2.5.29.27", "2.5.29.28"
	for _, extension := range crl.Extensions {
		switch id := extension.Id.String(); {
		case id == deltaIndicator:
			return scope, errors.New("it is a delta CRL")
		case id == issuingDistributionPoint:
			if rest, err := asn1.Unmarshal(extension.Value, &scope); err != nil || len(rest) > 0 {
				return scope, errors.New("its issuing distribution point is malformed")
			}
		case extension.Critical:
			return scope, fmt.Errorf("it has the unsupported critical extension %.80s", id)
		}
	}
	switch {
	case scope.OnlyReasons.Bytes != nil:
		return scope, errors.New("it lists revocations for only some reasons")
	case scope.Indirect:
		return scope, errors.New("it is an indirect CRL")
	case scope.OnlyAttributes:
		return scope, errors.New("it lists only attribute certificates")
	}
	for _, entry := range crl.RevokedCertificateEntries {
		for _, extension := range entry.Extensions {
			if extension.Critical {
				return scope, fmt.Errorf("an entry has the unsupported critical extension %.80s", extension.Id)
			}
		}
	}
	return scope, nil
}

// covers reports whether the CRL would list link, were it revoked (6.3.3, b). A
// partition is known by a URL that link gives, or by the issuer's own name.
func (s *crlScope) covers(link *x509.Certificate) bool {
	const directoryName, uri = 4, 6
	if s.OnlyLeaves && link.IsCA || s.OnlyAuthorities && !link.IsCA || s.Point.Relative.FullBytes != nil {
		return false
	}
	return len(s.Point.Names) == 0 || slices.ContainsFunc(s.Point.Names, func(name asn1.RawValue) bool {
		return name.Tag == uri && slices.Contains(link.CRLDistributionPoints, string(name.Bytes)) ||
			name.Tag == directoryName && sameName(name.Bytes, link.RawIssuer)
	})
}

// expiredCertsOnCRL reads X.509's extension of that name: the CRL keeps each
// revoked certificate that expired at or after this time. It is zero where the
// CRL makes no such promise that can be read.
func expiredCertsOnCRL(crl *x509.RevocationList) time.Time {
	for _, extension := range crl.Extensions {
		if extension.Id.String() == "2.5.29.60" {
			var since time.Time
			if rest, err := asn1.Unmarshal(extension.Value, &since); err == nil && len(rest) == 0 {
				return since
			}
		}
	}
	return time.Time{}
}

// sameName compares two distinguished names in DER, whatever their string types,
// letter case and spacing (RFC 5280, 7.1).
func sameName(a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	text := nameText(a)
	return text != "" && text == nameText(b)
}

// nameText is empty for a name that can't be read.
func nameText(der []byte) string {
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(der, &name); err != nil {
		return ""
	}
	for _, set := range name {
		for i, attribute := range set {
			if text, ok := attribute.Value.(string); ok {
				set[i].Value = strings.Join(strings.Fields(strings.ToLower(text)), " ")
			}
		}
	}
	return name.String()
}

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
