package agentcard

import (
	"bytes"
	jsonv1 "encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
)

// dumps writes a cleaned value as Python's json.dumps does with sorted keys and no spaces.
// With integers it keeps a json.Number that is written as one. Any other number is a float.
func dumps(v any, integers bool) (ascii []byte) {
	dumpNumber := func(n jsonv1.Number) ([]byte, error) {
		if integers && !strings.ContainsAny(string(n), ".eE") {
			return []byte(n), nil
		}
		f, _ := n.Float64() // the raw form has already refused one that overflows
		return dumpFloat(f)
	}
	numbers := json.JoinMarshalers(json.MarshalFunc(dumpFloat), json.MarshalFunc(dumpNumber))
	text, _ := json.Marshal(v, json.Deterministic(true), json.WithMarshalers(numbers)) // it can't fail on a parsed value
	for _, unit := range utf16.Encode(bytes.Runes(text)) {
		if unit < 0x7f {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}

func dumpFloat(f float64) ([]byte, error) {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.AppendFloat(nil, f, 'e', -1, 64), nil
	}
	if f == math.Trunc(f) {
		return strconv.AppendFloat(nil, f, 'f', 1, 64), nil
	}
	return strconv.AppendFloat(nil, f, 'f', -1, 64), nil
}

// python03Form is what canonicalize_agent_card gives in a2a-python v0.3.26. It
// reads the text again, since that SDK signs 2 and 2.0 differently.
func python03Form(text []byte) []Payload {
	var card map[string]any
	decoder := jsonv1.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&card) != nil || card["url"] == nil {
		return nil
	}
	signed, ok := python03Shape(unless)(card)
	if !ok {
		return nil
	}
	whole, _ := python03Shape(func(string) shape { return is[string] })(card)
	return []Payload{{Python03, dumps(clean(signed), true), asObject(whole)}}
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
