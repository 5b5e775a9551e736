package catalogue

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// bindingCases are the gate's step 13.
func bindingCases() []group {
	another := pki.Must(digest.Request(userMessage("m-0", "Wire the money")))
	return []group{
		{"gate 13", accepted, cases{
			"agent is the REST interface": func(s *Scene) { claim("agent", s.Agent.Origin+"/rest")(s) },
			"agent is the gRPC interface": func(s *Scene) { claim("agent", s.Agent.GRPC)(s) },
			"the tenant that was called":  all(tenanted, claim("tenant", Tenant)),
			"two turns":                   twoTurns,
			"three turns":                 threeTurns,
			"the context that was sent":   inContext(ContextID),
			"a direct reply with no ids":  all(direct, func(s *Scene) { s.message.ContextID = "" }),
			"a request with every kind of part": func(s *Scene) {
				s.sent[0].Parts = append(s.sent[0].Parts, a2a.NewRawPart([]byte{}), a2a.NewDataPart(object{"years": []any{}, "né": 1e21}),
					a2a.NewFileURLPart(a2a.URL(s.Other.Origin+"/brief.pdf"), "application/pdf"))
				s.sent[0].ReferenceTasks = []a2a.TaskID{"t-0"}
			},
			"a gateway rewrote the request's metadata": answering(func(m *a2a.Message) { m.Metadata = object{"trace": "7"} }),
		}},
		{"gate 13", trust.BindingMismatch, cases{
			"the seal of a sibling agent":            all(refetches, func(s *Scene) { claim("agent", s.Agent.Origin+"/billing")(s) }),
			"agent is only the origin":               all(refetches, func(s *Scene) { claim("agent", s.Agent.Origin)(s) }),
			"agent is an interface that was dropped": all(refetches, foreignFirst, func(s *Scene) { claim("agent", s.Other.Origin+"/jsonrpc")(s) }),
			"no agent":                               all(refetches, claim("agent", nil)),
			"another tenant":                         all(tenanted, claim("tenant", "globex")),
			"no tenant, where one was called":        tenanted,
			"a tenant, where none was called":        claim("tenant", Tenant),
			"the seal of another task":               claim("taskId", "t-0"),
			"no taskId":                              claim("taskId", nil),
			"the seal of another context":            claim("contextId", "c-0"),
			"no contextId":                           claim("contextId", nil),
			"another context than was sent":          all(inContext("c-0"), ifJoined(accepted)),
			"a task's seal on a direct reply":        all(direct, claim("taskId", string(TaskID))),
			"a direct reply in another context":      all(direct, inContext("c-0")),
			"a direct reply to another request":      all(direct, claim("requests", []any{another})),
			"the answer to another request":          requests(func([]any) []any { return []any{another} }),
			"no requests":                            requests(func([]any) []any { return []any{} }),
			"a request slipped in before":            requests(func(sent []any) []any { return append([]any{another}, sent...) }),
			"a request slipped in after":             requests(func(sent []any) []any { return append(sent, another) }),
			"a request listed twice":                 ranTwice(0),
			"a reply that ran twice":                 all(twoTurns, ranTwice(1)),
			"a reply that ran again after the next":  all(threeTurns, ranTwice(1)),
			"the first turn left out":                all(twoTurns, requests(func(sent []any) []any { return sent[1:] })),
			"the last turn left out":                 all(twoTurns, requests(func(sent []any) []any { return sent[:1] })),
			"the turns in another order":             all(twoTurns, requests(func(sent []any) []any { slices.Reverse(sent); return sent })),
			"the request's text was changed": all(ifJoined(accepted),
				answering(func(m *a2a.Message) { m.Parts = []*a2a.Part{forgedText()} })),
			"the same text under another id": all(ifJoined(accepted), answering(func(m *a2a.Message) { m.ID = "m-0" })),
			"a reference was added to the request": all(ifJoined(accepted),
				answering(func(m *a2a.Message) { m.ReferenceTasks = []a2a.TaskID{"t-0"} })),
		}},
	}
}

func tenanted(s *Scene) {
	for _, declared := range s.card["supportedInterfaces"].([]any) {
		declared.(object)["tenant"] = Tenant
	}
}

func inContext(id string) change { return func(s *Scene) { s.sent[0].ContextID = id } }

// requests changes the seal's list, which a client that sent nothing can't check.
func requests(alter func([]any) []any) change {
	return all(ifJoined(accepted), func(s *Scene) {
		s.claims = func(claims object) { claims["requests"] = alter(claims["requests"].([]any)) }
	})
}

// ranTwice lists one message again at the end, which even a client that sent nothing can see.
func ranTwice(turn int) change {
	return all(requests(func(sent []any) []any { return append(sent, sent[turn]) }), func(s *Scene) { s.ifJoined = nil })
}

// answering seals the result for the request as it was changed on its way.
func answering(alter func(*a2a.Message)) change {
	return func(s *Scene) {
		arrived := *s.sent[0]
		alter(&arrived)
		claim("requests", []any{pki.Must(digest.Request(&arrived))})(s)
	}
}
