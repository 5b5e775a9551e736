package grpc

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/a2agate/a2agate/internal/wirelog"
)

// maxLogged is the largest message that is turned into JSON for the log, which takes many times its size.
const maxLogged = 1 << 20

// callLog writes one attempt to the wire log, with its messages as ProtoJSON. A nil one writes nothing.
type callLog struct {
	*wirelog.Exchange
	reply protoreflect.MessageDescriptor

	// head and size are those of the message that has been received, and not yet written.
	head          []byte
	size          int64
	opened, ended bool
}

func logCall(log *wirelog.Log, req *http.Request, m method, request proto.Message) *callLog {
	if log == nil {
		return nil
	}
	head, size := asJSON(request)
	name := protoreflect.FullName(strings.ReplaceAll(m.name[1:], "/", "."))
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(name) // both services are linked in
	return &callLog{Exchange: log.Request(req, head, size), reply: found.(protoreflect.MethodDescriptor).Output()}
}

// asJSON returns only the size of a message that it can't show.
func asJSON(m proto.Message) (head []byte, size int64) {
	if size = int64(proto.Size(m)); size > maxLogged {
		return nil, size
	}
	var compact bytes.Buffer // protojson varies its spacing on purpose
	if text, err := protojson.Marshal(m); err != nil || json.Compact(&compact, text) != nil {
		return nil, size
	}
	return compact.Bytes(), int64(compact.Len())
}

func (l *callLog) receive(message []byte) {
	if l == nil {
		return
	}
	l.head, l.size = nil, int64(len(message))
	if m := dynamicpb.NewMessage(l.reply); l.size <= maxLogged && proto.Unmarshal(message, m) == nil {
		l.head, l.size = asJSON(m)
	}
}

// recv receives a message, and logs all that came with it.
func (s *stream) recv(into any) error {
	err, l := s.rpc.RecvMsg(into), s.codec.log
	if l == nil || l.ended {
		return err
	}
	if header, _ := s.rpc.Header(); header != nil && !l.opened { // its error is RecvMsg's
		l.opened = true
		l.Reply("gRPC header", headerOf(header))
	}
	l.Content(l.head, l.size)
	l.head, l.size, l.ended = nil, 0, err != nil || !s.method.streams()
	switch st, isStatus := status.FromError(err); {
	case !l.ended:
	case err == nil || !isStatus: // io.EOF
		l.Reply("gRPC status OK", headerOf(s.rpc.Trailer()))
	case !s.progress.answered.Load():
		l.Fail(err)
	default:
		l.Reply("gRPC status "+code.Code(st.Code()).String(), headerOf(s.rpc.Trailer()))
		l.Content(asJSON(st.Proto()))
	}
	return err
}

// headerOf leaves out binary metadata, in which no secret could be found to remove.
func headerOf(all ...metadata.MD) http.Header {
	header := http.Header{}
	for name, values := range metadata.Join(all...) {
		if !strings.HasSuffix(name, "-bin") {
			header[http.CanonicalHeaderKey(name)] = values
		}
	}
	return header
}
