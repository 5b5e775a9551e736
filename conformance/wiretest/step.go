package wiretest

import (
	"fmt"
	"maps"
	"time"
)

// Step answers one request.
type Step struct {
	// Want has a line for each text that the request must contain or, after a "!", must not.
	Want string
	// Optional lets the script end before this step.
	Optional bool

	Delay  time.Duration // before the answer
	Status int
	Header map[string]string
	// Body is written and flushed piece by piece, Gap apart.
	Body []string
	Gap  time.Duration
	Then Ending
}

// Ending is what follows a step's body. The zero value ends the response properly.
type Ending string

// The ways in which a response doesn't end properly.
const (
	Hold  Ending = "hold"  // it stays open until the client leaves
	Reset Ending = "reset" // the connection breaks
)

// Reply answers with a JSON body.
func Reply(want, body string) Step {
	return Step{Want: want, Header: map[string]string{"Content-Type": "application/json"}, Body: []string{body}}
}

// Envelope returns the JSON-RPC response that holds a result.
func Envelope(result string) string { return `{"jsonrpc":"2.0","id":"1","result":` + result + `}` }

// Result answers with a JSON-RPC result.
func Result(want, result string) Step { return Reply(want, Envelope(result)) }

// RPCError answers with a JSON-RPC error.
func RPCError(want string, code int) Step {
	return Reply(want, fmt.Sprintf(`{"jsonrpc":"2.0","id":"1","error":{"code":%d,"message":"no"}}`, code))
}

// RawEvents answers with an event stream of exactly these pieces.
func RawEvents(want string, pieces ...string) Step {
	return Step{Want: want, Header: map[string]string{"Content-Type": "text/event-stream"}, Body: append([]string{}, pieces...)}
}

// Events answers with a stream of JSON-RPC results.
func Events(want string, results ...string) Step {
	s := RawEvents(want)
	for _, result := range results {
		s.Body = append(s.Body, "data: "+Envelope(result)+"\n\n")
	}
	return s
}

// And returns the step with another ending.
func (s Step) And(then Ending) Step {
	s.Then = then
	return s
}

// After returns the step with a delay.
func (s Step) After(delay time.Duration) Step {
	s.Delay = delay
	return s
}

// Under returns the step with a status, and more headers as pairs of name and value.
func (s Step) Under(status int, header ...string) Step {
	all := map[string]string{}
	maps.Copy(all, s.Header)
	for i := 0; i < len(header); i += 2 {
		all[header[i]] = header[i+1]
	}
	s.Status, s.Header = status, all
	return s
}
