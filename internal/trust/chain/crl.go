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
