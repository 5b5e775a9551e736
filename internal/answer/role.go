package answer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Role is what a part is to the answer.
type Role int

// The roles. A part has the first unless a framework marks it.
const (
	Said Role = iota
	// Draft is text that is to be given again in full.
	Draft
	// Asked is a question, such as a call of a tool that the caller must answer.
	Asked
	Thought
	// Tool is a call of a tool, or its result.
	Tool
)

func (r Role) String() string {
	return [...]string{"answer", "draft", "question", "thought", "tool"}[r]
}

// Aside reports whether a part with this role is never a part of what a message says.
func (r Role) Aside() bool { return r >= Thought }

// roleKey is the member of a gathered part's metadata that keeps its role, once its message is gone.
const roleKey = "a2agate.role"

// RoleOf returns the role of a part, given the metadata of the message or artifact that holds it.
func RoleOf(part *a2a.Part, holder map[string]any) Role {
	return cmp.Or(marked(part.Metadata), marked(holder))
}

// RoleIn is [RoleOf] for a part of an artifact, whose name may give the role.
func RoleIn(part *a2a.Part, artifact *a2a.Artifact) Role {
	return cmp.Or(named(artifact), RoleOf(part, artifact.Metadata))
}

func named(artifact *a2a.Artifact) (role Role) {
	for i := 0; artifact.Name != "" && role == Said && i < len(frameworks); i++ {
		role = frameworks[i].artifacts[artifact.Name]
	}
	return role
}

func marked(metadata map[string]any) (role Role) {
	for i := 0; len(metadata) > 0 && role == Said && i < len(frameworks); i++ {
		role = find(frameworks[i].marks, metadata)
	}
	return role
}

// shaped returns the role that a data part's own members give it.
func shaped(part *a2a.Part) (role Role) {
	data := jsonval.Members(part.Data())
	for i := 0; len(data) > 0 && role == Said && i < len(frameworks); i++ {
		role = find(frameworks[i].shapes, data)
	}
	return role
}

func find(marks []mark, object map[string]any) Role {
	for _, m := range marks {
		if value, ok := object[m.key]; ok && (m.value == nil || value == m.value) {
			return m.role
		}
	}
	return Said
}

// isSuperseded reports whether a draft artifact's final one is among names.
func isSuperseded(draft string, names map[string]bool) bool {
	return slices.ContainsFunc(frameworks, func(f framework) bool {
		return slices.ContainsFunc(f.finals[draft], func(final string) bool { return names[final] })
	})
}

// Supersedes reports whether an artifact gives a draft again in full, by their names.
func Supersedes(final, draft *a2a.Artifact) bool {
	return isSuperseded(draft.Name, map[string]bool{final.Name: true})
}

func isStock(said string) bool {
	return slices.ContainsFunc(frameworks, func(f framework) bool { return f.stock != "" && f.stock == said })
}

// Stands reports whether a completion's message, which may be nil, has text that may be the answer.
func Stands(final *a2a.Message) bool {
	said := Text(final)
	return said != "" && !isStock(said)
}

// StandsAlone is [Stands] for a text that is neither a last token nor only says that the work is done.
func StandsAlone(final *a2a.Message) bool {
	said := Text(final)
	return Stands(final) && said[0] != ' ' && strings.TrimFunc(said, unicode.IsPunct) != "" && !isClosing(said)
}
