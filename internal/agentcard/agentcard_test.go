package agentcard_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/jsonval"
)

func parse(t *testing.T, card string) map[string]any {
	t.Helper()
	value, err := jsonval.Parse([]byte(card), 128)
	if err != nil {
		t.Fatal(err)
	}
	return value.(map[string]any)
}

// wantRead checks a member of the 1.0 shape, as a2a-go writes it.
func wantRead(t *testing.T, card, member, want string) {
	t.Helper()
	written, err := json.Marshal(agentcard.Read(parse(t, card)))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := jsonval.Canonical(parse(t, string(written))[member]); string(got) != want {
		t.Errorf("%s:\n got %s\nwant %s", card, got, want)
	}
}

func TestInterfacesAreReadFromEveryShape(t *testing.T) {
	for card, want := range map[string]string{
		`{"url":" /a "}`: "/a JSONRPC 0.3",
		`{"url":"/a","protocol_version":"1.0.0","preferred_transport":"rest"}`: "/a HTTP+JSON 1.0",
		`{"url":"/a","additionalInterfaces":[{"url":"/a","transport":"json-rpc"},{"url":"h:1","transport":"gRPC"},7]}`: "" +
			"/a JSONRPC 0.3, h:1 GRPC 0.3",
		`{"url":"/a","supportedInterfaces":[{"url":"/a","protocolBinding":"TRANSPORT_PROTOCOL_JSON_RPC"}]}`: "/a JSONRPC 1.0",
		`{"url":"/old","protocolVersion":"0.2.5","supported_interfaces":{"url":"/new","protocol_version":1}}`: "" +
			"/new JSONRPC 1.0, /old JSONRPC 0.3",
		`{"protocolVersion":"0.3.0","supportedInterfaces":[{"url":"/a","transport":"http+json"}]}`: "/a HTTP+JSON 0.3",
		`{"supportedInterfaces":[{"url":"/a","protocolVersion":"v0.3"},{"url":"/b","protocolVersion":"latest"}]}`: "" +
			"/a JSONRPC 0.3, /b JSONRPC 1.0",
		`{"supportedInterfaces":[null,{"url":"/a","protocolBinding":"stdio","protocolVersion":"2.0"}]}`: "/a stdio 2.0",
	} {
		var got []string
		for _, i := range agentcard.Read(parse(t, card)).SupportedInterfaces {
			got = append(got, fmt.Sprint(i.URL, " ", i.ProtocolBinding, " ", i.ProtocolVersion))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: want %s, got %q", card, want, got)
		}
	}
}

func TestRequirementsAreReadInEverySpelling(t *testing.T) {
	for _, card := range []string{
		`{"securityRequirements":[{"schemes":{"sso":{"list":["read"]}}}]}`,
		`{"securityRequirements":[{"schemes":{"sso":["read"]}}]}`,
		`{"security_requirements":[{"sso":["read"]},7]}`,
		`{"securityRequirements":[],"security":[{"sso":["read"]}]}`,
		`{"security":{"sso":"read"}}`,
	} {
		wantRead(t, card, "securityRequirements", `[{"schemes":{"sso":{"list":["read"]}}}]`)
	}
	wantRead(t, `{"security":[{},"key",{"schemes":{"a":{},"b":null}}]}`, "securityRequirements",
		`[{"schemes":{}},{"schemes":{"key":{}}},{"schemes":{"a":{},"b":{}}}]`)
	wantRead(t, `{"security":{"notes":{"policy":"ask us"}}}`, "securityRequirements", "null")
}

func TestSchemesAreReadHoweverTheyAreTagged(t *testing.T) {
	for want, spellings := range map[string][]string{
		`{"apiKeySecurityScheme":{"location":"query","name":"k"}}`: {
			`{"type":"apiKey","in":"Query","name":"k"}`, `{"api_key_security_scheme":{"location":"query","name":"k"}}`, `{"in":"query","name":"k"}`,
			`{"scheme":{"$case":"apiKeySecurityScheme","value":{"location":"query","name":"k"}}}`,
		},
		`{"httpAuthSecurityScheme":{"scheme":"Bearer"}}`: {
			`{"type":"http","scheme":"Bearer"}`, `{"type":"httpAuth","scheme":"Bearer"}`, `{"scheme":"Bearer"}`, `{"type":"bearer"}`,
		},
		`{"oauth2SecurityScheme":{"flows":{"clientCredentials":{"scopes":{"r":""},"tokenUrl":"/t"}}}}`: {
			`{"type":"oauth2","flows":{"implicit":{},"clientCredentials":{"tokenUrl":"/t","scopes":{"r":""}}}}`,
			`{"type":"oauth2","flow":"client_credentials","tokenUrl":"/t","scopes":["r"]}`,
			`{"flows":{"flow":{"$case":"clientCredentials","value":{"token_url":"/t","scopes":["r"]}}}}`,
		},
		`{"openIdConnectSecurityScheme":{"openIdConnectUrl":"/o"}}`: {
			`{"type":"openIdConnect","openIdConnectUrl":"/o"}`, `{"open_id_connect_url":"/o"}`,
		},
		`{"mtlsSecurityScheme":{}}`: {`{"type":"mutualTLS"}`, `{"mtlsSecurityScheme":{}}`},
		`{"httpAuthSecurityScheme":{"description":"A scheme of the unknown type \"did\". Ours.","scheme":""}}`: {
			`{"type":"did","scheme":"Bearer","description":"Ours."}`,
		},
	} {
		for _, scheme := range spellings {
			wantRead(t, `{"securitySchemes":{"s":`+scheme+`}}`, "securitySchemes", `{"s":`+want+`}`)
		}
	}
}

func TestAnOddMemberCostsOnlyItself(t *testing.T) {
	const card = `{"version":2,"provider":"Us","defaultInputModes":"text/plain","supportsAuthenticatedExtendedCard":true,
		"capabilities":{"streaming":"True","pushNotifications":{},"extensions":["urn:x",{"params":1}]},
		"skills":["sum",4,{"id":"s","tags":[1,"t"]}]}`
	for member, want := range map[string]string{
		"version": `"2"`, "provider": "null", "defaultInputModes": `["text/plain"]`,
		"capabilities": `{"extendedAgentCard":true,"extensions":[{"uri":"urn:x"}],"pushNotifications":false,"streaming":true}`,
		"skills":       `[{"description":"","id":"sum","name":"sum","tags":[]},{"description":"","id":"s","name":"","tags":["t"]}]`,
	} {
		wantRead(t, card, member, want)
	}
}

func TestPayloadsAreTheFormsThatTheSDKsSign(t *testing.T) {
	params := func(value string) string { return `{"capabilities":{"extensions":[{"params":` + value + `}]}}` }
	for card, want := range map[string][]string{
		`{"name":"n","signatures":[1]}`: {`{"name":"n"}`},
		`{"icon_url":"i","url":"u","description":"","capabilities":{"streaming":false,"extensions":[{"required":false}]}}`: {
			`{"capabilities":{"extensions":[{"required":false}],"streaming":false},"description":"","icon_url":"i","url":"u"}`,
			`{"capabilities":{"streaming":false},"iconUrl":"i"}`,
		},
		params(`{"a":["x","",{},null,0,false],"b":{"c":[""]}}`): {
			params(`{"a":["x","",{},null,0,false],"b":{"c":[""]}}`), params(`{"a":["x",0,false]}`), params(`{"a":["x",0.0,false]}`),
		},
		params(`{"！":1e-7,"😀":"é\u007f"}`): {
			params("{\"😀\":\"é\x7f\",\"！\":1e-7}"), params(`{"\uff01":1e-07,"\ud83d\ude00":"\u00e9\u007f"}`),
		},
		params(`{"n":9007199254740993}`): {params(`{"n":9007199254740992}`), params(`{"n":9007199254740992.0}`)},
		// What the protobuf types would not read in one way has only the raw form.
		`{"name":5,"x":1}`:                     {`{"name":5,"x":1}`},
		`{"iconUrl":"a","icon_url":"b","x":1}`: {`{"iconUrl":"a","icon_url":"b","x":1}`},
		`{"securitySchemes":{"s":{"apiKeySecurityScheme":{},"mtlsSecurityScheme":{}}}}`: {
			`{"securitySchemes":{"s":{"apiKeySecurityScheme":{},"mtlsSecurityScheme":{}}}}`,
		},
	} {
		payloads, err := agentcard.Payloads(parse(t, card))
		var got []string
		for _, p := range payloads {
			got = append(got, string(p.Bytes))
		}
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s:\n got %s\nwant %s (%v)", card, got, want, err)
		}
	}
}
