package proxy

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust/sign"
)

// cards are the forms of the proxy's card. A client of 0.3 needs members that some readers of 1.0
// refuse or misread. A caller that names no version gets those only where the upstream offers 0.3.
type cards struct{ current, forOld *sign.Card }

func (p *Proxy) publish(card upstreamCard) (err error) {
	var next cards
	if next.forOld, err = p.newCard(card, speech{old: true}); err == nil {
		next.current, err = p.newCard(card, speech{})
	}
	if err == nil {
		_, err = next.current.Bytes()
	}
	if err == nil {
		p.cards.Store(&next)
	}
	return err
}

func (p *Proxy) serveCard(w http.ResponseWriter, req *http.Request) {
	_ = p.refresh(req.Context(), cardAge) // it logs, and the last card stands
	w.Header().Set("Vary", "A2A-Version")
	cards, named := p.cards.Load(), versionOf(req)
	if strings.HasSuffix(req.URL.Path, profile.OldCardPath) || strings.HasPrefix(named, "0.") || named == "" && p.site.oldIsNative {
		cards.forOld.ServeHTTP(w, req)
	} else {
		cards.current.ServeHTTP(w, req)
	}
}

// advertise returns an upstream's card with the proxy's interfaces, provider and offer of keys.
func (p *Proxy) advertise(upstream upstreamCard) *a2a.AgentCard {
	card := *upstream.AgentCard
	card.SupportedInterfaces = p.site.interfaces
	if p.site.oldIsNative {
		card.SupportedInterfaces = slices.Concat(p.site.interfaces, p.site.oldInterfaces)
	}
	// Keys end here, so the offer that holds is the proxy's own.
	card.Capabilities.Extensions = append(slices.DeleteFunc(slices.Clone(card.Capabilities.Extensions),
		func(e a2a.AgentExtension) bool { return e.URI == profile.OnceURI }), p.ledger.Offer().Extension())
	card.Provider = &a2a.AgentProvider{URL: p.config.Provider}
	if upstream.Provider != nil {
		card.Provider.Org = upstream.Provider.Org
	}
	return &card
}

func (p *Proxy) newCard(upstream upstreamCard, reader speech) (*sign.Card, error) {
	value, err := jsonval.From(p.signer.Describe(p.advertise(upstream)))
	if err != nil {
		return nil, err
	}
	card := value.(map[string]any)
	keepUnknown(card, upstream.written)
	keepUnknown(jsonval.Members(card["capabilities"]), jsonval.Members(upstream.written["capabilities"]))
	skills, _ := card["skills"].([]any)
	if written, _ := upstream.written["skills"].([]any); len(written) == len(skills) {
		for i, skill := range skills {
			keepUnknown(jsonval.Members(skill), jsonval.Members(written[i]))
		}
	}
	if reader.old {
		p.addOldMembers(card, upstream)
	}
	if reader.old && reader.rest {
		keepRequirements(card, upstream.written)
	}
	described, err := json.Marshal(card)
	return p.signer.NewCard(described), err
}

// ownMembers are those that the proxy writes itself, in some version, less case and underscores.
var ownMembers = strings.Fields(`url protocolversion preferredtransport transport protocolbinding tenant additionalinterfaces
	supportedinterfaces signatures security securityrequirements securityschemes supportsextendedagentcard
	supportsauthenticatedextendedcard extendedagentcard pushnotifications documentationurl iconurl defaultinputmodes defaultoutputmodes
	inputmodes outputmodes`)

// keepUnknown copies the members of one of a card's objects that the proxy has nothing to say about.
func keepUnknown(to, from map[string]any) {
	for name, value := range from {
		own := slices.Contains(ownMembers, strings.ToLower(strings.ReplaceAll(name, "_", "")))
		if _, written := to[name]; !written && !own && value != nil && jsonval.Exact(value, "") == nil {
			to[name] = value
		}
	}
	if offered, ok := from["pushNotifications"].(bool); ok { // a2a-go leaves out a false one
		to["pushNotifications"] = offered
	}
}

func (p *Proxy) addOldMembers(card map[string]any, upstream upstreamCard) {
	var interfaces []any
	for _, i := range p.site.oldInterfaces {
		interfaces = append(interfaces, map[string]any{"url": i.URL, "transport": i.ProtocolBinding})
	}
	first := p.site.oldInterfaces[0]
	card["url"], card["preferredTransport"], card["additionalInterfaces"] = first.URL, first.ProtocolBinding, interfaces
	if card["protocolVersion"] = "0.3.0"; upstream.Capabilities.ExtendedAgentCard {
		card["supportsAuthenticatedExtendedCard"] = true
	}
	if len(upstream.SecurityRequirements) > 0 {
		card["security"] = oldRequirements(upstream.SecurityRequirements)
	}
	for i, skill := range upstream.Skills {
		if len(skill.SecurityRequirements) > 0 {
			jsonval.Members(card["skills"].([]any)[i])["security"] = oldRequirements(skill.SecurityRequirements)
		}
	}
	for name, scheme := range jsonval.Members(card["securitySchemes"]) {
		addOldScheme(jsonval.Members(scheme), jsonval.Members(jsonval.Members(upstream.written["securitySchemes"])[name]))
	}
}

// keepRequirements spells them as the upstream did. Over 0.3's HTTP+JSON, some SDKs write them as its proto does, and some don't.
func keepRequirements(card, written map[string]any) {
	if card["security"] != nil && written["security"] != nil {
		card["security"] = written["security"]
	}
	skills, _ := card["skills"].([]any)
	if writtenSkills, _ := written["skills"].([]any); len(writtenSkills) == len(skills) {
		for i, skill := range skills {
			keepRequirements(jsonval.Members(skill), jsonval.Members(writtenSkills[i]))
		}
	}
}

func oldRequirements(options a2a.SecurityRequirementsOptions) (list []map[a2a.SecuritySchemeName][]string) {
	for _, option := range options {
		required := map[a2a.SecuritySchemeName][]string{}
		for name, scopes := range option {
			required[name] = append([]string{}, scopes...)
		}
		list = append(list, required)
	}
	return list
}

var oldSchemeTypes = map[string]string{
	"apiKeySecurityScheme": "apiKey", "httpAuthSecurityScheme": "http", "oauth2SecurityScheme": "oauth2",
	"openIdConnectSecurityScheme": "openIdConnect", "mtlsSecurityScheme": "mutualTLS",
}

// addOldScheme puts a security scheme's members beside its wrapper, where 0.3 has them: as they were written, if that was in 0.3.
func addOldScheme(scheme, written map[string]any) {
	for wrapper, kind := range oldSchemeTypes {
		if inner := jsonval.Members(scheme[wrapper]); inner != nil {
			maps.Copy(scheme, inner)
			if scheme["type"] = kind; inner["location"] != nil {
				scheme["in"] = inner["location"]
				delete(scheme, "location")
			}
			if written["type"] == kind && written["flows"] != nil { // of which 1.0 has only one
				scheme["flows"] = written["flows"]
			}
		}
	}
}

// nameOmissions logs what the upstream offers, and its customers won't get through the proxy.
func (p *Proxy) nameOmissions(card upstreamCard) {
	for _, i := range card.SupportedInterfaces {
		if !isCarried(i) {
			p.config.Logger.Warn("the upstream offers an interface that the proxy doesn't, and its clients need another",
				"binding", string(i.ProtocolBinding), "version", string(i.ProtocolVersion))
		}
	}
	for name, scheme := range card.SecuritySchemes {
		if _, mutual := scheme.(a2a.MutualTLSSecurityScheme); mutual {
			p.config.Logger.Warn("the upstream takes client certificates, which the proxy doesn't pass on", "scheme", string(name))
		}
	}
}

// versionOf returns the version that a request names, if any.
func versionOf(req *http.Request) string {
	if named := req.Header.Get("A2A-Version"); named != "" || req.URL.RawQuery == "" {
		return named
	}
	return req.URL.Query().Get("A2A-Version")
}
