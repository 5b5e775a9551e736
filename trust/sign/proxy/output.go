package proxy

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

// heartbeatGap is the least time between the comments that stand in for the upstream's.
const heartbeatGap = time.Second

// output is the response to a call. A write that fails ends the caller's context, so its error isn't looked at.
type output struct {
	w      http.ResponseWriter
	spoken speech
	id     []byte // JSON-RPC's, as it was written
	// historyLength is how much of a history the caller wants, where the upstream is asked for all of it.
	historyLength *int

	// What the upstream answered with, to be passed on.
	passed       http.Header
	passedStatus int
	answeredAt   time.Time

	status int  // once the header is written
	broken bool // the response must end as a broken one

	framing
}

// framing is the state of a response that is a stream.
type framing struct {
	// isEvents says that the upstream's is of server-sent events, and copies that its bytes are passed on as they are.
	isEvents, copies bool
	pending          []byte // of those
	// The fields of the upstream's last event.
	eventType string
	eventID   []byte
	// retry is the upstream's time to wait before reconnecting, and toldRetry the last that the caller was given.
	retry, toldRetry string

	heard, unflushed bool // since the last flush
	written          time.Time
}

func (o *output) answeredWith(resp *http.Response, native bool) {
	o.passed, o.answeredAt = make(http.Header, len(resp.Header)), time.Now()
	if copyHeader(o.passed, resp.Header, aboutBytes...); native {
		o.passedStatus = resp.StatusCode
		return
	}
	nameExtensionsTwice(o.passed)
	o.passed.Del("Content-Type")
	o.passed.Del("A2A-Version")
}

func (o *output) writeHeader(status int, contentType string) {
	h := o.w.Header()
	maps.Copy(h, o.passed)
	if contentType != "" || h["Content-Type"] == nil {
		h["Content-Type"] = []string{cmp.Or(contentType, "application/json")}
	}
	o.status = cmp.Or(status, o.passedStatus, http.StatusOK)
	o.w.WriteHeader(o.status)
}

// reply writes the whole of a response.
func (o *output) reply(status int, contentType string, pieces ...[]byte) {
	length := 0
	for _, piece := range pieces {
		length += len(piece)
	}
	o.w.Header()["Content-Length"] = []string{strconv.Itoa(length)}
	if o.writeHeader(status, contentType); length <= smallBytes { // each write sets two deadlines
		pieces = [][]byte{bytes.Join(pieces, nil)}
	}
	o.write(pieces...)
}

func (o *output) write(pieces ...[]byte) {
	for _, piece := range pieces {
		_, _ = o.w.Write(piece)
	}
}

// enveloped puts a "result" or an "error" in the caller's binding.
func (o *output) enveloped(member string, pieces ...[]byte) [][]byte {
	opening := `{"` + member + `":`
	switch {
	case !o.spoken.rest:
		opening = `{"jsonrpc":"2.0","id":` + cmp.Or(string(o.id), "null") + "," + opening[1:]
	case member == "result":
		return pieces
	}
	return enclosed(opening, pieces, "}")
}

func enclosed(opening string, pieces [][]byte, closing string) [][]byte {
	return append(append([][]byte{[]byte(opening)}, pieces...), []byte(closing))
}

// render returns an item as the answer to the call, or as one of its events.
func (c *call) render(it *item) [][]byte {
	if it.native {
		return jsonval.Span{End: len(it.text)}.Edited(it.text, c.editsOf(it))
	}
	pieces := it.Whole.Edited(it.text, c.editsOf(it))
	if (c.Op.Sends() || c.Op.Streams()) && c.spoken.dialect() != wire.JSONRPC03 {
		pieces = enclosed(`{"`+wire.Wrapper(it.Event)+`":`, pieces, "}")
	}
	return c.enveloped("result", pieces...)
}

// beginStream prepares for the upstream's stream. A caller of 0.3 gets no seal, and so gets it byte for byte.
func (o *output) beginStream(isEvents, native bool) {
	o.isEvents, o.copies, o.written = isEvents, native && o.spoken.old, time.Now()
	if o.copies || isEvents && native {
		o.openStream()
	}
}

func (o *output) openStream() {
	switch o.unflushed = true; {
	case o.status != 0:
	case o.copies:
		o.w.Header()["Content-Type"] = nil // unless the upstream gave one
		maps.Copy(o.w.Header(), o.passed)
		o.status = o.passedStatus
		o.w.WriteHeader(o.status)
	case o.isEvents && o.passedStatus != 0:
		o.writeHeader(0, "")
	default:
		o.w.Header().Set("Cache-Control", "no-cache")
		o.w.Header().Set("X-Accel-Buffering", "no")
		o.writeHeader(0, "text/event-stream")
	}
}

// event writes one, with the type and the id that the upstream gave it.
func (o *output) event(pieces ...[]byte) {
	if o.copies {
		return
	}
	o.openStream()
	if o.retry != o.toldRetry {
		o.write([]byte("retry: " + o.retry + "\n"))
		o.toldRetry = o.retry
	}
	if len(o.eventID) > 0 {
		o.write([]byte("id: "), o.eventID, []byte("\n"))
	}
	if o.eventType != "" {
		o.write([]byte("event: " + o.eventType + "\n"))
	}
	o.write([]byte("data: "))
	for _, piece := range pieces {
		for _, lineEnd := range []byte("\r\n") { // which JSON has only between its tokens
			for rest, i := piece, bytes.IndexByte(piece, lineEnd); i >= 0; i = bytes.IndexByte(rest, lineEnd) {
				rest[i], rest = ' ', rest[i+1:]
			}
		}
		o.write(piece)
	}
	o.write([]byte("\n\n"))
	o.heard, o.written, o.eventID = false, time.Now(), nil
}

// passUnknown passes on an event that is none of A2A's, to a caller that speaks as the upstream does.
func (o *output) passUnknown(text []byte, native bool) {
	if native && len(text) > 0 {
		o.event(text)
	}
}

// received notes bytes of the upstream's stream.
func (o *output) received(read []byte) {
	if o.heard = true; o.copies {
		o.pending = append(o.pending, read...)
	}
}

// flush sends what is ready. If bytes have come and no event has followed, it shows the caller that the stream is alive.
func (o *output) flush() {
	switch {
	case len(o.pending) > 0:
		o.write(o.pending)
		o.pending, o.unflushed = o.pending[:0], true
	case o.heard && o.isEvents && !o.copies && time.Since(o.written) >= heartbeatGap:
		o.openStream()
		o.write([]byte(": keep-alive\n\n"))
		o.written = time.Now()
	}
	if o.unflushed {
		_ = http.NewResponseController(o.w).Flush()
	}
	o.heard, o.unflushed = false, false
}
