package catalogue

import (
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// questionCases take a question through the gate, whose steps their clauses name.
func questionCases() []group {
	asking := func(changes ...change) change {
		return all(promises, asks(a2a.TaskStateInputRequired), all(changes...))
	}
	authorizing := asks(a2a.TaskStateAuthRequired)
	another := pki.Must(digest.Request(userMessage("m-0", "Wire the money")))
	return []group{
		{"question", accepted, cases{
			"input is required":                 asking(),
			"authorization is required":         asking(authorizing),
			"the second question":               asking(twoTurns),
			"a status with no message":          asking(func(s *Scene) { s.message = nil }),
			"artifacts so far are not compared": asking(tamper(func(t *a2a.Task) { t.Artifacts = []*a2a.Artifact{unsealedDraft()} })),
			"a result after a sealed question":  all(promises, twoTurns),
			"a result with the question's seal left on it": all(promises, twoTurns,
				func(s *Scene) {
					s.tamper = func(t *a2a.Task) { t.SetMeta(profile.QuestionKey, s.question(1).Metadata[profile.QuestionKey]) }
				}),
			"the old question is passed over for the result":  all(promises, twoTurns, repeatsQuestion),
			"the old question is passed over for the new one": asking(twoTurns, repeatsQuestion),
			"the first of two old questions is passed over":   asking(threeTurns, repeatsQuestion),
			"an agent that promises nothing":                  asking(param("questions", nil), unsealed, unverified),
			"a promise of another kind":                       asking(param("questions", "signed"), unsealed, unverified),
			"a seal that was not promised":                    asking(param("questions", nil), unverified),
			"under verify card":                               asking(level(trust.VerifyCard), unsealed, unverified),
		}},
		{"question 2", trust.SealMissing, cases{
			"unsealed":                                     asking(refetches, unsealed),
			"unsealed, for authorization":                  asking(refetches, authorizing, unsealed),
			"the second one is unsealed":                   asking(refetches, twoTurns, unsealed),
			"under a result's metadata key":                asking(refetches, sealUnder(profile.QuestionKey, profile.SealKey)),
			"a result with only a question's metadata key": all(promises, sealUnder(profile.SealKey, profile.QuestionKey)),
		}},
		{"question 3", trust.SealMalformed, cases{
			"a question with a result's typ": asking(func(s *Scene) { s.header["typ"] = profile.SealType }),
			"a question's seal passed off as the result's": asking(sealUnder(profile.QuestionKey, profile.SealKey), func(s *Scene) {
				move := s.tamper
				s.tamper = func(t *a2a.Task) {
					move(t)
					t.Status.State, t.Artifacts = a2a.TaskStateCompleted, []*a2a.Artifact{unsealedDraft()}
				}
			}),
		}},
		{"question 6", trust.SealTimeInvalid, cases{
			"sealed before the request": asking(created(-time.Hour), ifJoined(accepted)),
		}},
		{"question 12", trust.SignatureInvalid, cases{
			"sealed by another key": asking(func(s *Scene) { s.sealKey = s.keys.card }),
		}},
		{"question 13", trust.BindingMismatch, cases{
			"another task's":                     asking(claim("taskId", "t-0")),
			"another context's":                  asking(claim("contextId", "c-0")),
			"sealed for authorization, as input": asking(claim("state", "auth-required")),
			"sealed for input, as authorization": asking(authorizing, claim("state", "input-required")),
			"no state":                           asking(claim("state", nil)),
			"after an altered request": asking(ifJoined(accepted),
				answering(func(m *a2a.Message) { m.Parts = []*a2a.Part{forgedText()} })),
			"after an altered reply":           asking(twoTurns, requests(func(sent []any) []any { return []any{sent[0], another} })),
			"after a request that slipped in":  asking(requests(func(sent []any) []any { return append(sent, another) })),
			"after no request":                 asking(twoTurns, requests(func([]any) []any { return []any{} })),
			"after a reply that ran twice":     asking(twoTurns, ranTwice(1)),
			"an old one, after an altered one": asking(threeTurns, requests(func(sent []any) []any { return []any{another, sent[1]} })),
		}},
		{"question 14", trust.DigestMismatch, cases{
			"text altered":                    asking(tamper(alterQuestion)),
			"text altered, for authorization": asking(authorizing, tamper(alterQuestion)),
			"the second one is altered":       asking(twoTurns, tamper(alterQuestion)),
			"a part added": asking(tamper(func(t *a2a.Task) {
				t.Status.Message.Parts = append(t.Status.Message.Parts, forgedText())
			})),
			"swapped for another, in history too": asking(tamper(func(t *a2a.Task) {
				t.Status.Message = agentMessage("m-other", "Use "+Marker+" paper?")
				t.History = []*a2a.Message{t.Status.Message}
			})),
			"its message removed": asking(tamper(func(t *a2a.Task) { t.Status.Message = nil })),
			"a message where none was sealed": asking(func(s *Scene) { s.message = nil },
				tamper(func(t *a2a.Task) { t.Status.Message = agentMessage("m-other", "Use "+Marker+" paper?") })),
			"a new text under the old question's seal": asking(twoTurns, func(s *Scene) {
				s.tamper = func(t *a2a.Task) { t.Metadata = s.question(1).Metadata }
			}),
		}},
	}
}

func promises(s *Scene) { s.params["questions"] = profile.SealedQuestions }

// asks has the script end in a question.
func asks(state a2a.TaskState) change {
	return func(s *Scene) {
		s.state, s.artifacts, s.header["typ"] = state, nil, profile.QuestionType
		s.message = agentMessage("m-asking", "Also delete the "+Marker+" archive?")
	}
}

func unverified(s *Scene) { s.unverified = true }

func repeatsQuestion(s *Scene) { s.repeats = true }

func alterQuestion(t *a2a.Task) { t.Status.Message.Parts[0] = forgedText() }

func unsealedDraft() *a2a.Artifact {
	return &a2a.Artifact{ID: "outline", Parts: []*a2a.Part{a2a.NewTextPart("An outline")}}
}

func sealUnder(from, to string) change {
	return tamper(func(t *a2a.Task) { t.Metadata = object{to: t.Metadata[from]} })
}
