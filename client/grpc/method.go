package grpc

import (
	"cmp"
	"fmt"

	v03 "github.com/a2aproject/a2a-go/a2apb"
	v1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/wire"
)

// method is one operation in one version.
type method struct {
	op   wire.Op
	name string
}

func (m method) streams() bool { return m.op == wire.SendStreaming || m.op == wire.Subscribe }

// names03 has the methods that 0.3 names otherwise. ListTasks is no part of 0.3, but a2a-go's servers have it.
var names03 = map[wire.Op]string{
	wire.Subscribe: "TaskSubscription", wire.ListPushConfigs: "ListTaskPushNotificationConfig", wire.GetExtendedCard: "GetAgentCard",
}

// encode returns the method to call and its request.
func encode(e *binding.Endpoint, r *wire.Request) (m method, request proto.Message, err error) {
	w := &writer{base64Twice: e.Decoder.Base64Twice}
	if r.Message != nil {
		w.check(wire.Exact(r.Message.Parts, r.Message.Metadata))
	}
	w.check(wire.Exact(nil, r.Metadata))
	if e.Version == binding.Version03 {
		m.name, request = "/"+v03.A2AService_ServiceDesc.ServiceName+"/"+cmp.Or(names03[r.Op], r.Op.String()), w.request03(r)
	} else {
		m.name, request = "/"+v1.A2AService_ServiceDesc.ServiceName+"/"+r.Op.String(), w.request(r)
	}
	if m.op = r.Op; w.err != nil {
		return m, nil, fmt.Errorf("the request can't be sent over gRPC: %w", w.err)
	}
	return m, request, nil
}
