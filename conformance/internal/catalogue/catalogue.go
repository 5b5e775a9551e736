package catalogue

import (
	"maps"
	"slices"
	"time"

	"github.com/a2agate/a2agate/trust"
)

// Case is one named situation, and the verdict that it must get.
type Case struct {
	// Clause is the step of the profile ("admission 5", "gate 14"), or the other
	// rule, that decides the case.
	Clause string
	Name   string
	// Code is the refusal, or empty where the client must accept what the agent says.
	// With [trust.CRLUnusable] there must be no verdict.
	Code trust.Code
	// OfCard reports whether the case is decided when the card is admitted.
	OfCard bool

	change change
}

// ID names the case uniquely.
func (c Case) ID() string { return c.Clause + ": " + c.Name }

// Script renders the case for a site.
func (c Case) Script(site Site, keys *Keys) *Script {
	scene := honestScene(site, keys)
	c.change(scene)
	return scene.render()
}

// All returns every case: those of admission, and then those of the gate.
func All() []Case {
	var all []Case
	add := func(ofCard bool, groups ...[]group) {
		for _, g := range slices.Concat(groups...) {
			for _, name := range slices.Sorted(maps.Keys(g.cases)) {
				all = append(all, Case{Clause: g.clause, Name: name, Code: g.code, OfCard: ofCard, change: g.cases[name]})
			}
		}
	}
	add(true, originCases(), cardSignatureCases(), freshnessCases(), endpointCases(), loneCardCases())
	add(false, sealCases(), chainCases(), bindingCases(), contentCases(), chunkCases(), levelCases(), loneGateCases(), questionCases())
	return all
}

// Now is the client's time in every case.
func Now() time.Time { return time.Date(2027, 1, 2, 10, 0, 0, 0, time.UTC) }

const accepted trust.Code = ""

type (
	change func(*Scene)
	cases  map[string]change
	group  struct {
		clause string
		code   trust.Code
		cases  cases
	}
)

func unchanged(*Scene) {}

func refetches(s *Scene) { s.refetches = true }

func all(changes ...change) change {
	return func(s *Scene) {
		for _, apply := range changes {
			apply(s)
		}
	}
}

func at(offset time.Duration) string { return Now().Add(offset).Format(time.RFC3339) }
