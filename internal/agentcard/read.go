package agentcard

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Read returns a 1.0, 0.x or hybrid card in the 1.0 shape. A member that it
// can't understand is left out. The result shares nothing with card.
func Read(card map[string]any) *a2a.AgentCard {
	c := object(card)
	read := &a2a.AgentCard{
		Name:                 c.text("name"),
		Description:          c.text("description"),
		Version:              c.text("version"),
		DocumentationURL:     c.text("documentationUrl"),
		IconURL:              c.text("iconUrl"),
		DefaultInputModes:    c.texts("defaultInputModes"),
		DefaultOutputModes:   c.texts("defaultOutputModes"),
		SupportedInterfaces:  interfaces(c),
		Capabilities:         capabilities(c),
		SecuritySchemes:      schemes(c),
		SecurityRequirements: requirements(c),
		Skills:               []a2a.AgentSkill{},
	}
	if provider := c.object("provider"); provider != nil {
		read.Provider = &a2a.AgentProvider{Org: provider.text("organization", "name"), URL: provider.text("url")}
	}
	for _, member := range c.list("skills") {
		if s, ok := skill(member); ok {
			read.Skills = append(read.Skills, s)
		}
	}
	for _, member := range c.list("signatures") {
		if s := asObject(member); s.text("protected") != "" && s.text("signature") != "" {
			read.Signatures = append(read.Signatures, a2a.AgentCardSignature{
				Protected: s.text("protected"), Signature: s.text("signature"), Header: s.object("header").copy(),
			})
		}
	}
	return read
}

func capabilities(card object) a2a.AgentCapabilities {
	c := card.object("capabilities")
	read := a2a.AgentCapabilities{
		Streaming:         c.flag("streaming"),
		PushNotifications: c.flag("pushNotifications"),
		ExtendedAgentCard: c.flag("extendedAgentCard") || card.flag("supportsAuthenticatedExtendedCard", "supportsExtendedAgentCard"),
	}
	for _, member := range c.list("extensions") {
		e := asObject(member)
		bare, _ := member.(string)
		if uri := cmp.Or(e.text("uri"), bare); uri != "" {
			read.Extensions = append(read.Extensions, a2a.AgentExtension{
				URI: uri, Description: e.text("description"), Required: e.flag("required"), Params: e.object("params").copy(),
			})
		}
	}
	return read
}

func skill(member any) (a2a.AgentSkill, bool) {
	if name, ok := member.(string); ok {
		return a2a.AgentSkill{ID: name, Name: name, Tags: []string{}}, name != ""
	}
	s := asObject(member)
	return a2a.AgentSkill{
		ID:                   s.text("id"),
		Name:                 s.text("name"),
		Description:          s.text("description"),
		Tags:                 s.texts("tags"),
		Examples:             s.texts("examples"),
		InputModes:           s.texts("inputModes"),
		OutputModes:          s.texts("outputModes"),
		SecurityRequirements: requirements(s),
	}, len(s) > 0
}

// object reads members by their camelCase names or the snake_case ones that
// ProtoJSON also allows. Each method takes the first of its names that is there,
// and gives a zero for a member of the wrong type.
type object map[string]any

func asObject(v any) object {
	m, _ := v.(map[string]any)
	return m
}

func (o object) member(names ...string) any {
	for _, name := range names {
		if v := o[name]; v != nil {
			return v
		}
		if v := o[jsonval.SnakeCase(name)]; v != nil {
			return v
		}
	}
	return nil
}

func (o object) object(names ...string) object { return asObject(o.member(names...)) }

func (o object) text(names ...string) string { return asText(o.member(names...)) }

func asText(v any) string {
	if n, ok := v.(float64); ok {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	s, _ := v.(string)
	return s
}

func (o object) flag(names ...string) bool {
	v := o.member(names...)
	return v == true || strings.EqualFold(asText(v), "true")
}

func (o object) list(names ...string) []any { return asList(o.member(names...)) }

// asList takes a lone value for a list of one.
func asList(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}

func (o object) texts(names ...string) []string { return asTexts(o.member(names...)) }

// asTexts is never nil, so that a required list is written as one.
func asTexts(v any) []string {
	texts := []string{}
	for _, member := range asList(v) {
		if s, ok := member.(string); ok {
			texts = append(texts, s)
		}
	}
	return texts
}

func (o object) copy() map[string]any {
	if len(o) == 0 {
		return nil
	}
	copied, _ := jsonval.From(map[string]any(o)) // it can't fail on a parsed value
	return asObject(copied)
}

// folded keeps a name's letters and digits, in lower case.
func folded(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return -1
	}, strings.ToLower(name))
}
