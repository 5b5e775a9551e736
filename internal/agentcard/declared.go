package agentcard

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/a2agate/a2agate/internal/profile"
)

// Declared is what a card says under the signing profile.
type Declared struct {
	profile.Params
	// Flaw is the first member of the wrong type. It matters only to a client
	// that checks signatures.
	Flaw error
}

// Declaration reads the signing extension or, without one, the card's own
// members. It refuses a card that could be read in two ways.
func Declaration(card map[string]any) (Declared, error) {
	var d Declared
	capabilities := asObject(card["capabilities"])
	params, keys := object(card), asList(asObject(capabilities["artifacts"])["signing"])
	found := false
	for _, member := range asList(capabilities["extensions"]) {
		extension := asObject(member)
		if extension["uri"] != profile.ExtensionURI {
			continue
		}
		if found {
			return d, errors.New("it lists the extension " + profile.ExtensionURI + " twice")
		}
		found, params = true, typed[map[string]any](&d, extension["params"], "params", "an object")
		keys = typed[[]any](&d, params["keys"], "keys", "a list")
	}
	text := func(o object, name string) string { return typed[string](&d, o[name], name, "a string") }
	d.AgentURL, d.SecurityDigest = text(params, "agentUrl"), text(params, "securityDigest")
	d.IssuedAt, d.Expires = text(params, "issuedAt"), text(params, "expires")
	d.Questions, _ = params["questions"].(string) // any other value promises nothing
	ids := map[string]bool{}
	for _, member := range keys {
		declared := typed[map[string]any](&d, member, "a key", "an object")
		key := profile.Key{KeyID: text(declared, "keyId"), Issuer: text(declared, "issuer")}
		for _, link := range typed[[]any](&d, declared["delegationCert"], "delegationCert", "a list") {
			key.DelegationCert = append(key.DelegationCert, typed[string](&d, link, "a link of delegationCert", "a string"))
		}
		switch {
		case key.KeyID == "":
			d.Flaw = cmp.Or(d.Flaw, errors.New("a key has no keyId"))
		case ids[key.KeyID]:
			return d, fmt.Errorf("it declares the keyId %.80q twice", key.KeyID)
		default:
			d.Keys, ids[key.KeyID] = append(d.Keys, key), true
		}
	}
	return d, nil
}

func typed[T any](d *Declared, v any, name, expected string) T {
	value, ok := v.(T)
	if !ok && v != nil && d.Flaw == nil {
		d.Flaw = fmt.Errorf("%s is not %s", name, expected)
	}
	return value
}
