//go:build unix

package main

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"math/big"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/a2agate/a2agate/client"
	gategrpc "github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

// call runs a workload once, and returns the size of the result that it has used.
type call func() (size int)

// protocol is a binding and a version.
type protocol struct {
	binding a2a.TransportProtocol
	version a2a.ProtocolVersion
}

var (
	jsonrpc   = protocol{a2a.TransportProtocolJSONRPC, a2a.Version}
	rest      = protocol{a2a.TransportProtocolHTTPJSON, a2a.Version}
	rpc       = protocol{a2a.TransportProtocolGRPC, a2a.Version}
	jsonrpc03 = protocol{a2a.TransportProtocolJSONRPC, a2av0.Version}
)

func (s server) entry(w workload) trust.Entry {
	if w.unsigned {
		return trust.Entry{URL: s.URL, Verify: trust.VerifyTransport}
	}
	return trust.Entry{URL: s.URL, Roots: []*x509.Certificate{must(x509.ParseCertificate(s.Root))}}
}

func newClient(entry trust.Entry) *client.Client {
	return must(client.New(must(trust.NewPolicy(entry)), gategrpc.Option()))
}

func (s server) gate(ctx context.Context, p protocol, w workload) (call, io.Closer) {
	entry := s.entry(w)
	if p == jsonrpc03 {
		entry.Endpoint = s.URL + "/v03"
	}
	options := []client.CallOption{client.WithBindings(p.binding), client.WithVersion(p.version)}
	if w.chunks == 0 {
		options = append(options, client.WithoutStreaming())
	}
	c := newClient(entry)
	agent, message, kind := must(c.Agent(ctx, s.URL, options...)), w.message(), w.parts()[0].Content
	return func() (size int) {
		if w.listed == 0 {
			return useResult(must(agent.Run(ctx, message)), kind)
		}
		for listed, err := range agent.List(ctx, a2a.ListTasksRequest{ContextID: w.name, IncludeArtifacts: true}) {
			size += useResult(must(listed, err).Result(), kind)
		}
		return size
	}, c
}

func (s server) stockClient(ctx context.Context, p protocol, web *http.Client) *a2aclient.Client {
	at := &a2a.AgentInterface{URL: s.URL + "/jsonrpc", ProtocolBinding: p.binding, ProtocolVersion: p.version}
	transport := a2aclient.WithJSONRPCTransport(web)
	switch p {
	case rest:
		at.URL, transport = s.URL+"/rest", a2aclient.WithRESTTransport(web)
	case jsonrpc03:
		at.URL, transport = s.URL+"/v03", a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web})
	case rpc:
		at.URL, transport = s.GRPC, a2agrpc.WithGRPCTransport(
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64*mib)))
	}
	return must(a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{at}, transport))
}

// stock is a2a-go's client. It gives checkSeal, unless nil, each event that has a seal.
func stock(ctx context.Context, c *a2aclient.Client, w workload, checkSeal func(a2a.Event)) call {
	message := w.message()
	return func() (size int) {
		var user partUser
		take := func(event a2a.Event) {
			switch e := event.(type) {
			case *a2a.TaskArtifactUpdateEvent:
				user.take(e.Artifact.Parts)
			case *a2a.Task:
				for _, a := range e.Artifacts {
					user.take(a.Parts)
				}
				size += user.finish()
			}
			if checkSeal != nil && event.Meta()[profile.SealKey] != nil {
				checkSeal(event)
			}
		}
		switch {
		case w.listed > 0:
			for _, t := range must(c.ListTasks(ctx, &a2a.ListTasksRequest{ContextID: w.name, IncludeArtifacts: true})).Tasks {
				take(t)
			}
		case w.chunks > 0:
			for event, err := range c.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message}) {
				take(must(event, err))
			}
		default:
			take(must(c.SendMessage(ctx, &a2a.SendMessageRequest{Message: message})))
		}
		return size + user.finish()
	}
}

// signatureCheck verifies a seal's signature and nothing else: no claim, chain or digest.
func (s server) signatureCheck() func(a2a.Event) {
	key := must(x509.ParseCertificate(s.Leaf)).PublicKey.(*ecdsa.PublicKey)
	return func(sealed a2a.Event) {
		seal := sealed.Meta()[profile.SealKey].(string)
		dot := strings.LastIndexByte(seal, '.')
		signature := must(base64.RawURLEncoding.DecodeString(seal[dot+1:]))
		sum := sha256.Sum256([]byte(seal[:dot]))
		if !ecdsa.Verify(key, sum[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:])) {
			panic("the seal doesn't verify")
		}
	}
}

// floor is a bare net/http call that sends prepared bytes and discards the reply.
// It returns nil for a protocol that it doesn't speak.
func (s server) floor(ctx context.Context, p protocol, w workload, web *http.Client) call {
	var params any = &a2a.SendMessageRequest{Message: w.message()}
	verb, path, method := http.MethodPost, "/message:send", "SendMessage"
	if w.chunks > 0 {
		path, method = "/message:stream", "SendStreamingMessage"
	} else if w.listed > 0 {
		verb, path, method = http.MethodGet, "/tasks?contextId="+url.QueryEscape(w.name), "ListTasks"
		params = &a2a.ListTasksRequest{ContextID: w.name}
	}
	switch p {
	case jsonrpc:
		verb, path, params = http.MethodPost, "/jsonrpc", map[string]any{"jsonrpc": "2.0", "id": "1", "method": method, "params": params}
	case rest:
		path = "/rest" + path
	default:
		return nil
	}
	body, size := must(json.Marshal(params)), w.size()
	return func() int {
		req := must(http.NewRequestWithContext(ctx, verb, s.URL+path, bytes.NewReader(body)))
		req.Header = http.Header{"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}}
		resp := must(web.Do(req)) //nolint:bodyclose // the linter doesn't see through must
		defer resp.Body.Close()
		if must(io.Copy(io.Discard, resp.Body)) < kib {
			panic("the reply is too short to be the workload's")
		}
		return size
	}
}
