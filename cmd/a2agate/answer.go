package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/opaque"
	taskview "github.com/a2agate/a2agate/internal/view"
	"github.com/a2agate/a2agate/task"
)

// blockLabel names a part by its kind or, if it is an aside, by its role. An aside has
// no heading above it, so its own label must say if it is unverified.
func (p *printer) blockLabel(role answer.Role, kind string, unverified bool) string {
	switch {
	case p.chat && !role.Aside():
		return "Unverified " + strings.ToLower(kind)
	case !role.Aside():
		return kind
	case unverified || p.chat:
		return "Unverified " + role.String()
	case role == answer.Thought:
		return "Thought"
	}
	return "Tool"
}

// content is a task's artifacts and final message, sorted for the text form.
type content struct {
	// asides has the thoughts and tool calls of the artifacts, and then those of the message.
	asides    []*a2a.Artifact
	artifacts []*a2a.Artifact
	message   *a2a.Message
}

// contentOf sorts by package answer's account. A direct reply has no artifacts.
func contentOf(artifacts []*a2a.Artifact, message *a2a.Message, s task.Snapshot) (c content) {
	holders := slices.Clip(artifacts)
	if message != nil {
		holders = append(holders, &a2a.Artifact{Parts: message.Parts, Metadata: message.Metadata})
	}
	for _, a := range holders {
		aside := *a
		aside.Parts = slices.DeleteFunc(slices.Clone(a.Parts), func(p *a2a.Part) bool { return p == nil || !answer.RoleIn(p, a).Aside() })
		if len(aside.Parts) > 0 {
			c.asides = append(c.asides, &aside)
		}
	}
	if s.State().Interrupted() {
		artifacts, message = askedOnce(artifacts, message)
	}
	done := s.Result()
	said := answer.Of(artifacts, message, done != nil && opaque.Open(opaque.Value[taskview.Result](*done)).Pieces)
	c.artifacts = said.Artifacts()
	if parts := said.MessageParts(); len(parts) > 0 || message != nil && len(message.Parts) == 0 {
		c.message = &a2a.Message{ID: message.ID, Role: message.Role, Parts: parts}
	}
	return c
}

// askedOnce puts a question that came in the last artifact in the message, and there alone.
func askedOnce(artifacts []*a2a.Artifact, message *a2a.Message) ([]*a2a.Artifact, *a2a.Message) {
	found := answer.LastOf(artifacts, nil, nil, false)
	last := found.Artifact
	if last == nil {
		return artifacts, message
	}
	once := *cmp.Or(message, new(a2a.Message))
	asked, known := answer.Question(last)
	if len(asked) == 0 || answer.Render(&a2a.Message{Parts: asked}) != answer.Render(message) {
		// A reply must name the call that waits for it, which the message may only tell of.
		isCall := func(p *a2a.Part) bool { return p != nil && answer.RoleOf(p, nil) == answer.Asked }
		if calls := slices.DeleteFunc(slices.Clone(last.Parts), func(p *a2a.Part) bool { return !isCall(p) }); len(calls) > 0 &&
			!slices.ContainsFunc(once.Parts, isCall) {
			once.Parts = slices.Concat(once.Parts, calls)
			return artifacts, &once
		}
		return artifacts, message
	}
	switch worded := !slices.Contains(last.Parts, asked[0]); { // its first part then puts the others in words
	case worded && known:
		once.Parts = asked[:1]
	case worded:
		once.Parts = asked[1:]
	}
	return artifacts[:slices.Index(artifacts, found.Run[0])], &once
}

// renderAnswer writes a result's artifacts and message under these labels, less what has been shown live.
func (p *printer) renderAnswer(artifactLabel, messageLabel string, artifacts []*a2a.Artifact, message *a2a.Message, s task.Snapshot) {
	if p.verbose {
		for _, a := range artifacts {
			if !p.displayed || p.signs() {
				p.renderArtifact(artifactLabel, a)
			}
		}
		p.renderMessage(messageLabel, message)
		return
	}
	c := contentOf(artifacts, message, s)
	if p.live != nil && !p.signs() && p.live.stands(artifacts) {
		p.live.conclude(c)
		return
	}
	p.live.close()
	p.text.endBlock()
	for _, a := range c.asides {
		p.renderParts(a, s.Result() == nil && p.signs())
	}
	for _, a := range c.artifacts {
		p.renderArtifact(artifactLabel, a)
	}
	p.renderMessage(messageLabel, c.message)
}
