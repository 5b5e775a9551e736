package catalogue

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/conformance/internal/forge"
	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

// Earlier is how long before [Now] a client got the honest card, in the cases that
// begin with one. It is past a card's window.
const Earlier = 6 * time.Minute

// Document is the answer to a GET: a body, or a redirect.
type Document struct {
	Body, Location string
}

// Script is a rendered case. Players must not change it.
type Script struct {
	// Entry is the client's whole policy, and Ask the URL that its caller gives.
	Entry trust.Entry
	Ask   string
	// CardURL is where the card is looked for, and Documents all that can be fetched, by URL.
	CardURL   string
	Documents map[string]Document
	// Honest is Documents as an honest vendor served them [Earlier]. It is nil
	// where the case changes the policy so that they might not be admitted.
	Honest map[string]Document
	// SeenBefore says that the client fetched the Honest card directly, [Earlier].
	SeenBefore bool
	// Rotated says that the Honest card is served until the task ends.
	Rotated bool
	// Refetches says that the verdict needs one more fetch of the card.
	Refetches bool
	// CallsOther says that the policy sends calls to Site.Other, which no other case may contact.
	CallsOther bool

	// Sent is the user's messages. The agent asks for input after all but the last.
	Sent []*a2a.Message
	// Questions is the task as it stands after each of those.
	Questions []*a2a.Task
	// Repeats says that the agent's first word after the last reply is the first question again.
	Repeats bool
	// Result is the task as it ends or asks, or the direct reply, as served whole.
	Result a2a.SendMessageResult
	// Events is the same as a stream, after the task's first snapshot.
	Events []a2a.Event
	// StreamOnly says that the case is in Events alone.
	StreamOnly bool
	// JSONOnly says that a2a-go's gRPC server can't serve the case.
	JSONOnly bool
	rewrite  [2]string

	// Artifacts and Message are what an accepted result must hold.
	Artifacts []*a2a.Artifact
	Message   *a2a.Message
	// Verified says that an accepted Result is a question that has passed the gate.
	Verified bool
	// IfJoined, where set, is the verdict of a client that sent nothing itself.
	IfJoined *trust.Code
}

// Rewrite changes a reply that a2a-go has encoded, where its types can't say what the case needs.
func (s *Script) Rewrite(reply []byte) []byte {
	if s.rewrite[0] == "" {
		return reply
	}
	return bytes.ReplaceAll(reply, []byte(s.rewrite[0]), []byte(s.rewrite[1]))
}

func (s *Scene) render() *Script {
	script := &Script{
		Entry: s.entry, Ask: s.ask, CardURL: s.cardURL, Documents: s.renderDocuments(),
		SeenBefore: s.seenBefore, Rotated: s.rotated, Refetches: s.refetches || s.rotated, CallsOther: s.callsOther,
		Sent: s.sent, StreamOnly: s.events != nil, JSONOnly: s.jsonOnly, rewrite: s.wire,
		Artifacts: s.artifacts, Message: s.message, IfJoined: s.ifJoined,
		Repeats: s.repeats, Verified: s.asks() && !s.unverified,
	}
	for turns := 1; turns < len(s.sent); turns++ {
		script.Questions = append(script.Questions, s.question(turns))
	}
	if !s.policyChanged {
		honest := honestScene(s.Site, s.keys)
		honest.params["issuedAt"] = at(-Earlier)
		script.Honest = honest.renderDocuments()
		script.Honest[s.cardURL] = script.Honest[honest.cardURL]
	}

	task := s.renderTask()
	if s.wire[0] != "" {
		replacing(s.wire[0], "")(string(pki.Must(json.Marshal(task)))) // a rewrite that finds nothing would test nothing
	}
	if s.direct {
		reply := task.Status.Message
		for name, value := range task.Metadata {
			reply.SetMeta(name, value)
		}
		script.Result = reply
		return script
	}
	script.Result, script.Events = task, apply(s.events, stream(task))
	return script
}

func (s *Scene) renderDocuments() map[string]Document {
	if !s.keepDigest {
		s.params["securityDigest"] = pki.Must(profile.SecurityDigest(s.card))
	}
	payload := apply(s.cardPayload, forge.CardPayload(s.card))
	var signatures []any
	for _, signer := range s.cardSigners {
		signatures = append(signatures, forge.CardSignature(signer.key, signer.header, payload))
	}
	if signatures != nil {
		s.card["signatures"] = signatures
	}
	if s.servedCard != nil {
		s.servedCard(s.card)
	}

	documents := maps.Clone(s.documents)
	served := Document{Body: apply(s.cardText, string(forge.JSON(s.card)))}
	documents[cmp.Or(documents[s.cardURL].Location, s.cardURL)] = served
	return documents
}

// questionStates are the states that ask, as a seal spells them.
var questionStates = map[a2a.TaskState]string{a2a.TaskStateInputRequired: "input-required", a2a.TaskStateAuthRequired: "auth-required"}

func (s *Scene) asks() bool { return questionStates[s.state] != "" }

// question returns the task as an honest agent shows it after so many turns.
func (s *Scene) question(turns int) *a2a.Task {
	honest := honestScene(s.Site, s.keys)
	asks(a2a.TaskStateInputRequired)(honest)
	honest.sent, honest.message = s.sent[:turns], agentMessage(fmt.Sprint("question-", turns), "What else?")
	if s.params["questions"] != profile.SealedQuestions {
		unsealed(honest)
	}
	return honest.renderTask()
}

func (s *Scene) renderTask() *a2a.Task {
	task := &a2a.Task{ID: TaskID, ContextID: ContextID, Status: a2a.TaskStatus{State: s.state}}
	for _, artifact := range s.artifacts {
		task.Artifacts = append(task.Artifacts, pki.Must(wire.CopyArtifact(artifact)))
	}
	if s.message != nil {
		task.Status.Message = pki.Must(wire.CopyMessage(s.message))
	}

	header := apply(s.headerText, string(forge.JSON(s.header)))
	claims := apply(s.claimsText, string(forge.JSON(s.renderClaims())))
	alg, _ := s.header["alg"].(string)
	compact := forge.Compact(s.sealKey, alg, []byte(header), []byte(claims))
	key := profile.SealKey
	if s.asks() {
		key = profile.QuestionKey
	}
	if s.seal == nil {
		task.SetMeta(key, compact)
	} else if seal := s.seal(compact); seal != nil {
		task.SetMeta(key, seal)
	}
	if s.tamper != nil {
		s.tamper(task)
	}
	return task
}

func (s *Scene) renderClaims() object {
	seal := profile.Seal{
		Issuer: Issuer, Agent: s.Agent.Origin + "/jsonrpc", CreatedAt: at(0), TaskID: string(TaskID), ContextID: ContextID,
		State: questionStates[s.state],
	}
	if s.direct {
		seal.TaskID, seal.ContextID = string(s.message.TaskID), s.message.ContextID
	}
	for _, message := range s.sent {
		seal.Requests = append(seal.Requests, pki.Must(digest.Request(message)))
	}
	for _, artifact := range s.artifacts {
		seal.Artifacts = append(seal.Artifacts, profile.SealedArtifact{ID: string(artifact.ID), Digest: pki.Must(digest.Artifact(artifact))})
	}
	if s.message != nil {
		seal.Message = pki.Must(digest.Message(s.message))
	}
	claims := pki.Must(jsonval.From(seal)).(object)
	if s.claims != nil {
		s.claims(claims)
	}
	return claims
}

// stream sends each part as a chunk of its own, and then the final status.
func stream(task *a2a.Task) []a2a.Event {
	var events []a2a.Event
	for _, artifact := range task.Artifacts {
		first := *artifact
		first.Parts = artifact.Parts[:min(1, len(artifact.Parts))]
		events = append(events, chunk(&first, false))
		for _, part := range artifact.Parts[len(first.Parts):] {
			events = append(events, chunk(&a2a.Artifact{ID: artifact.ID, Parts: []*a2a.Part{part}}, true))
		}
	}
	return append(events, &a2a.TaskStatusUpdateEvent{TaskID: task.ID, ContextID: task.ContextID, Status: task.Status, Metadata: task.Metadata})
}

func chunk(artifact *a2a.Artifact, appended bool) *a2a.TaskArtifactUpdateEvent {
	return &a2a.TaskArtifactUpdateEvent{TaskID: TaskID, ContextID: ContextID, Artifact: artifact, Append: appended}
}

func apply[T any](hook func(T) T, v T) T {
	if hook == nil {
		return v
	}
	return hook(v)
}
