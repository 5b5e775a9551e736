package grpc_test

import (
	"fmt"
	"log"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/grpc"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/trust/sign"
	signgrpc "github.com/a2agate/a2agate/trust/sign/grpc"
)

func ExampleRegister() {
	keys, _, err := sign.GenerateKeys("signing.example")
	if err != nil {
		log.Fatal(err)
	}
	card := &a2a.AgentCard{Name: "echo", SupportedInterfaces: []*a2a.AgentInterface{
		a2a.NewAgentInterface("agent.example:8443", a2a.TransportProtocolGRPC),
	}}
	// The agent is also the http.Handler that serves its card at URL.
	agent, err := sign.New(card, wiretest.Echo(nil), sign.Config{Keys: keys, URL: "https://agent.example"})
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	signgrpc.Register(server, agent)
	for name := range server.GetServiceInfo() {
		fmt.Println(name)
	}
	// Output: lf.a2a.v1.A2AService
}
