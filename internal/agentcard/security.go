package agentcard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// requirements reads every spelling of a card's or a skill's requirements.
func requirements(o object) a2a.SecurityRequirementsOptions {
	listed := o.list("securityRequirements")
	if len(listed) == 0 {
		listed = o.list("security")
	}
	var options a2a.SecurityRequirementsOptions
	for _, member := range listed {
		if r, ok := requirement(member); ok {
			options = append(options, r)
		}
	}
	return options
}

func requirement(member any) (a2a.SecurityRequirements, bool) {
	if name, ok := member.(string); ok {
		return a2a.SecurityRequirements{a2a.SecuritySchemeName(name): {}}, true
	}
	named := asObject(member)
	if wrapped := named.object("schemes"); wrapped != nil {
		named = wrapped
	}
	read := a2a.SecurityRequirements{}
	for name, scopes := range named {
		if wrapper := asObject(scopes); len(wrapper) > 0 && wrapper["list"] == nil {
			return nil, false // some other kind of object, and no list of scopes
		} else if wrapper != nil {
			scopes = wrapper["list"]
		}
		read[a2a.SecuritySchemeName(name)] = asTexts(scopes)
	}
	return read, named != nil
}

func schemes(card object) a2a.NamedSecuritySchemes {
	read := a2a.NamedSecuritySchemes{}
	switch listed := card.member("securitySchemes").(type) {
	case map[string]any:
		for name, member := range listed {
			read[a2a.SecuritySchemeName(name)] = scheme(asObject(member))
		}
	case []any:
		for _, member := range listed {
			if s := asObject(member); s.text("id", "type") != "" {
				read[a2a.SecuritySchemeName(s.text("id", "type"))] = scheme(s)
			}
		}
	}
	if len(read) == 0 {
		return nil
	}
	return read
}

// scheme reads a scheme that is tagged by a wrapper key, by "type" or not at
// all. a2a-go has no type for an unknown scheme, so one is kept as HTTP
// authentication with an empty Scheme, which no credential meets.
func scheme(s object) a2a.SecurityScheme {
	written, s := oneOf(s, "scheme", "apiKeySecurityScheme", "httpAuthSecurityScheme", "oauth2SecurityScheme",
		"openIdConnectSecurityScheme", "mtlsSecurityScheme", "mutualTlsSecurityScheme",
		"apiKey", "httpAuth", "http", "oauth2", "openIdConnect", "mtls", "mutualTLS")
	written = cmp.Or(written, s.text("type"), impliedType(s))
	description := s.text("description")
	switch kind := strings.TrimSuffix(folded(written), "securityscheme"); kind {
	case "apikey":
		location := a2a.APIKeySecuritySchemeLocation(strings.ToLower(cmp.Or(s.text("location", "in"), "header")))
		return a2a.APIKeySecurityScheme{Description: description, Location: location, Name: s.text("name")}
	case "http", "httpauth":
		return a2a.HTTPAuthSecurityScheme{Description: description, Scheme: s.text("scheme"), BearerFormat: s.text("bearerFormat")}
	case "bearer", "jwt":
		return a2a.HTTPAuthSecurityScheme{Description: description, Scheme: "Bearer", BearerFormat: s.text("bearerFormat")}
	case "basic":
		return a2a.HTTPAuthSecurityScheme{Description: description, Scheme: "Basic"}
	case "oauth2", "oauth":
		return a2a.OAuth2SecurityScheme{Description: description, Oauth2MetadataURL: s.text("oauth2MetadataUrl"), Flows: flow(s)}
	case "openidconnect", "oidc":
		return a2a.OpenIDConnectSecurityScheme{Description: description, OpenIDConnectURL: s.text("openIdConnectUrl")}
	case "mtls", "mutualtls":
		return a2a.MutualTLSSecurityScheme{Description: description}
	}
	description = fmt.Sprintf("A scheme of the unknown type %.80q. %s", written, description)
	return a2a.HTTPAuthSecurityScheme{Description: strings.TrimSpace(description)}
}

// oneOf unwraps a protobuf "one of": the first of cases that o has, or the
// JS SDK's {union: {"$case": …, "value": …}}. Without either it returns o.
func oneOf(o object, union string, cases ...string) (string, object) {
	if typed := o.object(union); typed.text("$case") != "" {
		return typed.text("$case"), typed.object("value")
	}
	for _, name := range cases {
		if value := o.object(name); value != nil {
			return name, value
		}
	}
	return "", o
}

func impliedType(s object) string {
	switch {
	case s.member("flows", "tokenUrl") != nil:
		return "oauth2"
	case s.text("openIdConnectUrl") != "":
		return "openIdConnect"
	case s.text("scheme") != "":
		return "http"
	case s.text("location", "in") != "":
		return "apiKey"
	}
	return ""
}

// flow picks one flow, since 1.0 holds only one: first the one that a program
// can use with no person present.
func flow(scheme object) a2a.OAuthFlows {
	kind, f := oneOf(scheme.object("flows"), "flow", "clientCredentials", "authorizationCode", "deviceCode", "password", "implicit")
	if kind == "" { // as Swagger 2 writes it, with the flow's members in the scheme
		kind, f = scheme.text("flow"), scheme
	}
	scopes := map[string]string{}
	for _, name := range f.texts("scopes") {
		scopes[name] = ""
	}
	for name, description := range f.object("scopes") {
		scopes[name] = asText(description)
	}
	authorization, token, refresh := f.text("authorizationUrl"), f.text("tokenUrl"), f.text("refreshUrl")
	switch folded(kind) {
	case "clientcredentials", "application":
		return a2a.ClientCredentialsOAuthFlow{TokenURL: token, RefreshURL: refresh, Scopes: scopes}
	case "devicecode":
		device := f.text("deviceAuthorizationUrl")
		return a2a.DeviceCodeOAuthFlow{DeviceAuthorizationURL: device, TokenURL: token, RefreshURL: refresh, Scopes: scopes}
	case "password":
		return a2a.PasswordOAuthFlow{TokenURL: token, RefreshURL: refresh, Scopes: scopes}
	case "implicit":
		return a2a.ImplicitOAuthFlow{AuthorizationURL: authorization, RefreshURL: refresh, Scopes: scopes}
	}
	// a2a-go can't write a scheme without a flow, so this also stands for none.
	return a2a.AuthorizationCodeOAuthFlow{
		AuthorizationURL: authorization, TokenURL: token, RefreshURL: refresh, Scopes: scopes, PKCERequired: f.flag("pkceRequired"),
	}
}
