package trust

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/pki"
)

func (a *admission) readServed() error {
	if most := a.config.Limits.CardBytes; int64(len(a.served)) > most {
		return &limit.Error{Option: "Limits.CardBytes", Max: most}
	}
	return a.read(asUTF8(a.served))
}

// readSigned replaces the served card by the payload that a signature covers.
func (a *admission) readSigned() (err error) {
	if a.signer, err = a.findCardSigner(); err != nil {
		return err
	}
	if err := a.read(a.signer.payload.Bytes); err != nil {
		return unreadable(CardMalformed, "the signed card", err, malformedHint)
	}
	if served := a.signer.payload.Security; served != nil {
		agentcard.RestoreSecurity(a.document, served, !a.route.Relayed())
		a.card = agentcard.Read(a.document)
	}
	return nil
}

func (a *admission) read(card []byte) error {
	limits := a.config.Limits
	if !bytes.HasPrefix(bytes.TrimSpace(card), []byte("{")) {
		return fmt.Errorf("expected a JSON object, found %.40q", card)
	}
	value, err := parseJSON(card, limits.JSONDepth)
	if err != nil {
		return err
	}
	a.document, _ = value.(map[string]any)
	if listed, _ := a.document["signatures"].([]any); len(listed) > limits.CardSignatures {
		return &limit.Error{Option: "Limits.CardSignatures", Max: int64(limits.CardSignatures)}
	}
	a.card = agentcard.Read(a.document)
	if a.declared, err = agentcard.Declaration(a.document); err != nil || a.route.rule.level == VerifyTransport {
		return err
	}
	for _, key := range a.declared.Keys {
		// One of the entry's roots may follow the links, and is not one of them.
		if past := key.DelegationCert[min(limits.ChainLinks, len(key.DelegationCert)):]; len(past) > 1 ||
			len(past) == 1 && !slices.Contains(pki.X5C(a.route.rule.roots.certs...), past[0]) {
			return &limit.Error{Option: "Limits.ChainLinks", Max: int64(limits.ChainLinks)}
		}
	}
	if a.declared.Flaw != nil {
		return a.declared.Flaw
	}
	if a.issuedAt, err = parseTime("issuedAt", a.declared.IssuedAt); err != nil {
		return err
	}
	a.expires, err = parseTime("expires", a.declared.Expires)
	return err
}

func providerURL(card *a2a.AgentCard) string {
	if card.Provider == nil {
		return ""
	}
	return card.Provider.URL
}

// parseTime reads RFC 3339, and gives the zero time for an empty string.
func parseTime(name, written string) (t time.Time, _ error) {
	if written != "" && t.UnmarshalText([]byte(strings.ToUpper(written))) != nil {
		return t, fmt.Errorf("expected %s as an RFC 3339 time with a zone, found %s", name, quote(written))
	}
	return t, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
