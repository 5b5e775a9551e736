package main

import (
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

// custody is the way from an agent's origin to a root, as its card tells it.
type custody struct {
	Origin   string           `json:"origin"`
	Provider string           `json:"provider,omitempty"`
	CardKey  *custodyCardKey  `json:"cardKey,omitempty"` // nil unless the card verified under it
	Keys     []custodySealKey `json:"signingKeys"`
}

type custodyCardKey struct {
	KeyID      string `json:"keyId"`
	Thumbprint string `json:"thumbprint"`     // RFC 7638, with SHA-256
	From       string `json:"from,omitempty"` // empty for a pinned key
}

type custodySealKey struct {
	KeyID  string               `json:"keyId"`
	Issuer string               `json:"issuer"`
	Chain  []custodyCertificate `json:"chain"`
	Root   *custodyCertificate  `json:"root,omitempty"` // nil unless the chain leads to a trusted one
}

type custodyCertificate struct {
	Subject  string    `json:"subject"`
	IssuedBy string    `json:"issuedBy"`
	NotAfter time.Time `json:"notAfter"`
	SHA256   string    `json:"sha256"`
}

func custodyOf(d *trust.Diagnosis) *custody {
	card := d.Unverified
	if card == nil {
		return nil
	}
	c := &custody{Origin: d.Peer, Provider: d.Provider, Keys: []custodySealKey{}}
	if key := card.CardKey; key != nil {
		c.CardKey = &custodyCardKey{key.KeyID, thumbprint(*key), origin.WithoutQuery(card.CardKeysURL)}
	}
	for _, declared := range card.Keys {
		key := custodySealKey{KeyID: declared.KeyID, Issuer: declared.Issuer, Chain: []custodyCertificate{}}
		for _, link := range declared.Chain {
			if link.Equal(declared.Root) {
				break
			}
			key.Chain = append(key.Chain, *describeCertificate(link))
		}
		if declared.Root != nil {
			key.Root = describeCertificate(declared.Root)
		}
		c.Keys = append(c.Keys, key)
	}
	return c
}

func thumbprint(key jose.JSONWebKey) string {
	sum, _ := key.Thumbprint(crypto.SHA256) // each key that can verify a card has one
	return base64.RawURLEncoding.EncodeToString(sum)
}

func describeCertificate(cert *x509.Certificate) *custodyCertificate {
	return &custodyCertificate{cert.Subject.String(), cert.Issuer.String(), cert.NotAfter, trust.Fingerprint(cert)}
}

func (c *custody) draw() string {
	var b strings.Builder
	step := func(depth int, format string, args ...any) {
		fmt.Fprintf(&b, "%s→ %s\n", strings.Repeat("  ", depth), fmt.Sprintf(format, args...))
	}
	detail := func(depth int, text string) { fmt.Fprintf(&b, "%s  %s\n", strings.Repeat("  ", depth), oneLine(text)) }
	certificate := func(depth int, role string, cert custodyCertificate) {
		step(depth, "%s %.200q, valid until %s", role, cert.Subject, cert.NotAfter.UTC().Format(time.DateOnly))
		detail(depth, "sha256 "+cert.SHA256)
	}
	fmt.Fprintf(&b, "origin %s\n", c.Origin)
	if key := c.CardKey; key == nil {
		step(0, "no card key: no signature has verified")
	} else {
		step(0, "card key %.80q, %s", key.KeyID, oneLine(cmp.Or(key.From, "pinned")))
		detail(0, "thumbprint "+key.Thumbprint)
	}
	if len(c.Keys) == 0 {
		step(1, "no signing key")
	}
	for _, key := range c.Keys {
		step(1, "signing key %.80q of %.200q", key.KeyID, key.Issuer)
		for i, link := range key.Chain {
			certificate(2+i, "certificate", link)
		}
		switch depth := 2 + len(key.Chain); {
		case key.Root != nil:
			certificate(depth, "trusted root", *key.Root)
		case len(key.Chain) > 0:
			step(depth, "no trusted root: the last certificate names %.200q as its issuer", key.Chain[len(key.Chain)-1].IssuedBy)
		default:
			step(depth, "no certificate")
		}
	}
	return b.String()
}
