package proxy

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

// item is an event in the caller's dialect, as bytes and the edits to make in them.
type item struct {
	wire.Place
	text []byte
	// native says that all of the text is for the caller, envelope and all.
	native bool
	// wholeHistory says that it is a task with all the history that the upstream keeps.
	wholeHistory bool

	// The edits: a status message in place of its own, and a seal under a member of its metadata.
	message      []byte
	member, seal string
}

// newItem translates one of the upstream's events, if the caller needs that.
func (c *call) newItem(text []byte, at wire.Place, native bool) (*item, error) {
	it := &item{Place: at, text: text, native: native}
	if c.translates() {
		return c.translate(it, c.face.speech)
	}
	return it, nil
}

func (c *call) translate(it *item, from speech) (translated *item, _ error) {
	err := c.decode(it, c.decoder(from, false), true, func(event a2a.Event) (err error) {
		if c.successor != "" && event.TaskInfo().TaskID == c.successor {
			wire.SetTaskID(event, c.TaskID)
		}
		translated, err = c.write(event, it.Whole.Of(it.text))
		return err
	})
	return translated, err
}

// errDenseAnswer is for an event that would take more memory, once decoded, than one call may have.
var errDenseAnswer = fmt.Errorf("%w: it has too many parts or members for its signing proxy's --max-bytes-in-flight",
	a2a.ErrInvalidAgentResponse)

// decode gives use an event's content, which it must not keep unless it counts it. Without all, the
// event lacks its history and its metadata.
func (c *call) decode(it *item, d wire.Decoder, all bool, use func(a2a.Event) error) error {
	weight := weigh(d, it.Artifacts.Of(it.text)) + weigh(d, it.Message.Of(it.text))
	if all || it.Artifacts.Len()+it.Message.Len() == 0 && it.Parts.Len() > 0 {
		weight = weigh(d, it.Whole.Of(it.text))
	}
	if weight > max(c.config.MaxBytesInFlight/2, decodingBytes) {
		return errDenseAnswer
	}
	return c.budget.decode(c.ctx, weight+int64(it.Whole.Len()), func() error {
		event, err := d.Event(it.text, it.Place, all)
		if err != nil {
			return err
		}
		return use(event)
	})
}

// write makes an item of an event, with the members of its original, if any, that the proxy doesn't know.
func (c *call) write(event a2a.Event, original []byte) (*item, error) {
	text, err := c.encoder(c.spoken).Event(make([]byte, 0, len(original)+len(original)/16+512), event)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", a2a.ErrInvalidAgentResponse, err)
	}
	if original != nil {
		text = wire.KeepUnknown(text, original)
	}
	at, err := c.decoder(c.spoken, false).Locate(text, event)
	return &item{Place: at, text: text}, err
}

// edits returns those to make in an item's text. No metadata under the profile's names is passed to a caller that may verify.
func (c *call) editsOf(it *item) (edits []jsonval.Edit) {
	if it.message != nil {
		edits = append(edits, it.Status.Set(it.text, "message", it.Message, it.message))
	}
	if metadata := it.Metadata.Of(it.text); it.seal != "" || !c.spoken.old && bytes.Contains(metadata, []byte(digest.Reserved)) {
		if len(metadata) == 0 {
			metadata = []byte("{}")
		}
		metadata = jsonval.Without(metadata, func(name []byte) bool { return strings.HasPrefix(string(name), digest.Reserved) })
		if it.seal != "" {
			metadata = withSeal(metadata, it.member, it.seal)
		}
		edits = append(edits, it.Whole.Set(it.text, "metadata", it.Metadata, metadata))
	}
	if most := c.historyLength; most != nil {
		if messages := it.history(); len(messages) > *most {
			end := it.History.End - len("]")
			if *most > 0 {
				end = messages[len(messages)-*most].Start
			}
			edits = append(edits, jsonval.Span{Start: messages[0].Start, End: end}.Replace())
		}
	}
	return edits
}

// withSeal adds a last member to an object. Neither its name nor a compact JWS needs escapes.
func withSeal(metadata []byte, member, seal string) []byte {
	open := bytes.TrimSpace(metadata[:bytes.LastIndexByte(metadata, '}')])
	sealed := append(make([]byte, 0, len(open)+len(member)+len(seal)+len(`,"":""}`)), open...)
	if len(open) > len("{") {
		sealed = append(sealed, ',')
	}
	for _, piece := range []string{`"`, member, `":"`, seal, `"}`} {
		sealed = append(sealed, piece...)
	}
	return sealed
}

// history returns where each message of a task's history lies.
func (it *item) history() (messages []jsonval.Span) {
	if it.History.Len() == 0 {
		return nil
	}
	r := jsonval.NewReader(it.History.Of(it.text), false, jsonval.MaxDepth)
	defer r.Close() // the outline has checked the text
	for range r.Elements {
		at := r.Span()
		messages = append(messages, jsonval.Span{Start: it.History.Start + at.Start, End: it.History.Start + at.End})
	}
	return messages
}
