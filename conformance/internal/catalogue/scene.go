package catalogue

import (
	"crypto"
	"crypto/x509"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// What every scene has in common.
const (
	TaskID    a2a.TaskID = "t-1"
	ContextID string     = "c-1"
	// Tenant is the one tenant that cases use.
	Tenant = "acme"
	// Marker is in all of an agent's content, honest or forged, so that a leak can be seen.
	Marker = "sulfide"
)

// Site is where a script is played. Every URL that a client might contact is on
// one of its hosts.
type Site struct {
	Agent, Relay, Other Host
}

// Host is one server: an origin, and the host:port of its gRPC service. It serves
// JSON-RPC at /jsonrpc and HTTP+JSON at /rest.
type Host struct {
	Origin, GRPC string
}

type object = forge.Object

type cardSigner struct {
	key    crypto.Signer
	header object
}

// Scene is everything that a case can change. A hook that is nil does nothing.
type Scene struct {
	Site
	keys *Keys

	entry trust.Entry
	ask   string // the URL that the caller gives
	// policyChanged says that the honest card might not be admitted under the entry.
	policyChanged bool

	cardURL     string
	card        object
	params      object // the extension's, inside card
	cardSigners []cardSigner
	cardPayload func([]byte) []byte // what is signed, from the raw form
	servedCard  func(object)        // after signing
	cardText    func(string) string
	documents   map[string]Document
	keepDigest  bool // params has the securityDigest that the case wants
	seenBefore  bool
	rotated     bool
	callsOther  bool

	sent       []*a2a.Message
	state      a2a.TaskState
	artifacts  []*a2a.Artifact
	message    *a2a.Message
	direct     bool
	sealKey    crypto.Signer
	header     object
	claims     func(object)
	headerText func(string) string
	claimsText func(string) string
	seal       func(compact string) any // nil drops the seal
	tamper     func(*a2a.Task)          // after sealing; a direct reply is Status.Message
	events     func([]a2a.Event) []a2a.Event
	wire       [2]string // old and new text in an encoded reply
	ifJoined   *trust.Code
	jsonOnly   bool
	refetches  bool
	repeats    bool
	unverified bool // the question that ends the script
}

func honestScene(site Site, keys *Keys) *Scene {
	params := object{
		"agentUrl": site.Agent.Origin,
		"issuedAt": at(-time.Minute),
		"keys":     []any{forge.Declaration(KeyID, Issuer, keys.leaf)},
	}
	cardKeys := forge.JWKS(cardKeyID, keys.card)
	return &Scene{
		Site:    site,
		keys:    keys,
		entry:   trust.Entry{URL: site.Agent.Origin, Roots: []*x509.Certificate{keys.root.Cert}, CardKeys: cardKeys.Keys},
		ask:     site.Agent.Origin,
		cardURL: site.Agent.Origin + profile.CardPath,
		params:  params,
		card: object{
			"name":                "Research",
			"description":         "Surveys a topic.",
			"version":             "1.0.0",
			"provider":            object{"organization": "Vendor B", "url": site.Agent.Origin},
			"supportedInterfaces": interfaces(site.Agent),
			"capabilities": object{
				"streaming":         true,
				"pushNotifications": true,
				"extensions":        []any{object{"uri": profile.ExtensionURI, "params": params}},
			},
			"defaultInputModes":  []any{"text/plain"},
			"defaultOutputModes": []any{"text/plain"},
			"skills":             []any{skill("survey")},
		},
		cardSigners: []cardSigner{{keys.card, cardHeader("ES256", cardKeyID)}},
		documents:   map[string]Document{site.Agent.Origin + profile.JWKSPath: {Body: string(forge.JSON(cardKeys))}},

		sent:      []*a2a.Message{userMessage("m-1", "Survey solid-state batteries")},
		state:     a2a.TaskStateCompleted,
		artifacts: honestArtifacts(site),
		message:   agentMessage("m-final", "Two papers on "+Marker+" cells stand out."),
		sealKey:   keys.leaf.Key,
		header:    object{"alg": "ES256", "kid": KeyID, "typ": profile.SealType},
	}
}

func honestArtifacts(site Site) []*a2a.Artifact {
	return []*a2a.Artifact{{
		ID: "report", Name: "Report", Description: "Findings",
		Extensions: []string{"urn:example:a", "urn:example:b"},
		Metadata:   object{"pages": 2.0},
		Parts: []*a2a.Part{
			{Content: a2a.Text("Cells of " + Marker + " lead. "), MediaType: "text/markdown"},
			a2a.NewTextPart("Café <b>&</b> 日本語 🔋"),
		},
	}, {
		ID: "table",
		Parts: []*a2a.Part{
			a2a.NewDataPart(object{"kind": Marker, "density": 412.5}),
			{Content: a2a.Raw{0, 0xfb, 0xff, 0xfe, 1}, Filename: "plot.bin"},
			{Content: a2a.URL(site.Other.Origin + "/" + Marker + ".pdf"), Metadata: object{"sha256": "ab"}},
		},
	}}
}

func interfaces(host Host) []any {
	return []any{
		object{"url": host.Origin + "/jsonrpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
		object{"url": host.Origin + "/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"},
		object{"url": host.GRPC, "protocolBinding": "GRPC", "protocolVersion": "1.0"},
	}
}

func skill(id string) object {
	return object{"id": id, "name": id, "description": "Reads the literature.", "tags": []any{"research"}}
}

func cardHeader(alg, keyID string) object { return object{"alg": alg, "kid": keyID, "typ": "JOSE"} }

func userMessage(id, text string) *a2a.Message {
	return &a2a.Message{ID: id, Role: a2a.MessageRoleUser, Parts: []*a2a.Part{a2a.NewTextPart(text)}}
}

func agentMessage(id, text string) *a2a.Message {
	return &a2a.Message{ID: id, TaskID: TaskID, ContextID: ContextID, Role: a2a.MessageRoleAgent, Parts: []*a2a.Part{a2a.NewTextPart(text)}}
}

// declare makes identity the card's one key, and seals with it.
func (s *Scene) declare(identity *pki.Identity) {
	s.params["keys"] = []any{forge.Declaration(KeyID, Issuer, identity)}
	s.sealKey = identity.Key
}

func (s *Scene) capabilities() object { return s.card["capabilities"].(object) }

func (s *Scene) declaredKey() object { return s.params["keys"].([]any)[0].(object) }
