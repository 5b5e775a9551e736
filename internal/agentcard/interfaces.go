package agentcard

import (
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// OldVersion stands for every A2A version before 1.0, whose calls are alike.
const OldVersion a2a.ProtocolVersion = "0.3"

// interfaces lists supportedInterfaces, and then what the 0.x members add. A
// binding or major version that is not known stays as it was written.
func interfaces(card object) []*a2a.AgentInterface {
	var list []*a2a.AgentInterface
	listed := map[[2]string]bool{}
	read := func(o object, url string, usual a2a.ProtocolVersion) (*a2a.AgentInterface, [2]string) {
		i := &a2a.AgentInterface{
			URL:             strings.TrimSpace(url),
			ProtocolBinding: binding(o.text("protocolBinding", "transport", "preferredTransport")),
			ProtocolVersion: version(o.text("protocolVersion"), usual),
			Tenant:          o.text("tenant"),
		}
		return i, [2]string{i.URL, string(i.ProtocolBinding)}
	}
	for _, member := range card.list("supportedInterfaces") {
		o, usual := asObject(member), a2a.Version
		if o["transport"] != nil { // a 0.x entry under the 1.0 name
			usual = version(card.text("protocolVersion"), usual)
		}
		if o != nil {
			i, id := read(o, o.text("url"), usual)
			list, listed[id] = append(list, i), true
		}
	}
	usual := version(card.text("protocolVersion"), OldVersion)
	for _, member := range append([]any{map[string]any(card)}, card.list("additionalInterfaces")...) {
		o := asObject(member)
		if url, ok := o["url"].(string); ok {
			if i, id := read(o, url, usual); !listed[id] {
				list, listed[id] = append(list, i), true
			}
		}
	}
	return list
}

func binding(written string) a2a.TransportProtocol {
	switch strings.TrimPrefix(folded(written), "transportprotocol") {
	case "", "jsonrpc", "jsonrpc2", "jsonrpc20", "jsonrpchttp", "httpjsonrpc":
		return a2a.TransportProtocolJSONRPC
	case "httpjson", "jsonhttp", "rest", "httprest", "restjson", "http", "https":
		return a2a.TransportProtocolHTTPJSON
	case "grpc":
		return a2a.TransportProtocolGRPC
	}
	return a2a.TransportProtocol(written)
}

func version(written string, usual a2a.ProtocolVersion) a2a.ProtocolVersion {
	major, _, _ := strings.Cut(strings.TrimLeft(written, " vV"), ".")
	switch n, err := strconv.ParseUint(major, 10, 8); {
	case err != nil:
		return usual
	case n == 0:
		return OldVersion
	case n == 1:
		return a2a.Version
	}
	return a2a.ProtocolVersion(written)
}

// Preference orders a card's interfaces: by Bindings, then by Version, and among
// equals as the card does.
type Preference struct {
	Bindings []a2a.TransportProtocol
	Version  a2a.ProtocolVersion
	// OldRESTLast is for a caller that translates: the SDKs disagree on how 0.3 REST encodes a file.
	OldRESTLast bool
}

// Rank is lower for a better interface.
func (p Preference) Rank(binding a2a.TransportProtocol, version a2a.ProtocolVersion) int {
	rank := 4 * slices.Index(p.Bindings, binding)
	if p.Version != "" && version != p.Version {
		rank += 2
	}
	if p.OldRESTLast && version == OldVersion && binding == a2a.TransportProtocolHTTPJSON {
		rank++
	}
	return rank
}
