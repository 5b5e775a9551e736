package admission

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/check"
)

func (a *Admission) readServed() error {
	if most := a.Limits.CardBytes; int64(len(a.Served)) > most {
		return &limit.Error{Option: "Limits.CardBytes", Max: most}
	}
	return a.read(check.UTF8(a.Served))
}

// readSigned replaces the served card by the payload that a signature covers.
func (a *Admission) readSigned() (err error) {
	if a.Signer, err = a.findSigner(); err != nil {
		return err
	}
	if err := a.read(a.Signer.payload.Bytes); err != nil {
		return check.Unreadable(check.CardMalformed, "the signed card", err, malformedHint)
	}
	if served := a.Signer.payload.Security; served != nil {
		agentcard.RestoreSecurity(a.document, served, !a.Route.Relayed())
		a.Card = agentcard.Read(a.document)
	}
	return nil
}

func (a *Admission) read(card []byte) error {
	limits := a.Limits
	if !bytes.HasPrefix(bytes.TrimSpace(card), []byte("{")) {
		return fmt.Errorf("expected a JSON object, found %.40q", card)
	}
	value, err := check.ParseJSON(card, limits.JSONDepth)
	if err != nil {
		return err
	}
	a.document, _ = value.(map[string]any)
	if listed, _ := a.document["signatures"].([]any); len(listed) > limits.CardSignatures {
		return &limit.Error{Option: "Limits.CardSignatures", Max: int64(limits.CardSignatures)}
	}
	a.Card = agentcard.Read(a.document)
	if a.Declared, err = agentcard.Declaration(a.document); err != nil || a.Route.Rule.Level == check.Transport {
		return err
	}
	for _, key := range a.Declared.Keys {
		// One of the entry's roots may follow the links, and is not one of them.
		if past := key.DelegationCert[min(limits.ChainLinks, len(key.DelegationCert)):]; len(past) > 1 ||
			len(past) == 1 && !slices.Contains(pki.X5C(a.Route.Rule.Roots.Certs...), past[0]) {
			return &limit.Error{Option: "Limits.ChainLinks", Max: int64(limits.ChainLinks)}
		}
	}
	if a.Declared.Flaw != nil {
		return a.Declared.Flaw
	}
	if a.IssuedAt, err = check.ParseTime("issuedAt", a.Declared.IssuedAt); err != nil {
		return err
	}
	a.Expires, err = check.ParseTime("expires", a.Declared.Expires)
	return err
}

// Signed reports whether the card that was read lists a signature.
func (a *Admission) Signed() bool {
	listed, _ := a.document["signatures"].([]any)
	return len(listed) > 0
}

// ReadExtended reads an extended card, in place of the steps: it needn't be
// signed, but above the transport level a signature that it has must verify.
// Its errors are those of [Admission.Admit].
func (a *Admission) ReadExtended() error {
	if a.document == nil {
		if err := a.readServed(); err != nil {
			return check.Unreadable(check.CardMalformed, "the extended card", err, "the agent must answer with an A2A Agent Card")
		}
	}
	if a.Route.Rule.Level == check.Transport || !a.Signed() {
		return nil
	}
	return a.readSigned()
}
