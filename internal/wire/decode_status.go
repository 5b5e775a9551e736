package wire

import (
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

func (p *parser) status() (s a2a.TaskStatus, present bool) {
	switch p.Kind() {
	case '"': // the bare state
		s.State = ParseState(p.Label())
		return s, s.State != a2a.TaskStateUnspecified
	case '{':
		present = true
	}
	for name := range p.Members {
		switch string(name) {
		case "state":
			s.State = ParseState(p.Label())
		case "message", "update":
			s.Message = p.message()
		case "timestamp":
			s.Timestamp = parseTime(p.Text())
		default:
			p.Skip()
		}
	}
	return s, present
}

// ParseState reads a state in any dialect's spelling, or as its enum number.
// One that it doesn't know is unspecified.
func ParseState(s string) a2a.TaskState {
	if state := a2a.TaskStateFromString(s); state != a2a.TaskStateUnspecified {
		return state
	}
	switch enumName(s, "taskstate") {
	case "submitted", "1":
		return a2a.TaskStateSubmitted
	case "working", "2":
		return a2a.TaskStateWorking
	case "completed", "3":
		return a2a.TaskStateCompleted
	case "failed", "4":
		return a2a.TaskStateFailed
	case "canceled", "cancelled", "5":
		return a2a.TaskStateCanceled
	case "inputrequired", "6":
		return a2a.TaskStateInputRequired
	case "rejected", "7":
		return a2a.TaskStateRejected
	case "authrequired", "8":
		return a2a.TaskStateAuthRequired
	}
	return a2a.TaskStateUnspecified
}

func parseRole(s string) a2a.MessageRole {
	if role := a2a.MessageRole(s); role == a2a.MessageRoleAgent || role == a2a.MessageRoleUser {
		return role
	}
	switch enumName(s, "role") {
	case "user", "1":
		return a2a.MessageRoleUser
	case "agent", "assistant", "2":
		return a2a.MessageRoleAgent
	}
	return a2a.MessageRoleUnspecified
}

// enumName folds case and separators, and drops the enum's prefix.
func enumName(s, prefix string) string {
	return strings.TrimPrefix(strings.Map(func(r rune) rune {
		switch {
		case r == '-' || r == '_' || r == ' ' || r == '.':
			return -1
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		}
		return r
	}, s), prefix)
}

// parseTime reads RFC 3339, and the zoneless forms that Python and Java write,
// as UTC. Any other timestamp is dropped.
func parseTime(s string) *time.Time {
	layouts := [...]string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00", time.DateTime, "2006-01-02T15:04:05Z0700"}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, s); err == nil {
			return &t
		}
	}
	return nil
}
