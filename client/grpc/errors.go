package grpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
)

// explain turns grpc-go's error into one of a binding's.
func (s *stream) explain(err error) error {
	if deadline, ok := s.ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-s.ctx.Done() // the server was told the deadline, and its timer may have fired first
	}
	st, sent := status.Convert(err), s.progress.sent.Load()
	switch {
	case s.codec.err != nil:
		return s.codec.err
	case s.tooLarge(st):
		return &limit.Error{Option: "Limits.ReplyBytes", Max: s.endpoint.ReplyBytes}
	case s.silent():
		return &wire.NetworkError{Unsent: !sent, Err: new(s.silence)}
	case s.ctx.Err() != nil:
		return &wire.NetworkError{Unsent: !sent, Err: context.Cause(s.ctx)}
	case s.progress.answered.Load():
		return s.answer(st)
	case !sent && st.Code() == codes.Unavailable:
		why := s.conn.whyNot(fmt.Errorf("no gRPC connection: %.300q", st.Message()))
		return &wire.NetworkError{Unsent: true, Err: s.endpoint.Timeouts.Connecting(s.ctx, why)}
	case !sent: // such as metadata that isn't ASCII
		return binding.Unsent(fmt.Errorf("the request can't be sent over gRPC: %.300q", st.Message()))
	}
	// What follows is grpc-go's own account of the stream, which exists only as text.
	answer := &wire.Error{Message: st.Message()}
	_, err = fmt.Sscanf(st.Message(), "unexpected HTTP status code received from server: %d", &answer.HTTPStatus)
	if err == nil && answer.HTTPStatus != http.StatusOK {
		answer.Message = "" // a gateway's page
		if answer.HTTPStatus == http.StatusNotFound {
			answer.Assume(a2a.ErrMethodNotFound)
		}
		return answer
	}
	answer.Redact(s.ctx)
	if answer.HTTPStatus != 0 || strings.Contains(answer.Message, "content-type") {
		return fmt.Errorf("%w: expected gRPC, found %.300q", a2a.ErrInvalidAgentResponse, answer.Message)
	}
	return &wire.NetworkError{Err: fmt.Errorf("the gRPC stream broke: %.300q", answer.Message)}
}

// tooLarge recognises grpc-go's refusal of a reply. A Go server refuses a request
// in the same words, but in answer to no reply, and so with no header before it.
func (s *stream) tooLarge(st *status.Status) bool {
	if st.Code() != codes.ResourceExhausted || !strings.HasPrefix(st.Message(), "grpc: received message") || s.rpc == nil {
		return false
	}
	header, _ := s.rpc.Header() // its error is the one being explained
	return header != nil && strings.HasSuffix(strings.TrimSuffix(st.Message(), ")"), " "+strconv.FormatInt(s.endpoint.ReplyBytes, 10))
}

// answer returns the agent's error, named by its ErrorInfo reason, else by the
// name that the Python SDK starts its message with, else by its status.
func (s *stream) answer(st *status.Status) *wire.Error {
	e := &wire.Error{HTTPStatus: httpStatus(st), Status: code.Code(st.Code()).String(), Message: strings.ToValidUTF8(st.Message(), "\uFFFD")}
	if details := each(st.Proto().GetDetails(), s.detail); details != nil {
		e.Data = details
	}
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			e.RetryAfter = strconv.Itoa(int(math.Ceil(max(info.GetRetryDelay().AsDuration().Seconds(), 0))))
		}
	}
	name, _, _ := strings.Cut(e.Message, ":")
	if !strings.HasSuffix(name, "Error") {
		name = ""
	}
	e.Classify(name)
	switch c := st.Code(); {
	case c == codes.NotFound && s.aboutTask:
		e.Assume(a2a.ErrTaskNotFound)
	case c == codes.FailedPrecondition && s.method.op == wire.CancelTask:
		e.Assume(a2a.ErrTaskNotCancelable)
	case c == codes.Unimplemented:
		e.Assume(a2a.ErrMethodNotFound)
	}
	if s.rpc != nil {
		header, _ := s.rpc.Header() // its error is the one being explained
		e.Header = headerOf(header, s.rpc.Trailer())
	}
	e.Redact(s.ctx)
	return e
}

// detail returns a detail as HTTP+JSON carries it. Of one whose type isn't linked
// into the program, or that can't be read, only the type is left.
func (s *stream) detail(packed *anypb.Any) any {
	if packed.MessageIs((*structpb.Struct)(nil)) {
		r := &reader{Decoder: s.endpoint.Decoder}
		if object := r.metadata(nil, whole(packed.Value)); r.err == nil {
			object["@type"] = packed.TypeUrl
			return object
		}
	} else if b, err := protojson.Marshal(packed); err == nil {
		if v, err := jsonval.Parse(b, s.endpoint.Decoder.MaxDepth); err == nil {
			return v
		}
	}
	return map[string]any{"@type": packed.TypeUrl}
}

// httpStatuses is the mapping in google/rpc/code.proto, which the retry rules go by, less the codes that are 500.
var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument:    http.StatusBadRequest,
	codes.FailedPrecondition: http.StatusBadRequest,
	codes.OutOfRange:         http.StatusBadRequest,
	codes.Unauthenticated:    http.StatusUnauthorized,
	codes.PermissionDenied:   http.StatusForbidden,
	codes.NotFound:           http.StatusNotFound,
	codes.AlreadyExists:      http.StatusConflict,
	codes.Aborted:            http.StatusConflict,
	codes.Canceled:           499,
	codes.Unimplemented:      http.StatusNotImplemented,
	codes.Unavailable:        http.StatusServiceUnavailable,
	codes.DeadlineExceeded:   http.StatusGatewayTimeout,
}

func httpStatus(st *status.Status) int {
	if st.Code() == codes.ResourceExhausted {
		return exhaustedStatus(strings.ToLower(st.Message()))
	}
	return cmp.Or(httpStatuses[st.Code()], http.StatusInternalServerError)
}

// exhaustedStatus tells a rate limit from a message that is too large, for which
// gRPC's libraries use the same code. Sending again can't shrink a request, and a
// reply that was too large to send comes after the work was done.
func exhaustedStatus(message string) int {
	oversize := strings.Contains(message, "larger than max") || strings.Contains(message, "exceeds maximum size")
	switch {
	case !oversize:
		return http.StatusTooManyRequests
	case strings.Contains(message, "send") || strings.Contains(message, "sent"):
		return http.StatusInternalServerError
	}
	return http.StatusRequestEntityTooLarge
}

// outcome reports an attempt as HTTP does, where an agent's error is a status.
func outcome(err error) (int, error) {
	if answer, ok := errors.AsType[*wire.Error](err); ok {
		return answer.HTTPStatus, nil
	}
	if err != nil {
		return 0, err
	}
	return http.StatusOK, nil
}
