package binding

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

// REST is the HTTP+JSON binding to one agent, whose habits it learns.
type REST struct {
	subscribeByGET atomic.Bool
}

// Call implements Binding.
func (b *REST) Call(ctx context.Context, e *Endpoint, r *wire.Request) (wire.Reply, error) {
	reply, err := restExchange(e, r, false).call(ctx)
	return reply, Interpret(err, r)
}

// Open implements Binding. The spec's prose subscribes with POST and its proto
// with GET, and servers follow either.
func (b *REST) Open(ctx context.Context, e *Endpoint, r *wire.Request) (a2a.Event, Stream, error) {
	for byGET, retried := b.subscribeByGET.Load(), false; ; byGET, retried = !byGET, true {
		first, stream, err := restExchange(e, r, byGET).open(ctx)
		answer, ok := errors.AsType[*wire.Error](err)
		if ok && answer.HTTPStatus == http.StatusMethodNotAllowed && r.Op == wire.Subscribe && !retried {
			continue
		}
		if err == nil && retried {
			b.subscribeByGET.Store(byGET)
		}
		return first, stream, Interpret(err, r)
	}
}

// Interpret gives a meaning to a 404 or a 405 that names no A2A error.
func Interpret(err error, r *wire.Request) error {
	answer, ok := errors.AsType[*wire.Error](err)
	switch {
	case !ok:
	case answer.HTTPStatus == http.StatusNotFound && (r.TaskID != "" || r.Message != nil && r.Message.TaskID != ""):
		answer.Assume(a2a.ErrTaskNotFound)
	case answer.HTTPStatus == http.StatusNotFound || answer.HTTPStatus == http.StatusMethodNotAllowed:
		answer.Assume(a2a.ErrMethodNotFound)
	}
	return err
}

func restExchange(e *Endpoint, r *wire.Request, subscribeByGET bool) *exchange {
	x := newExchange(e.For(r), r.Op, wire.Proto03)
	x.method, x.url = e.Route(r, subscribeByGET)
	if x.method == http.MethodPost {
		x.body, x.unwritable = x.encoder().Body(r)
	}
	return x
}

// Route returns the method and the URL of a call on HTTP+JSON.
func (e *Endpoint) Route(r *wire.Request, subscribeByGET bool) (method, target string) {
	method, path := route(r, e.Version)
	if r.Op == wire.Subscribe && subscribeByGET {
		method = http.MethodGet
	}
	// The card's URL is extended, never normalised: some hold encoded ARNs.
	base, query, _ := strings.Cut(e.URL, "?")
	target = strings.TrimSuffix(base, "/")
	if e.Version == Version03 {
		target += "/v1"
	} else if r.Tenant != "" {
		target += "/" + segment(r.Tenant)
	}
	target += path
	if method != http.MethodPost {
		query = strings.Trim(query+"&"+r.Query().Encode(), "&")
	}
	if query != "" {
		target += "?" + query
	}
	return method, target
}

func route(r *wire.Request, version a2a.ProtocolVersion) (method, path string) {
	task := "/tasks/" + segment(string(r.TaskID))
	configs := task + "/pushNotificationConfigs"
	switch r.Op {
	case wire.Send:
		return http.MethodPost, "/message:send"
	case wire.SendStreaming:
		return http.MethodPost, "/message:stream"
	case wire.GetTask:
		return http.MethodGet, task
	case wire.ListTasks:
		return http.MethodGet, "/tasks"
	case wire.CancelTask:
		return http.MethodPost, task + ":cancel"
	case wire.Subscribe:
		return http.MethodPost, task + ":subscribe"
	case wire.CreatePushConfig:
		return http.MethodPost, configs
	case wire.GetPushConfig:
		return http.MethodGet, configs + "/" + segment(r.ConfigID)
	case wire.ListPushConfigs:
		return http.MethodGet, configs
	case wire.DeletePushConfig:
		return http.MethodDelete, configs + "/" + segment(r.ConfigID)
	}
	if version == Version03 {
		return http.MethodGet, "/card"
	}
	return http.MethodGet, "/extendedAgentCard"
}

// segment keeps an id that an agent chose from naming another path or verb.
func segment(id string) string {
	if id == "." || id == ".." {
		return strings.Repeat("%2E", len(id))
	}
	return strings.ReplaceAll(url.PathEscape(id), ":", "%3A")
}
