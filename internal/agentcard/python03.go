package agentcard

import (
	"bytes"
	"encoding/json"
)

// python03Form is what canonicalize_agent_card gives in a2a-python v0.3.26. It
// reads the text again, since that SDK signs 2 and 2.0 differently.
func python03Form(text []byte) []Payload {
	var card map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&card) != nil || card["url"] == nil {
		return nil
	}
	signed, ok := python03Shape(unless)(card)
	if !ok {
		return nil
	}
	whole, _ := python03Shape(func(string) shape { return is[string] })(card)
	return []Payload{{Python03, python{integers: true}.append(nil, clean(signed)), asObject(whole)}}
}

// unless is a string that is left out at its default value.
func unless(usual string) shape {
	return func(v any) (any, bool) {
		if v == usual {
			return nil, true
		}
		return is[string](v)
	}
}

// python03Shape is that SDK's AgentCard model. It reads a member that has a
// default with withDefault.
func python03Shape(withDefault func(usual string) shape) shape {
	text, flag := is[string], is[bool]
	texts := listOf(text)
	with := func(m members, names ...string) shape {
		for _, name := range names {
			m[name] = text
		}
		return message(m)
	}
	flow := func(urls ...string) shape { return with(members{"scopes": mapOf(text), "refreshUrl": text}, urls...) }
	kinds := members{}
	for kind, m := range map[string]members{
		"apiKey":        {"in": text, "name": text},
		"http":          {"scheme": text, "bearerFormat": text},
		"openIdConnect": {"openIdConnectUrl": text},
		"mutualTLS":     {},
		"oauth2": {"oauth2MetadataUrl": text, "flows": message(members{
			"authorizationCode": flow("authorizationUrl", "tokenUrl"),
			"clientCredentials": flow("tokenUrl"),
			"password":          flow("tokenUrl"),
			"implicit":          flow("authorizationUrl"),
		})},
	} {
		m["type"] = withDefault(kind)
		kinds[kind] = with(m, "description")
	}
	scheme := func(v any) (any, bool) {
		if read := kinds[asText(asObject(v)["type"])]; read != nil {
			return read(v)
		}
		return nil, false
	}
	security := listOf(mapOf(texts))
	return with(members{
		"protocolVersion":      withDefault("0.3.0"),
		"preferredTransport":   withDefault("JSONRPC"),
		"additionalInterfaces": listOf(with(members{}, "url", "transport")),
		"defaultInputModes":    texts,
		"defaultOutputModes":   texts,
		"provider":             with(members{}, "url", "organization"),
		"capabilities": message(members{
			"streaming": flag, "pushNotifications": flag, "stateTransitionHistory": flag,
			"extensions": listOf(with(members{"required": flag, "params": is[map[string]any]}, "uri", "description")),
		}),
		"securitySchemes": mapOf(scheme),
		"security":        security,
		"skills": listOf(with(members{
			"tags": texts, "examples": texts, "inputModes": texts, "outputModes": texts, "security": security,
		}, "id", "name", "description")),
		"supportsAuthenticatedExtendedCard": flag,
	}, "name", "description", "version", "url", "documentationUrl", "iconUrl")
}
