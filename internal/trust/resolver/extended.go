package resolver

import (
	"cmp"
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Extended returns the public card with the skills and descriptions of the
// extended card that the agent served. Keys, interfaces, capabilities and
// security schemes stay the public card's. Above the transport level, an
// extended card that is signed must verify, and only what is signed is taken.
//
// The result depends on the caller's credentials, so the resolver doesn't keep it.
func (r *Resolver) Extended(ctx context.Context, l Lookup, public *Card, served []byte) (*a2a.AgentCard, error) {
	a := r.newAdmission(l, served)
	if err := r.supplyKeys(ctx, l, a, r.fetches.Add(1), a.ReadExtended); err != nil {
		return nil, r.refuse(ctx, l, a, err)
	}
	return extend(public.AgentCard(), a.Card), nil
}

func extend(card, more *a2a.AgentCard) *a2a.AgentCard {
	card.Name = cmp.Or(more.Name, card.Name)
	card.Description = cmp.Or(more.Description, card.Description)
	card.Version = cmp.Or(more.Version, card.Version)
	card.DocumentationURL = cmp.Or(more.DocumentationURL, card.DocumentationURL)
	card.IconURL = cmp.Or(more.IconURL, card.IconURL)
	card.Signatures = nil
	places := map[string]int{}
	for i, skill := range card.Skills {
		places[cmp.Or(skill.ID, skill.Name)] = i
	}
	for _, skill := range more.Skills {
		if i, listed := places[cmp.Or(skill.ID, skill.Name)]; listed {
			card.Skills[i] = skill
		} else {
			card.Skills = append(card.Skills, skill)
		}
	}
	return card
}
