package grpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

// stream is one attempt at any operation: a unary call is a stream of one reply.
// It has no deadline of its own, so that a healthy one may last for ever.
type stream struct {
	endpoint  *binding.Endpoint
	method    method
	aboutTask bool

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watch    *time.Timer   // ends the attempt
	silence  limit.Timeout // what each reply sets watch to
	conn     *conn
	release  func()
	forget   func() bool
	rpc      grpc.ClientStream
	codec    codec
	progress progress
	received wire.Reply // what RecvMsg fills must be on the heap, so each message reuses this
}

func (s *stream) open(ctx context.Context, conns *pool, request proto.Message) error {
	e := s.endpoint
	req, err := prepare(ctx, e, s.method)
	if err != nil {
		return binding.Unsent(err)
	}
	if s.conn, err = conns.acquire(e, req.URL); err != nil {
		return binding.Unsent(err)
	}
	md := make(metadata.MD, len(req.Header))
	for name, values := range req.Header {
		md.Append(name, values...)
	}
	// This replaces any metadata that ctx had, which was meant for another server.
	s.ctx, s.cancel = context.WithCancelCause(s.progress.attach(metadata.NewOutgoingContext(binding.AttemptContext(req.Context()), md)))
	// Silence may be a dead connection's, which the next try must not meet. Pings
	// would tell, but gRPC servers hang up on a client that sends them often.
	s.release = sync.OnceFunc(func() { s.conn.release(s.silent()) })
	if s.method.streams() { // which its owner may abandon
		s.forget = context.AfterFunc(s.ctx, s.release)
	}
	s.silence = e.Timeouts.Patience(s.method.op)
	s.watch = time.AfterFunc(s.silence.After, func() { s.cancel(errSilent) })
	log := logCall(e.Network.Log, req, s.method, request)
	s.codec = codec{reader{Decoder: e.Decoder, old: e.Version == binding.Version03}, s.method.op, log}
	s.rpc, err = s.conn.NewStream(s.ctx, &grpc.StreamDesc{ServerStreams: s.method.streams()}, s.method.name,
		grpc.ForceCodecV2(&s.codec), grpc.MaxCallRecvMsgSize(int(min(e.ReplyBytes, math.MaxInt))))
	if err == nil {
		err = s.rpc.SendMsg(request) // where the server is at fault, it is RecvMsg that says so
	}
	if err != nil {
		if err = s.explain(err); log != nil {
			log.Fail(err)
		}
		s.Close(false)
	}
	return err
}

var errQuery = errors.New("gRPC has no URL query to carry a credential in: put it in a header, or use another binding")

// prepare returns the call as the HTTP/2 request that it is, without its body.
func prepare(ctx context.Context, e *binding.Endpoint, m method) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, nil)
	if err != nil {
		return nil, fmt.Errorf("the agent's interface: %w", errors.Unwrap(err))
	}
	req.URL.Path, req.URL.RawPath, req.URL.RawQuery = m.name, "", ""
	req.Header = e.Header()
	if e.Prepare == nil {
		return req, nil
	}
	req.Header["Content-Type"] = []string{"application/grpc"}
	if req, err = e.Prepare(req); err == nil && req.URL.RawQuery != "" {
		err = errQuery
	}
	return req, err
}

// next passes over an event of a kind that it doesn't know, such as a heartbeat.
func (s *stream) next() (wire.Reply, error) {
	for {
		err := s.recv(&s.received)
		reply := s.received
		if s.received = (wire.Reply{}); err == io.EOF { //nolint:errorlint // grpc-go returns it bare
			s.confirm(s.rpc.Trailer())
			return wire.Reply{}, err
		} else if err != nil {
			return wire.Reply{}, s.explain(err)
		}
		s.watch.Reset(s.silence.After)
		if reply.Event != nil || !s.method.streams() {
			return reply, nil
		}
	}
}

func (s *stream) Next() (a2a.Event, error) {
	reply, err := s.next()
	return reply.Event, err
}

var errSilent = errors.New("silent")

func (s *stream) silent() bool { return errors.Is(context.Cause(s.ctx), errSilent) }

func (s *stream) confirm(md metadata.MD) {
	header := http.Header{}
	for name, values := range md {
		if strings.HasSuffix(name, "a2a-extensions") {
			header[http.CanonicalHeaderKey(name)] = values
		}
	}
	s.endpoint.Confirm(header)
}

// linger is how long the end of a finished stream is waited for, since a2a-go's
// servers confirm extensions only in the trailer.
const linger = 20 * time.Millisecond

func (s *stream) Close(finished bool) {
	if finished && len(s.endpoint.Extensions) > 0 {
		s.watch.Stop()
		s.watch = time.AfterFunc(linger, func() { s.cancel(nil) })
		if s.recv(new(wire.Reply)) != nil {
			s.confirm(s.rpc.Trailer())
		}
	}
	s.watch.Stop()
	if s.forget != nil {
		s.forget()
	}
	s.cancel(nil)
	s.release()
}
