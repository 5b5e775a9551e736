package main

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/a2agate/a2agate/trust"
)

// The kinds of thing that expire.
const (
	kindCertificate = "certificate"
	kindCRL         = "crl"
	kindCard        = "card"
	kindTLS         = "tls"
)

// expiry is a time at which calls to an agent begin to fail, unless something is renewed.
type expiry struct {
	Kind    string    `json:"kind"`
	Subject string    `json:"subject,omitempty"`
	At      time.Time `json:"at"`
	since   time.Time
}

const (
	day           = 24 * time.Hour
	defaultNotice = 14 * day
)

// due reports whether it is time to warn. By default that is in the last quarter of a life, by when whatever is
// renewed on a schedule has been. What a person may have to replace gets at least a day, for a daily check.
func (e expiry) due(now time.Time, asked time.Duration) bool {
	notice := min(e.At.Sub(e.since)/4, defaultNotice)
	switch {
	case asked > 0 && e.Kind == kindCard: // which is always about to expire
		notice = min(e.At.Sub(e.since)/4, asked)
	case asked > 0:
		notice = asked
	case e.Kind == kindCertificate || e.Kind == kindCRL:
		notice = max(notice, day)
	}
	return e.At.Sub(now) < notice
}

func (e expiry) what() string {
	switch e.Kind {
	case kindCard:
		return "the card"
	case kindCRL:
		return fmt.Sprintf("the CRL of %.200q", e.Subject)
	case kindTLS:
		return fmt.Sprintf("the TLS certificate %.200q", e.Subject)
	}
	return fmt.Sprintf("the certificate %.200q", e.Subject)
}

func (e expiry) when(now time.Time) string {
	if e.At.Before(now) {
		return fmt.Sprintf("%s, %s ago", stamp(e.At), roughly(now.Sub(e.At)))
	}
	return fmt.Sprintf("%s, in %s", stamp(e.At), roughly(e.At.Sub(now)))
}

func (e expiry) warning(now time.Time) warning {
	w := warning{Code: "EXPIRES_SOON", Message: e.what() + " expires at " + e.when(now), Fix: "ask the provider to renew it"}
	if e.At.Before(now) {
		w.Code, w.Message = "EXPIRED", e.what()+" expired at "+e.when(now)
	}
	if e.Kind == kindCRL {
		w.Fix = `get a current CRL from its issuer, and replace the one under "crls"`
	}
	return w
}

// roughly rounds down, so that it never promises more time than there is.
func roughly(d time.Duration) string {
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dm", d/time.Minute)
}

// expiriesOf lists those that bear on a diagnosis made under an entry, soonest first.
func expiriesOf(entry trust.Entry, d *trust.Diagnosis) []expiry {
	found := []expiry{}
	if len(d.TLSChain) > 0 {
		found = append(found, certificateExpiry(kindTLS, firstToExpire(d.TLSChain)))
	}
	card := d.Unverified
	if card != nil && d.Assurance != trust.VerifyTransport {
		found = append(found, cardExpiry(card, entry.MaxCardAge)...)
	}
	if d.Assurance == trust.VerifyArtifacts {
		path := lastingPath(card)
		for _, cert := range path {
			found = append(found, certificateExpiry(kindCertificate, cert))
		}
		found = append(found, crlExpiries(entry.CRLs, path)...)
	}
	slices.SortStableFunc(found, func(a, b expiry) int { return a.At.Compare(b.At) })
	return found
}

func certificateExpiry(kind string, cert *x509.Certificate) expiry {
	return expiry{kind, cert.Subject.String(), cert.NotAfter.UTC(), cert.NotBefore}
}

func firstToExpire(certs []*x509.Certificate) *x509.Certificate {
	return slices.MinFunc(certs, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
}

// cardExpiry is empty for a card with no dates.
func cardExpiry(card *trust.Declaration, maxAge time.Duration) []expiry {
	end := card.Expires
	if tooOld := card.IssuedAt.Add(maxAge); !card.IssuedAt.IsZero() && (end.IsZero() || tooOld.Before(end)) {
		end = tooOld
	}
	if end.IsZero() {
		return nil
	}
	return []expiry{{Kind: kindCard, At: end.UTC(), since: card.IssuedAt}}
}

// lastingPath returns the certificates, root included, of the declared key that can seal for longest.
// A key that has a successor may expire in peace.
func lastingPath(card *trust.Declaration) (best []*x509.Certificate) {
	if card == nil {
		return nil
	}
	bestIsSound := false
	for _, key := range card.Keys {
		path := key.Chain
		if key.Root != nil {
			if i := slices.IndexFunc(path, key.Root.Equal); i >= 0 {
				path = path[:i]
			}
			path = append(slices.Clip(path), key.Root)
		}
		sound := isSound(key)
		if len(path) > 0 && (best == nil || sound && !bestIsSound ||
			sound == bestIsSound && firstToExpire(path).NotAfter.After(firstToExpire(best).NotAfter)) {
			best, bestIsSound = path, sound
		}
	}
	return best
}

// isSound reports whether a key passed all of its checks.
func isSound(key trust.DeclaredKey) bool {
	return !slices.ContainsFunc(key.Checks, func(c trust.Check) bool { return c.Skipped || c.Err != nil })
}

// crlExpiries takes the latest CRL of each series, since older ones are kept for receipts.
// Given a path, it leaves out the CRLs of other authorities.
func crlExpiries(crls []*x509.RevocationList, path []*x509.Certificate) (found []expiry) {
	const issuingDistributionPoint = "2.5.29.28"
	places := map[[3]string]int{}
	for _, crl := range crls {
		issued := func(cert *x509.Certificate) bool {
			if len(cert.AuthorityKeyId) > 0 && len(crl.AuthorityKeyId) > 0 {
				return bytes.Equal(cert.AuthorityKeyId, crl.AuthorityKeyId)
			}
			return cert.Issuer.String() == crl.Issuer.String()
		}
		if crl.NextUpdate.IsZero() || path != nil && !slices.ContainsFunc(path, issued) {
			continue
		}
		e := expiry{kindCRL, crl.Issuer.String(), crl.NextUpdate.UTC(), crl.ThisUpdate}
		series := [3]string{e.Subject, string(crl.AuthorityKeyId)}
		for _, extension := range crl.Extensions {
			if extension.Id.String() == issuingDistributionPoint {
				series[2] = string(extension.Value)
			}
		}
		if i, known := places[series]; !known {
			places[series], found = len(found), append(found, e)
		} else if e.At.After(found[i].At) {
			found[i] = e
		}
	}
	return found
}
