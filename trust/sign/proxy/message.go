package proxy

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// structureBytes is how much memory a request's parts and metadata may take besides their text: room
// for some 25,000 parts, or members of one object. A data part's rows take none.
const structureBytes = 6 << 20

var errDense = &refusal{
	a2a.NewError(a2a.ErrInvalidParams, "the message has too many parts or members for its signing proxy: send a table as one data part"),
	http.StatusRequestEntityTooLarge,
}

// sent is a send's message, with its content still in the request's params.
type sent struct {
	a2a.Message
	parts, references jsonval.Span
	key               ledger.Key
	malformed         error // its key is
}

// readTurn reads a send's message for the ledger, and notes the edits that the upstream's copy needs.
func (c *call) readTurn() (*ledger.Turn, error) {
	params := c.paramsOrNone()
	s, m, messages := newScanner(params), new(sent), 0
	for name := range s.members("message", "request", "msg", "configuration", "tenant") {
		switch name {
		case "configuration":
			c.scanConfiguration(s, params)
		case "tenant":
			s.Skip()
		default:
			if messages++; messages > 1 {
				s.Fail(fmt.Errorf("expected one message, found %q too: %w", name, errAmbiguous))
			}
			c.scanMessage(s, params, m)
		}
	}
	c.edits = append(c.edits, s.respelt...)
	if err := errors.Join(s.finish(), m.malformed); err != nil {
		return nil, err
	}
	c.messageID = m.ID
	turn := &ledger.Turn{Key: m.key, Task: m.TaskInfo(), Tenant: c.Tenant, Unwatched: c.spoken.old, Streams: c.Op.Streams()}
	turn.ChosenID = !ledger.LooksRandom(m.ID)
	err := c.hash(params, m, turn)
	if turn.Mark == "" {
		turn.Mark = ledger.MarkOf(m.ID, nil)
	}
	if !c.verifies(turn.Key) && c.ctx.Err() == nil {
		err = nil // it has no need of a seal
	}
	return turn, err
}

// scanConfiguration has the upstream answer with the task's whole history, which its seal is held against.
func (c *call) scanConfiguration(s *scanner, params []byte) {
	start, respelt := s.Start(), len(s.respelt)
	for range s.members("historyLength", "returnImmediately", "acceptedOutputModes", "taskPushNotificationConfig") {
		s.Skip()
	}
	if c.HistoryLength == nil || *c.HistoryLength < 0 || c.spoken.old {
		return
	}
	whole, edits := s.Since(start), s.respelt[respelt:]
	isLength := func(name []byte) bool { return string(name) == "historyLength" }
	c.edits = append(c.edits, whole.Replace(jsonval.Without(bytes.Join(whole.Edited(params, edits), nil), isLength)))
	c.historyLength, c.HistoryLength, s.respelt = c.HistoryLength, nil, s.respelt[:respelt]
}

func (c *call) scanMessage(s *scanner, params []byte, m *sent) {
	for name := range s.members("messageId", "taskId", "contextId", "referenceTaskIds", "metadata", "parts", "content") {
		switch start := s.Start(); name {
		case "messageId":
			m.ID = s.Text()
		case "taskId":
			m.TaskID = a2a.TaskID(s.Text())
		case "contextId":
			m.ContextID = s.Text()
		case "referenceTaskIds":
			m.references = s.Span()
		case "metadata":
			if s.scanKey(m) {
				isKey := func(name []byte) bool { return string(name) == profile.KeyMember }
				c.edits = append(c.edits, s.Since(start).Replace(jsonval.Without(s.Since(start).Of(params), isKey)))
			}
		default:
			if m.parts.Len() > 0 {
				s.Fail(fmt.Errorf("expected parts or content, found both: %w", errAmbiguous))
			}
			s.scanParts()
			m.parts = s.Since(start)
		}
	}
}

func (s *scanner) scanKey(m *sent) (found bool) {
	for name := range s.Members {
		if string(name) != profile.KeyMember {
			s.Skip()
			continue
		}
		found = true
		m.key, m.malformed = ledger.ParseKey(s.Text())
	}
	return found
}

func (s *scanner) scanParts() {
	respelt := len(s.respelt)
	for range s.Elements {
		for range s.members("text", "raw", "url", "data", "file", "metadata", "filename", "mediaType") {
			s.Skip()
		}
		s.respelt = s.respelt[:respelt] // there may be too many parts to edit
	}
}

// hash gives a turn its message's digest and mark.
func (c *call) hash(params []byte, m *sent, turn *ledger.Turn) error {
	d, parts := c.decoder(c.spoken, true), m.parts.Of(params)
	weight := weigh(d, parts) + weigh(d, m.references.Of(params))
	if weight > structureBytes {
		return errDense
	}
	return c.budget.decode(c.ctx, weight+int64(len(parts)), func() (err error) {
		if len(parts) > 0 {
			m.Parts, err = d.Parts(parts)
		}
		if err == nil && m.references.Len() > 0 {
			err = json.Unmarshal(m.references.Of(params), &m.ReferenceTasks)
		}
		if err == nil {
			err = wire.Exact(m.Parts, nil)
		}
		if err == nil {
			turn.Request, err = digest.Request(&m.Message)
		}
		if err != nil {
			return a2a.NewError(a2a.ErrInvalidParams, "no seal could list the message: "+err.Error())
		}
		c.writtenParts = sha256.Sum256(parts)
		if turn.Mark = ledger.MarkOf(m.ID, m.Parts); c.translates() {
			c.parts.Span, c.parts.decoded = m.parts, m.Parts
		}
		return nil
	})
}

// weigh is [wire.Decoder.Weight], less the trouble for a text too short to matter.
func weigh(d wire.Decoder, text []byte) int64 {
	if len(text) < 4<<10 {
		return 0
	}
	return d.Weight(text)
}
