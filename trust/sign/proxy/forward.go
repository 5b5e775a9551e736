package proxy

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

// outgoing is a request to the upstream.
type outgoing struct {
	*wire.Request
	body [][]byte
	// native says that it is the caller's own, as it was written, and aside that its answer isn't the caller's.
	native, aside bool
}

// forwarded returns the caller's request as the upstream takes it.
func (c *call) forwarded() (*outgoing, error) {
	params := jsonval.Span{End: c.params.Len()}.Edited(c.params.Of(c.body), c.edits)
	switch {
	case c.native():
		whole := jsonval.Span{End: len(c.body)}.Edited(c.body, []jsonval.Edit{c.params.Replace(params...)})
		return &outgoing{Request: c.Request, body: whole, native: true}, nil
	case c.Op.Sends() && c.translates():
		return c.translated()
	case c.Op.Sends():
		return c.wrapped(c.Request, params), nil
	}
	return c.written(*c.Request)
}

// translated writes a send anew. Parts that have been decoded to be hashed aren't decoded again.
func (c *call) translated() (out *outgoing, _ error) {
	original, edits, parts := c.params.Of(c.body), c.edits, c.parts
	if parts.decoded != nil {
		edits = append(edits, parts.Replace([]byte("[]")))
	}
	d, params := c.decoder(c.spoken, false), bytes.Join(jsonval.Span{End: len(original)}.Edited(original, edits), nil)
	weight := weigh(d, params)
	if weight > structureBytes {
		return nil, errDense
	}
	c.body, c.parts.decoded = nil, nil
	err := c.budget.decode(c.ctx, weight+2*int64(len(original)), func() error {
		r, err := d.Request(c.Op, params, true)
		if err == nil && r.Message == nil {
			err = a2a.NewError(a2a.ErrInvalidParams, "the request has no message")
		}
		if err != nil {
			return err
		}
		r.Tenant, r.Message.TaskID = c.tenant(), cmp.Or(c.successor, r.Message.TaskID)
		r.Message.Parts = append(r.Message.Parts, parts.decoded...)
		written, err := c.encoder(c.face.speech).Params(make([]byte, 0, len(original)+len(original)/16+512), r)
		r.Message = nil
		out = c.wrapped(r, [][]byte{wire.KeepUnknown(written, original)})
		return err
	})
	return out, err
}

// tenant is the caller's or, since 0.3 has none, that of the interface.
func (c *call) tenant() string {
	if c.spoken.old {
		return c.face.tenant
	}
	return c.Tenant
}

func (c *call) wrapped(r *wire.Request, params [][]byte) *outgoing {
	if !c.face.rest {
		if r.Tenant != "" && c.spoken.rest && !c.translates() { // which the path gave
			params = withTenant(bytes.Join(params, nil), r.Tenant)
		}
		params = c.encoder(c.face.speech).Envelope(r.Op, "1", params)
	}
	return &outgoing{Request: r, body: params}
}

func withTenant(params []byte, tenant string) [][]byte {
	params = jsonval.Without(params, func(name []byte) bool { return string(name) == "tenant" })
	whole := jsonval.Span{End: len(params)}
	return whole.Edited(params, []jsonval.Edit{whole.Set(params, "tenant", jsonval.Span{}, jsonval.AppendString(nil, tenant))})
}

// written returns a request that has no message.
func (c *call) written(r wire.Request) (out *outgoing, err error) {
	if r.Tenant = c.tenant(); r.TaskID == c.TaskID {
		r.TaskID = cmp.Or(c.successor, r.TaskID)
	}
	if r.Op == wire.GetTask && r.HistoryLength == nil && c.face.old && !c.spoken.old { // some of whose servers give none unasked
		r.HistoryLength = new(math.MaxInt32)
	}
	var body []byte
	if e := c.encoder(c.face.speech); c.face.rest {
		body, err = e.Body(&r)
	} else {
		body, err = e.JSONRPC(&r, "1")
	}
	return &outgoing{Request: &r, body: [][]byte{body}}, err
}

// protocolParameters are those of a query that the proxy writes itself, where it doesn't pass the query on as it is.
var protocolParameters = []string{
	"A2A-Version", "contextId", "historyLength", "includeArtifacts", "pageSize", "pageToken", "status", "statusTimestampAfter",
}

// target returns where a request goes. The caller's query goes too, since an API key may be in it.
func (c *call) target(r *wire.Request, native bool) (method string, _ *url.URL, err error) {
	method, target := http.MethodPost, new(*c.face.url)
	if c.face.rest {
		var written string
		method, written = c.face.Route(r, c.face.subscribesByGET.Load())
		if target, err = url.Parse(written); err != nil {
			return "", nil, err
		}
	}
	query := c.in.URL.RawQuery
	if native {
		method, target.RawQuery = c.in.Method, c.face.url.RawQuery
	} else if query != "" {
		given, own := c.in.URL.Query(), target.Query()
		maps.DeleteFunc(given, func(name string, _ []string) bool {
			isOwn := func(own string) bool { return name == own || name == jsonval.SnakeCase(own) }
			return own.Has(name) || slices.ContainsFunc(protocolParameters, isOwn)
		})
		query = given.Encode()
	}
	target.RawQuery = strings.Trim(target.RawQuery+"&"+query, "&")
	return method, target, nil
}

// send makes a request, with the caller's own credentials.
func (c *call) roundTrip(ctx context.Context, out *outgoing) (*http.Response, error) {
	method, target, err := c.target(out.Request, out.native)
	if err != nil {
		return nil, err
	}
	req := &http.Request{Method: method, URL: target, Header: c.header(out)}
	if method == http.MethodPost {
		for _, piece := range out.body {
			req.ContentLength += int64(len(piece))
		}
		if req.ContentLength <= smallBytes { // net/http sends such a body with its header
			out.body = [][]byte{bytes.Join(out.body, nil)}
		}
		req.GetBody = out.open
		req.Body, _ = out.open() // which can't fail
	}
	resp, err := c.face.Forward(out.Op, req.WithContext(ctx))
	// The spec's prose subscribes with POST and its proto with GET, and servers follow either.
	if err == nil && resp.StatusCode == http.StatusMethodNotAllowed && out.Op == wire.Subscribe && c.face.rest && !out.native &&
		method == http.MethodPost {
		resp.Body.Close()
		c.face.subscribesByGET.Store(true)
		return c.roundTrip(ctx, out)
	}
	if out.body = nil; out.Op.Sends() { // a stream may last for hours
		c.body, c.edits = nil, nil
		c.share.keep(0)
	}
	return resp, err
}

func (o *outgoing) open() (io.ReadCloser, error) {
	switch {
	case len(o.body) != 1:
		return io.NopCloser(new(net.Buffers(slices.Clone(o.body)))), nil
	case len(o.body[0]) == 0:
		return http.NoBody, nil
	}
	return io.NopCloser(bytes.NewReader(o.body[0])), nil
}

func (c *call) header(out *outgoing) http.Header {
	h := c.site.forwardedHeader(c.in, aboutBytes...)
	if out.native {
		return h
	}
	h["Accept"], h["Content-Type"] = []string{"application/json"}, []string{"application/json"}
	if out.Op.Streams() {
		h["Accept"] = []string{"text/event-stream"}
	}
	if h["A2a-Version"] = []string{string(c.face.Version)}; c.face.old != c.spoken.old {
		nameExtensionsTwice(h)
	} else if named := versionOf(c.in); named != "" {
		h["A2a-Version"] = []string{named}
	}
	if out.Op != c.Op { // a gateway would answer it as it answered the send
		delete(h, "Idempotency-Key")
		delete(h, "X-Idempotency-Key")
	}
	return h
}
