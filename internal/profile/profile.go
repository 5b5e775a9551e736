// Package profile is the wire format of the signing extension, which the signer
// writes and the gate reads. It checks nothing, and imports only jsonval and
// digest.
package profile

import (
	"strings"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
)

// Names that the profile fixes.
const (
	ExtensionURI = "urn:a2agate:signing:v1"
	SealKey      = ExtensionURI + ":seal"
	SealType     = "a2agate-seal+jws"
	QuestionKey  = ExtensionURI + ":question"
	QuestionType = "a2agate-question+jws"
	// SealedQuestions is the value of Params.Questions that promises a seal on each.
	SealedQuestions = "sealed"
	VerdictKey      = digest.Reserved + "verdict"

	CardPath    = "/.well-known/agent-card.json"
	OldCardPath = "/.well-known/agent.json"
	JWKSPath    = "/.well-known/jwks.json"
)

// Params are the extension's parameters in a card.
type Params struct {
	AgentURL       string `json:"agentUrl,omitempty"`
	SecurityDigest string `json:"securityDigest,omitempty"`
	IssuedAt       string `json:"issuedAt,omitempty"`
	Expires        string `json:"expires,omitempty"`
	Questions      string `json:"questions,omitempty"`
	Keys           []Key  `json:"keys,omitempty"`
}

// Key declares a key that seals results.
type Key struct {
	KeyID          string   `json:"keyId"`
	Issuer         string   `json:"issuer"`
	DelegationCert []string `json:"delegationCert"`
}

// Seal is a seal's payload.
type Seal struct {
	Issuer    string           `json:"iss"`
	Agent     string           `json:"agent"`
	Tenant    string           `json:"tenant,omitempty"`
	CreatedAt string           `json:"createdAt"`
	TaskID    string           `json:"taskId,omitempty"`
	ContextID string           `json:"contextId,omitempty"`
	State     string           `json:"state,omitempty"` // of a question
	Requests  []string         `json:"requests,omitempty"`
	Artifacts []SealedArtifact `json:"artifacts,omitempty"`
	Message   string           `json:"message,omitempty"`
}

// SealedArtifact is one artifact in a seal.
type SealedArtifact struct {
	ID     string `json:"id"`
	Digest string `json:"digest"`
}

// SecurityDigest covers the members of a served card whose removal some SDKs'
// signatures don't notice.
func SecurityDigest(card map[string]any) (string, error) {
	covered := map[string]any{}
	for _, name := range []string{"securitySchemes", "securityRequirements", "skills"} {
		if v, ok := card[name]; ok {
			covered[name] = v
		}
	}
	b, err := jsonval.Canonical(covered)
	if err != nil {
		return "", err
	}
	return digest.Bytes(b), nil
}

// AgentURL returns the URL of the agent whose card is at cardURL. It keeps the
// query, which may name a tenant.
func AgentURL(cardURL string) string {
	base, query, hasQuery := strings.Cut(cardURL, "?")
	for _, suffix := range []string{CardPath, OldCardPath, "/"} {
		if trimmed, ok := strings.CutSuffix(base, suffix); ok {
			base = trimmed
			break
		}
	}
	if hasQuery {
		return base + "?" + query
	}
	return base
}

// CardURLs lists where the card of the agent at a URL may be, in the order to try.
func CardURLs(url string) []string {
	base, _, _ := strings.Cut(url, "?")
	if strings.HasSuffix(base, ".json") {
		return []string{url}
	}
	query := url[len(base):]
	base = strings.TrimSuffix(base, "/")
	return []string{base + CardPath + query, base + OldCardPath + query, url}
}
