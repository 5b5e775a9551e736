package vendorcheck

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/wire"
)

// protocolError is a row of the specification's table 5.4.
type protocolError struct {
	name       string
	sentinel   error
	code, http int
	grpc       string
}

const precondition = "FAILED_PRECONDITION"

var (
	invalidParams = protocolError{"InvalidParamsError", a2a.ErrInvalidParams, -32602, http.StatusBadRequest, "INVALID_ARGUMENT"}
	notFound      = protocolError{"TaskNotFoundError", a2a.ErrTaskNotFound, -32001, http.StatusNotFound, "NOT_FOUND"}
	notCancelable = protocolError{"TaskNotCancelableError", a2a.ErrTaskNotCancelable, -32002, http.StatusBadRequest, precondition}
	noPush        = protocolError{"PushNotificationNotSupportedError", a2a.ErrPushNotificationNotSupported, -32003,
		http.StatusBadRequest, precondition}
	unsupported = protocolError{"UnsupportedOperationError", a2a.ErrUnsupportedOperation, -32004, http.StatusBadRequest, precondition}
	badVersion  = protocolError{"VersionNotSupportedError", a2a.ErrVersionNotSupported, -32009, http.StatusBadRequest, precondition}
)

func errorChecks() []check {
	expect := func(id, what, clause string, want protocolError, provoke provocation) check {
		return check{
			id: "error/" + id, name: what + " is " + want.name, clause: "A2A " + clause + ", 5.4",
			fix: fmt.Sprintf("answer with %s: code %d on JSON-RPC, %s on gRPC, status %d on HTTP+JSON", want.name, want.code, want.grpc, want.http),
			run: func(p *probe, ctx context.Context) error {
				if p.first == nil {
					return needsSend
				}
				return want.compare(p, provoke(p, ctx))
			},
		}
	}
	tolerated := func(c check) check { c.tolerated = true; return c }
	return []check{
		expect("get-unknown", "reading an unknown task", "3.1.3", notFound, onUnknown(wire.GetTask)),
		expect("cancel-unknown", "canceling an unknown task", "3.1.5", notFound, (*probe).cancelUnknown),
		expect("subscribe-unknown", "subscribing to an unknown task", "3.1.6", notFound, onUnknown(wire.Subscribe)),
		expect("send-unknown", "a message for an unknown task", "3.4.2", notFound, onUnknown(wire.Send)),
		expect("send-ended", "a message for an ended task", "3.1.1", unsupported, onEnded(wire.Send)),
		expect("cancel-ended", "canceling an ended task", "3.1.5", notCancelable, onEnded(wire.CancelTask)),
		tolerated(expect("subscribe-ended", "subscribing to an ended task", "3.1.6", unsupported, onEnded(wire.Subscribe))),
		tolerated(expect("no-streaming", "unclaimed streaming", "3.3.4", unsupported, unclaimed(wire.SendStreaming))),
		tolerated(expect("no-push", "unclaimed push", "3.3.4", noPush, unclaimed(wire.ListPushConfigs))),
		tolerated(expect("no-extended", "an unclaimed extended card", "3.3.4", unsupported, unclaimed(wire.GetExtendedCard))),
		tolerated(expect("version", "an unknown version", "3.6.2", badVersion, (*probe).inUnknownVersion)),
	}
}

// compare fails an agent that does what it must refuse, or gives no answer. One
// that refuses in other words is warned.
func (want protocolError) compare(p *probe, err error) error {
	answer, answered := errors.AsType[*wire.Error](err)
	switch {
	case err == nil:
		return errors.New("the request succeeded")
	case !answered:
		return err
	case !errors.Is(err, want.sentinel):
		return warning{fmt.Errorf("found %w", err)}
	case p.legacy: // 0.3 has no such table for gRPC and HTTP+JSON
		return nil
	case answer.Code != want.code,
		p.called.Binding == a2a.TransportProtocolHTTPJSON && answer.HTTPStatus != want.http,
		p.called.Binding == a2a.TransportProtocolGRPC && answer.Status != want.grpc:
		return warning{fmt.Errorf("found it under another code or status, or without its ErrorInfo: %w", err)}
	}
	return nil
}

// provocation makes a request that the agent must refuse, and returns its error.
type provocation func(*probe, context.Context) error

func (p *probe) provoke(ctx context.Context, op wire.Op, id a2a.TaskID) error {
	r := &wire.Request{Op: op, TaskID: id}
	switch op {
	case wire.Subscribe:
		if !p.streams() {
			return noStreaming
		}
	case wire.Send, wire.SendStreaming:
		r = &wire.Request{Op: op, Message: fresh(p.Message)}
		r.Message.TaskID = id
	}
	_, err := p.request(ctx, r)
	return err
}

func onUnknown(op wire.Op) provocation {
	return func(p *probe, ctx context.Context) error { return p.provoke(ctx, op, a2a.NewTaskID()) }
}

func (p *probe) cancelUnknown(ctx context.Context) error {
	if !p.CancelUnknown {
		return skipped("it crashes an agent on fasta2a, so it runs only when asked for, with --cancel-unknown")
	}
	return onUnknown(wire.CancelTask)(p, ctx)
}

func onEnded(op wire.Op) provocation {
	return func(p *probe, ctx context.Context) error {
		id, err := p.ended()
		if err != nil {
			return err
		}
		return p.provoke(ctx, op, id)
	}
}

func unclaimed(op wire.Op) provocation {
	return func(p *probe, ctx context.Context) error {
		can := p.capabilities()
		if map[wire.Op]bool{wire.SendStreaming: can.Streaming, wire.ListPushConfigs: can.PushNotifications,
			wire.GetExtendedCard: can.ExtendedAgentCard}[op] {
			return skipped("the card claims it")
		}
		if op == wire.ListPushConfigs {
			return onEnded(op)(p, ctx)
		}
		return p.provoke(ctx, op, "")
	}
}

func (p *probe) inUnknownVersion(ctx context.Context) error {
	if p.legacy {
		return skipped("0.3 has no such error")
	}
	future := *p
	future.options = append(slices.Clone(p.options), client.WithHeader("A2A-Version", "99.0"))
	if err := future.connect(ctx); err != nil { // the agent may refuse even its card
		return err
	}
	return onEnded(wire.GetTask)(&future, ctx)
}
