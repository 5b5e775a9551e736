package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/trust"
)

func newCardCommand() *cobra.Command {
	get := &cobra.Command{
		Use:   "get",
		Short: "Fetch a card, admit it, and print what was admitted",
		Long: `Fetch a card, admit it under the policy, and print it in the shape of A2A 1.0.
Only the interfaces that may be called are printed and, above the transport
level, only what the signature covers.`,
		Args: takes(),
	}
	c, f := addConnectionFlags(get), get.Flags()
	extended := f.Bool("extended", false, "print the card that the agent shows to these credentials")
	validate := f.Bool("validate", false, "exit 1 if the card lacks a member that A2A requires")
	verbose := f.Bool("verbose", false, "in text, show each skill's description, tags and examples")
	f.Bool("stream", false, "accepted for scripts: the JSON is one line in any case")
	get.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.call(cmd, func(s *session) (err error) {
			card := s.agent.Card().AgentCard()
			if *extended {
				if card, err = s.agent.ExtendedCard(s.ctx); err != nil {
					return err
				}
			}
			if missing := agentcard.Missing(card); *validate && len(missing) > 0 {
				return fail(codeCardInvalid, errors.New("the card lacks "+strings.Join(missing, ", ")), "")
			}
			return s.report(card, func(w *textWriter) { renderCard(w, card, s.agent.Card(), *verbose) })
		})
	}
	return withSubcommands(&cobra.Command{Use: "card", Short: "Read an agent's card"}, get)
}

func renderCard(w *textWriter, card *a2a.AgentCard, admitted *trust.Card, verbose bool) {
	w.field("Name", card.Name)
	w.field("Description", card.Description)
	w.field("Version", card.Version)
	if card.Provider != nil {
		w.field("Organization", card.Provider.Org)
	}
	renderProvenance(w, admitted.Provenance())
	switch {
	case admitted.Assurance() != trust.VerifyTransport:
		w.field("Signature", "verified")
	case len(card.Signatures) > 0:
		w.field("Signature", "not checked, at the transport level")
	default:
		w.field("Signature", "absent")
	}
	for _, i := range admitted.Interfaces() {
		w.field("Interface", strings.TrimSpace(fmt.Sprintf("%s %s %s %s", i.Binding, i.Version, i.URL, i.Tenant)))
	}
	w.field("Streaming", strconv.FormatBool(card.Capabilities.Streaming))
	w.field("Push notifications", strconv.FormatBool(card.Capabilities.PushNotifications))
	w.field("Extended card", strconv.FormatBool(card.Capabilities.ExtendedAgentCard))
	promisesOf(admitted.AgentCard().Capabilities).render(w, admitted.Assurance())
	for _, e := range card.Capabilities.Extensions {
		if e.Required {
			w.field("Required extension", e.URI)
		} else {
			w.field("Extension", e.URI)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(card.SecuritySchemes)) {
		w.field("Security scheme", fmt.Sprintf("%s: %s", name, schemeKind(card.SecuritySchemes[name])))
	}
	w.field("Input modes", strings.Join(card.DefaultInputModes, ", "))
	w.field("Output modes", strings.Join(card.DefaultOutputModes, ", "))
	for _, skill := range card.Skills {
		w.field("Skill", skill.ID+": "+cmp.Or(skill.Name, skill.Description))
		if verbose {
			w.field("Skill description", skill.Description)
			w.field("Skill tags", strings.Join(skill.Tags, ", "))
			for _, example := range skill.Examples {
				w.field("Skill example", example)
			}
		}
	}
}

func schemeKind(scheme a2a.SecurityScheme) string {
	switch s := scheme.(type) {
	case a2a.APIKeySecurityScheme:
		return fmt.Sprintf("API key in the %s %s (--api-key)", s.Location, s.Name)
	case a2a.HTTPAuthSecurityScheme:
		if strings.EqualFold(s.Scheme, "bearer") {
			return "bearer token (--bearer)"
		} else if s.Scheme != "" {
			return "HTTP " + s.Scheme
		}
	case a2a.OAuth2SecurityScheme:
		return "OAuth 2 (its token goes to --bearer)"
	case a2a.OpenIDConnectSecurityScheme:
		return "OpenID Connect (its token goes to --bearer)"
	case a2a.MutualTLSSecurityScheme:
		return "mutual TLS"
	}
	return "of an unknown kind"
}
