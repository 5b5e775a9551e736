package grpc

import (
	"context"
	"errors"
	"io"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/setup"
	"github.com/a2agate/a2agate/internal/wire"
)

// Option lets a client use the GRPC interfaces of cards. Each client that is
// given it has connections of its own, which its Close closes.
func Option() client.Option {
	return func(c *setup.Config) { c.Providers = append(c.Providers, &provider{pool: newPool()}) }
}

type provider struct{ pool *pool }

func (p *provider) Protocol() a2a.TransportProtocol { return a2a.TransportProtocolGRPC }

func (p *provider) Close() error {
	p.pool.close()
	return nil
}

func (p *provider) Call(ctx context.Context, e *binding.Endpoint, r *wire.Request) (wire.Reply, error) {
	reply, s, err := p.start(ctx, e, r)
	if err == nil {
		s.confirm(s.rpc.Trailer())
		s.Close(false)
	}
	return reply, err
}

func (p *provider) Open(ctx context.Context, e *binding.Endpoint, r *wire.Request) (a2a.Event, binding.Stream, error) {
	reply, s, err := p.start(ctx, e, r)
	if err != nil {
		return nil, nil, err
	}
	s.silence = e.Timeouts.Gap()
	s.watch.Reset(s.silence.After)
	return reply.Event, s, nil
}

var errNoEvents = errors.New("the stream ended before its first event")

// start makes attempts until one gets a first reply, and returns it still open.
func (p *provider) start(ctx context.Context, e *binding.Endpoint, r *wire.Request) (reply wire.Reply, s *stream, err error) {
	e = e.For(r)
	m, request, err := encode(e, r)
	if err != nil {
		return reply, nil, binding.Unsent(err)
	}
	err = e.Retry.Do(ctx, binding.KindOf(r.Op), func() (err error) {
		ctx := ctx
		if e.Attempt != nil {
			var end func(int, error)
			ctx, end = e.Attempt(ctx, r.Op)
			defer func() { end(outcome(err)) }()
		}
		s = &stream{endpoint: e, method: m, aboutTask: r.TaskID != "" || r.Message != nil && r.Message.TaskID != ""}
		if err = s.open(ctx, p.pool, request); err != nil {
			return err
		}
		if reply, err = s.next(); err != nil {
			s.Close(false)
		} else if header, _ := s.rpc.Header(); header != nil { // it came before the reply did
			s.confirm(header)
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			err = &wire.NetworkError{Err: errNoEvents}
		}
		return err
	})
	return reply, s, err
}
