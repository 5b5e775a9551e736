package catalogue

import (
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/trust"
)

// chunkCases are what can happen only inside a stream. The honest one has six
// events: two chunks of the report, three of the table, and the final status.
func chunkCases() []group {
	const final = 5
	forged := func(appended bool) a2a.Event {
		return chunk(&a2a.Artifact{ID: "report", Parts: []*a2a.Part{forgedText()}}, appended)
	}
	return []group{
		{"chunks", accepted, cases{
			"two artifacts interleaved":         events(func(e []a2a.Event) { e[1], e[2] = e[2], e[1] }),
			"a draft that is replaced":          inserted(0, forged(false)),
			"an append that starts an artifact": update(0, func(u *a2a.TaskArtifactUpdateEvent) { u.Append = true }),
			"a later chunk's name is ignored":   update(1, func(u *a2a.TaskArtifactUpdateEvent) { u.Artifact.Name = "Invoice" }),
			"lastChunk comes early":             update(0, func(u *a2a.TaskArtifactUpdateEvent) { u.LastChunk = true }),
			"a chunk with no parts":             inserted(1, chunk(&a2a.Artifact{ID: "report", Parts: []*a2a.Part{}}, true)),
			"metadata merged from a later chunk": events(func(e []a2a.Event) {
				artifactOf(e[0]).Metadata, artifactOf(e[1]).Metadata = object{"pages": 1.0}, object{"pages": 2.0}
			}),
			"a snapshot replaces only what it carries": func(s *Scene) {
				snapshot := &a2a.Task{ID: TaskID, ContextID: ContextID, Status: working().Status, Artifacts: s.artifacts[:1]}
				inserted(final, forged(true), snapshot)(s)
			},
			"a snapshot completes the task": events(func(e []a2a.Event) {
				last := e[final].(*a2a.TaskStatusUpdateEvent)
				e[final] = &a2a.Task{ID: TaskID, ContextID: ContextID, Status: last.Status, Metadata: last.Metadata}
			}),
			"an interim message is not the final one": all(func(s *Scene) { s.message = nil }, inserted(1, working())),
			"a chunk after the end":                   inserted(final+1, forged(true)),
		}},
		{"chunks", trust.DigestMismatch, cases{
			"a chunk lost": func(s *Scene) { s.events = func(e []a2a.Event) []a2a.Event { return slices.Delete(e, 3, 4) } },
			"a chunk repeated": func(s *Scene) {
				s.events = func(e []a2a.Event) []a2a.Event { return slices.Insert(e, 1, e[1]) }
			},
			"chunks reordered":                    events(func(e []a2a.Event) { e[3], e[4] = e[4], e[3] }),
			"a chunk slipped in":                  inserted(final, forged(true)),
			"replaced at the last moment":         inserted(final, forged(false)),
			"an append turned into a replacement": update(1, func(u *a2a.TaskArtifactUpdateEvent) { u.Append = false }),
			"metadata slipped into a later chunk": update(1, func(u *a2a.TaskArtifactUpdateEvent) { u.Artifact.SetMeta("approved", true) }),
			"a forged snapshot": inserted(final, &a2a.Task{
				ID: TaskID, ContextID: ContextID, Status: working().Status, Artifacts: []*a2a.Artifact{artifactOf(forged(false))},
			}),
		}},
		{"chunks", trust.SealMissing, cases{
			"an unsealed end before the sealed one": inserted(final, &a2a.TaskStatusUpdateEvent{
				TaskID: TaskID, ContextID: ContextID, Status: a2a.TaskStatus{State: a2a.TaskStateCompleted},
			}),
		}},
		{"A2A 3.4.2", trust.BindingMismatch, cases{
			"a chunk of another task":    update(1, func(u *a2a.TaskArtifactUpdateEvent) { u.TaskID = "t-0" }),
			"a chunk of another context": update(1, func(u *a2a.TaskArtifactUpdateEvent) { u.ContextID = "c-0" }),
			"the end of another task": all(claim("taskId", "t-0"), events(func(e []a2a.Event) {
				e[final].(*a2a.TaskStatusUpdateEvent).TaskID = "t-0"
			})),
		}},
	}
}

func events(alter func([]a2a.Event)) change {
	return func(s *Scene) {
		s.events = func(e []a2a.Event) []a2a.Event {
			alter(e)
			return e
		}
	}
}

func inserted(i int, added ...a2a.Event) change {
	return func(s *Scene) { s.events = func(e []a2a.Event) []a2a.Event { return slices.Insert(e, i, added...) } }
}

func update(i int, alter func(*a2a.TaskArtifactUpdateEvent)) change {
	return events(func(e []a2a.Event) { alter(e[i].(*a2a.TaskArtifactUpdateEvent)) })
}

func artifactOf(event a2a.Event) *a2a.Artifact { return event.(*a2a.TaskArtifactUpdateEvent).Artifact }

func working() *a2a.TaskStatusUpdateEvent {
	status := a2a.TaskStatus{State: a2a.TaskStateWorking, Message: agentMessage("m-interim", "Reading.")}
	return &a2a.TaskStatusUpdateEvent{TaskID: TaskID, ContextID: ContextID, Status: status}
}
