package agenttest

import (
	"crypto"
	"encoding/json"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/go-jose/go-jose/v4"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
	"github.com/a2agate/a2agate/trust/sign"
)

// CardJSON returns the card as the agent would serve it now.
func (a *Agent) CardJSON() []byte {
	switch {
	case a.signer == nil && a.legacyOnly():
		return pki.Must(json.Marshal(a2av0.FromV1AgentCard(a.card)))
	case a.signer == nil:
		return pki.Must(json.Marshal(a.card))
	case a.config.misbehavior == "" && !a.legacyOnly() && !a.config.resultsOnly:
		return pki.Must(a.signer.Card())
	}
	return a.editedCard(func(forge.Object) {})
}

// editedCard signs the card again after an edit, and after any misbehaviour's.
func (a *Agent) editedCard(edit func(forge.Object)) []byte {
	var card forge.Object
	if err := json.Unmarshal(pki.Must(a.signer.Card()), &card); err != nil {
		panic(err)
	}
	card["supportedInterfaces"] = a.card.SupportedInterfaces
	if a.config.resultsOnly {
		delete(forge.Params(card), "questions")
		capabilities := card["capabilities"].(forge.Object)
		capabilities["extensions"] = slices.DeleteFunc(capabilities["extensions"].([]any),
			func(extension any) bool { return extension.(forge.Object)["uri"] == profile.OnceURI })
	}
	edit(card)
	lie := lies()[a.config.misbehavior]
	if lie.card != nil {
		lie.card(a, card)
	}
	header := forge.Object{"alg": "ES256", "kid": a.cardKeys()[0].KeyID, "typ": "JOSE"}
	card["signatures"] = []any{forge.CardSignature(a.cardKey, header, forge.CardPayload(card))}
	if lie.served != nil {
		return lie.served(card)
	}
	return forge.JSON(card)
}

func (a *Agent) cardKeys() []jose.JSONWebKey {
	keys := sign.Keys{Card: []crypto.Signer{a.cardKey}}
	return pki.Must(trust.ParseCardKeys(pki.Must(keys.JWKS())))
}

func (a *Agent) legacyOnly() bool { return !slices.Contains(a.config.versions, a2a.Version) }

func (a *Agent) describe() *a2a.AgentCard {
	card := &a2a.AgentCard{
		Name:                "Test agent",
		Description:         "Echoes, streams, asks, holds and replies.",
		Version:             "1.0.0",
		Provider:            &a2a.AgentProvider{Org: "agenttest", URL: a.URL},
		SupportedInterfaces: a.interfaces(a.config.versions...),
		Capabilities: a2a.AgentCapabilities{Streaming: true, PushNotifications: a.config.push,
			ExtendedAgentCard: a.config.extended != nil},
		DefaultInputModes:  []string{"text/plain"},
		DefaultOutputModes: []string{"text/plain"},
		Skills:             []a2a.AgentSkill{{ID: "echo", Name: "Echo", Description: "Returns what it is sent.", Tags: []string{"test"}}},
	}
	for _, change := range a.config.cardChanges {
		change(card)
	}
	return card
}

// signable is the card for the signer, which wants an interface of A2A 1.0.
func (a *Agent) signable() *a2a.AgentCard {
	card := *a.card
	if a.legacyOnly() {
		card.SupportedInterfaces = a.interfaces(a2a.Version)
	}
	return &card
}

func (a *Agent) interfaces(versions ...a2a.ProtocolVersion) []*a2a.AgentInterface {
	var interfaces []*a2a.AgentInterface
	for _, version := range versions {
		base, tenant := a.URL, a.config.tenant
		if version == a2av0.Version {
			base, tenant = a.URL+"/v03", ""
		}
		urls := map[a2a.TransportProtocol]string{
			a2a.TransportProtocolJSONRPC:  base + "/jsonrpc",
			a2a.TransportProtocolHTTPJSON: base + "/rest",
			a2a.TransportProtocolGRPC:     a.GRPCAddr,
		}
		for _, binding := range a.config.bindings {
			interfaces = append(interfaces,
				&a2a.AgentInterface{URL: urls[binding], ProtocolBinding: binding, ProtocolVersion: version, Tenant: tenant})
		}
	}
	return interfaces
}
