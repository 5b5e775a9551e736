package agentcard

import (
	"maps"
	"slices"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// A shape keeps the part of a value that a signer's types know, and fails on a
// value that they would not read in just one way. It returns nil for a member
// that is left out.
type shape func(v any) (any, bool)

type members map[string]shape

// cardShape is a2a.proto's AgentCard under section 8.4.1 of the specification. It
// adds up to add REQUIRED members that are absent, with their default values.
func cardShape(add int) shape {
	required := func(read shape, zero any) shape {
		return func(v any) (any, bool) {
			if v == nil && add > 0 {
				add, v = add-1, zero
			}
			return read(v)
		}
	}
	// Members marked "optional", and messages, stay whenever they are set.
	text, flag := plain(is[string]), plain(is[bool])
	texts, scopes := plain(listOf(is[string])), mapOf(is[string])
	requiredText, requiredTexts := required(is[string], ""), required(listOf(is[string]), []any{})
	requiredScopes := required(scopes, map[string]any{})

	requirements := plain(listOf(message(members{"schemes": plain(mapOf(message(members{"list": texts})))})))
	flows := atMostOne(members{
		"authorizationCode": message(members{
			"authorizationUrl": requiredText, "tokenUrl": requiredText, "refreshUrl": text, "scopes": requiredScopes,
			"pkceRequired": flag,
		}),
		"clientCredentials": message(members{"tokenUrl": requiredText, "refreshUrl": text, "scopes": requiredScopes}),
		"password":          message(members{"tokenUrl": text, "refreshUrl": text, "scopes": plain(scopes)}),
		"implicit":          message(members{"authorizationUrl": text, "refreshUrl": text, "scopes": plain(scopes)}),
		"deviceCode": message(members{
			"deviceAuthorizationUrl": requiredText, "tokenUrl": requiredText, "refreshUrl": text,
			"scopes": requiredScopes,
		}),
	})
	scheme := atMostOne(members{
		"apiKeySecurityScheme":   message(members{"description": text, "location": requiredText, "name": requiredText}),
		"httpAuthSecurityScheme": message(members{"description": text, "scheme": requiredText, "bearerFormat": text}),
		"oauth2SecurityScheme": message(members{
			"description": text, "flows": required(flows, map[string]any{}), "oauth2MetadataUrl": text,
		}),
		"openIdConnectSecurityScheme": message(members{"description": text, "openIdConnectUrl": requiredText}),
		"mtlsSecurityScheme":          message(members{"description": text}),
	})
	extension := message(members{"uri": text, "description": text, "required": flag, "params": is[map[string]any]})
	return message(members{
		"name": requiredText, "description": requiredText, "version": requiredText,
		"documentationUrl": is[string], "iconUrl": is[string],
		"defaultInputModes": requiredTexts, "defaultOutputModes": requiredTexts,
		"supportedInterfaces": required(listOf(message(members{
			"url": requiredText, "protocolBinding": requiredText, "tenant": text, "protocolVersion": requiredText,
		})), []any{}),
		"provider": message(members{"url": requiredText, "organization": requiredText}),
		"capabilities": required(message(members{
			"streaming": is[bool], "pushNotifications": is[bool], "extendedAgentCard": is[bool],
			"extensions": plain(listOf(extension)),
		}), map[string]any{}),
		"securitySchemes":      plain(mapOf(scheme)),
		"securityRequirements": requirements,
		"skills": required(listOf(message(members{
			"id": requiredText, "name": requiredText, "description": requiredText, "tags": requiredTexts,
			"examples": texts, "inputModes": texts, "outputModes": texts, "securityRequirements": requirements,
		})), []any{}),
	})
}

func is[T any](v any) (any, bool) {
	_, ok := v.(T)
	return v, ok || v == nil
}

// plain is a member without presence, which is left out at its default value.
func plain(read shape) shape {
	return func(v any) (any, bool) {
		kept, ok := read(v)
		list, isList := kept.([]any)
		entries, isMap := kept.(map[string]any)
		if kept == "" || kept == false || isList && len(list) == 0 || isMap && len(entries) == 0 {
			return nil, ok
		}
		return kept, ok
	}
}

func listOf(element shape) shape {
	return func(v any) (any, bool) {
		list, ok := v.([]any)
		if !ok {
			return nil, v == nil
		}
		kept := make([]any, len(list))
		for i := 0; i < len(list) && ok; i++ {
			kept[i], ok = element(list[i])
		}
		return kept, ok
	}
}

func mapOf(value shape) shape {
	return func(v any) (any, bool) {
		m, ok := v.(map[string]any)
		if !ok {
			return nil, v == nil
		}
		kept := make(map[string]any, len(m))
		for key, member := range m {
			if kept[key], ok = value(member); !ok {
				break
			}
		}
		return kept, ok
	}
}

func message(known members) shape {
	// In a fixed order, so that a limit on added members always ends at the same one.
	names := slices.Sorted(maps.Keys(known))
	snake := make([]string, len(names))
	for i, name := range names {
		snake[i] = jsonval.SnakeCase(name)
	}
	return func(v any) (any, bool) {
		m, ok := v.(map[string]any)
		if !ok {
			return nil, v == nil
		}
		kept := map[string]any{}
		for i, name := range names {
			member := m[name]
			if other := m[snake[i]]; member == nil {
				member = other
			} else if other != nil && snake[i] != name {
				return nil, false
			}
			if member, ok = known[name](member); !ok {
				return nil, false
			} else if member != nil {
				kept[name] = member
			}
		}
		return kept, true
	}
}

func atMostOne(cases members) shape {
	read := message(cases)
	return func(v any) (any, bool) {
		kept, ok := read(v)
		return kept, ok && len(asObject(kept)) <= 1
	}
}
