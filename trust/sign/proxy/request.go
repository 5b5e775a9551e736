package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

var byteOrderMark = []byte("\ufeff")

// request is a call as its caller wrote it.
type request struct {
	// Request is what it asks, less any content. It is nil for a method that isn't one of A2A's.
	*wire.Request
	body []byte
	// params is where they lie in the body, and edits are those to make in them, from their own start.
	params jsonval.Span
	edits  []jsonval.Edit
	// parts are a message's, in the params, and are kept as they were decoded if they are to be translated.
	parts struct {
		jsonval.Span
		decoded a2a.ContentParts
	}
}

func (c *call) parse(at *route) (err error) {
	if encoding := c.in.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return &refusal{a2a.NewError(a2a.ErrUnsupportedContentType, "send the request uncompressed"), http.StatusUnsupportedMediaType}
	}
	c.body = bytes.TrimPrefix(c.body, byteOrderMark)
	if at.rest {
		return c.parseREST(at.named)
	}
	method, err := c.parseEnvelope()
	if err != nil {
		return err
	}
	op, dialect, name := wire.OpNamed(method)
	// A server that took these would run a message that no record has.
	if name != method && (name != "" || strings.HasPrefix(strings.ToLower(method), "tasks/send")) {
		return a2a.NewError(a2a.ErrMethodNotFound, fmt.Sprintf("the agent has no method %.80q", method))
	}
	if name == "" {
		c.spoken.old = !strings.HasPrefix(versionOf(c.in), "1")
		return nil
	}
	c.spoken.old = dialect != wire.V1
	return c.readParams(op, c.paramsOrNone())
}

// maxParams bounds those of any operation but a send, which are read whole.
const maxParams = 256 << 10

func (c *call) readParams(op wire.Op, params []byte) (err error) {
	if !op.Sends() && len(params) > maxParams {
		says := fmt.Sprintf("expected the params of %v to have at most %d bytes", op, maxParams)
		return &refusal{a2a.NewError(a2a.ErrInvalidParams, says), http.StatusRequestEntityTooLarge}
	}
	c.Request, err = c.decoder(c.spoken, false).Request(op, params, !op.Sends())
	return err
}

func (c *call) paramsOrNone() []byte {
	if c.params.Len() == 0 {
		return []byte("{}")
	}
	return c.params.Of(c.body)
}

func (c *call) parseEnvelope() (method string, _ error) {
	s := newScanner(c.body)
	for name := range s.members("id", "method", "params") {
		switch kind := s.Kind(); {
		case name == "id" && (kind == '"' || kind == '0'):
			c.id = bytes.Clone(s.Span().Of(c.body))
		case name == "method" && kind == '"':
			method = s.Text()
		case name == "params":
			c.params = s.Span()
		default:
			s.Skip()
		}
	}
	if err := s.finish(); err != nil {
		return "", err
	}
	if method == "" {
		return "", a2a.NewError(a2a.ErrInvalidRequest, "expected one JSON-RPC request, as an object with a method")
	}
	return method, nil
}

func (c *call) parseREST(named *wire.Request) (err error) {
	params := c.body
	if c.params.End = len(params); c.in.Method != http.MethodPost || len(params) == 0 {
		query := map[string]string{}
		for name, values := range c.in.URL.Query() {
			query[name] = values[0]
		}
		params, _ = json.Marshal(query) // strings encode
	}
	if err = c.readParams(named.Op, params); err != nil {
		c.Request = named
		return err
	}
	c.TaskID, c.ConfigID, c.Tenant = named.TaskID, named.ConfigID, cmp.Or(named.Tenant, c.Tenant)
	return nil
}

// checkVersion does for a call that is translated what the upstream does for any other.
func (c *call) checkVersion() error {
	named := versionOf(c.in)
	switch {
	case c.face.dialect() == c.spoken.dialect():
	case c.spoken.rest && c.spoken.old:
		return &refusal{a2a.NewError(a2a.ErrMethodNotFound, "the agent has no HTTP+JSON interface of A2A 0.3"), http.StatusNotFound}
	case c.spoken.old && strings.HasPrefix(named, "1"):
		return a2a.NewError(a2a.ErrMethodNotFound, "the method is A2A 0.3's, and the request names 1.0")
	case named != "" && !strings.HasPrefix(named+".", string(c.spoken.version())+"."):
		return a2a.NewError(a2a.ErrVersionNotSupported, fmt.Sprintf("expected A2A %s, found %.20q", c.spoken.version(), named))
	}
	return nil
}

// scanner reads the members on which the proxy and its upstream must agree. Servers differ on a name that
// comes twice or in other letters, so it refuses those. Some drop a name in snake case, so it notes how to respell it.
type scanner struct {
	*jsonval.Reader
	respelt []jsonval.Edit
}

var errAmbiguous = errors.New("servers would differ on what it says")

func newScanner(text []byte) *scanner {
	return &scanner{Reader: jsonval.NewReader(text, false, jsonval.MaxDepth)}
}

// members ranges over those of an object's members that have one of these names, in camel case.
func (s *scanner) members(names ...string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		var seen uint
		for written := range s.Members {
			i, exact := match(written, names)
			switch {
			case i < 0:
				s.Skip()
				continue
			case !exact || seen&(1<<i) != 0:
				s.Fail(fmt.Errorf("expected %q once, found %.40q: %w", names[i], written, errAmbiguous))
			case len(written) != len(names[i]):
				s.respelt = append(s.respelt, s.Name().Replace(jsonval.AppendString(nil, names[i])))
			}
			if seen |= 1 << i; !yield(names[i]) {
				return
			}
		}
	}
}

// match finds a name in any letter case, and reports whether it is just as camel or snake case has it.
func match(written []byte, names []string) (index int, exact bool) {
	for i, name := range names {
		if bytes.IndexByte(written, '_') > 0 {
			name = jsonval.SnakeCase(name)
		}
		if bytes.EqualFold(written, []byte(name)) {
			return i, string(written) == name
		}
	}
	return -1, false
}

func (s *scanner) finish() error {
	switch err := s.Close(); {
	case errors.Is(err, errAmbiguous):
		return a2a.NewError(a2a.ErrInvalidRequest, err.Error())
	case err != nil:
		return a2a.NewError(a2a.ErrParseError, "expected JSON: "+err.Error())
	}
	return nil
}
