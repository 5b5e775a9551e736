package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Interface is a trust.Interface.
type Interface struct {
	URL     string
	Binding a2a.TransportProtocol
	Version a2a.ProtocolVersion
	Tenant  string
}

// Kept is the outcome of step 11 of admission.
type Kept struct {
	Listed   []a2a.AgentInterface // those that were kept, as the card has them
	Callable []Interface          // those of Listed that this client speaks
	WhyNone  string               // set if Callable is empty
}

// Keep drops the interfaces that are not where the entry lets them be.
func (r *Route) Keep(listed []*a2a.AgentInterface) (kept Kept) {
	var dropped []string
	overridden := r.Rule.Endpoint.URL != nil
	for _, i := range listed {
		at, foreign := r.locate(i)
		unusable := unsupported(i)
		switch {
		case !overridden || unusable != nil:
		case len(kept.Callable) == 0 && r.Rule.suitsEndpoint(i):
			at, foreign = r.Rule.Endpoint, nil
		default:
			unusable = errors.New("it doesn't suit the entry's endpoint")
		}
		if foreign == nil {
			kept.Listed = append(kept.Listed, *i)
		}
		if unusable == nil {
			unusable = foreign
		}
		if unusable != nil {
			dropped = append(dropped, fmt.Sprintf("%s: %v", check.QuoteURL(i.URL), unusable))
			continue
		}
		target := at.URL.String()
		if i.ProtocolBinding == a2a.TransportProtocolGRPC {
			target = at.Origin
		}
		kept.Callable = append(kept.Callable, Interface{target, i.ProtocolBinding, i.ProtocolVersion, i.Tenant})
	}
	if len(kept.Callable) == 0 {
		const most = 5
		reasons := cmp.Or(strings.Join(dropped[:min(len(dropped), most)], "; "), "its signature covers none")
		kept.WhyNone = fmt.Sprintf("the card has no interface that can be called for %s (%s)", r.Rule.At.Site(), reasons)
	}
	return kept
}

func unsupported(i *a2a.AgentInterface) error {
	switch i.ProtocolBinding {
	case a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC:
	default:
		return fmt.Errorf("its binding %s is none of JSONRPC, HTTP+JSON and GRPC", check.Quote(i.ProtocolBinding))
	}
	if i.ProtocolVersion != a2a.Version && i.ProtocolVersion != agentcard.OldVersion {
		return fmt.Errorf("its version %s is neither 1.x nor 0.x", check.Quote(i.ProtocolVersion))
	}
	return nil
}

// suitsEndpoint reports whether i is usable at the entry's endpoint.
func (r *Rule) suitsEndpoint(i *a2a.AgentInterface) bool {
	switch {
	case r.Level == check.Artifacts && i.ProtocolVersion != a2a.Version:
		return false
	case i.ProtocolBinding == a2a.TransportProtocolGRPC:
		return r.Endpoint.Path == ""
	}
	return !r.GRPCEndpoint
}

// OnOwnOrigin is step 5's test. Unlike step 11's it wants the port of gRPC too,
// since another party may hold another port of the host.
func (r *Rule) OnOwnOrigin(i *a2a.AgentInterface) bool {
	at, err := r.interfaceAddress(i)
	return err == nil && at.Origin == r.At.Origin
}

func (r *Rule) owns(at Address, binding a2a.TransportProtocol) bool {
	return at.Origin == r.At.Origin || binding == a2a.TransportProtocolGRPC && at.URL.Hostname() == r.At.URL.Hostname()
}

// locate says where an interface is, unless the policy doesn't let it be there.
func (r *Route) locate(i *a2a.AgentInterface) (Address, error) {
	rule := r.Rule
	at, err := rule.interfaceAddress(i)
	if rule.Level == check.Transport {
		if err != nil {
			at, err = r.resolveRelative(i.URL)
		}
		if err == nil && !rule.lists(at) {
			if own, moved := rule.moveToOrigin(at, i.ProtocolBinding); moved {
				return own, nil
			}
		}
	}
	switch {
	case err != nil:
		return at, errors.New("it is not an http or https URL that can be called")
	case !rule.owns(at, i.ProtocolBinding) && !rule.lists(at):
		return at, errors.New("it is on another origin")
	case at.Plaintext() && !rule.AllowPlaintext:
		return at, errors.New("it is not encrypted, and allowPlaintext is not set")
	}
	return at, nil
}

func (r *Rule) interfaceAddress(i *a2a.AgentInterface) (Address, error) {
	written := i.URL
	if i.ProtocolBinding == a2a.TransportProtocolGRPC {
		if secure, ok := strings.CutPrefix(written, "grpcs://"); ok {
			return ParseAddress("https://" + secure)
		}
		written = strings.TrimPrefix(strings.TrimPrefix(written, "dns:///"), "grpc://")
		if strings.HasPrefix(written, ":") {
			written = "0.0.0.0" + written
		}
		if !strings.Contains(written, "/") {
			written = r.WithScheme(written)
		}
	}
	return ParseAddress(written)
}

// resolveRelative reads a URL without a scheme, from the agent's own.
func (r *Route) resolveRelative(written string) (Address, error) {
	first, _, _ := strings.Cut(written, "/")
	if IsHostPort(first) || first == r.Rule.At.URL.Host {
		return ParseAddress(r.Rule.WithScheme(written))
	}
	base, baseErr := url.Parse(r.Agent)
	relative, err := url.Parse(written)
	// A first segment with a dot is a host, and one in capitals a placeholder.
	plain := first == "" || first == "." || !strings.Contains(first, ".") && strings.ToUpper(first) != first
	if baseErr != nil || err != nil || written == "" || !plain {
		return Address{}, errors.New("not a relative URL")
	}
	return ParseAddress(base.JoinPath("/").ResolveReference(relative).String())
}

// moveToOrigin moves an address that makes sense only inside the agent's container,
// or behind its proxy, to the entry's origin.
func (r *Rule) moveToOrigin(at Address, binding a2a.TransportProtocol) (Address, bool) {
	home, host := r.At.URL, at.URL.Hostname()
	ip, _ := netip.ParseAddr(host)
	loopback := origin.Loopback(host)
	downgraded := host == home.Hostname() && at.URL.Scheme == "http" && home.Scheme == "https"
	if !loopback && !downgraded && !ip.Unmap().IsUnspecified() {
		return at, false
	}
	moved := *at.URL
	moved.Scheme, moved.Host = home.Scheme, home.Host
	// Several servers share a developer's machine, and gRPC has a port of its own.
	ownPort := loopback && origin.Loopback(home.Hostname()) || binding == a2a.TransportProtocolGRPC
	if port := at.URL.Port(); ownPort && port != "" && port != "0" {
		moved.Host = net.JoinHostPort(home.Hostname(), port)
		if at.URL.Scheme == "https" {
			moved.Scheme = "https"
		}
	}
	return Address{URL: &moved, Origin: origin.Of(&moved), Path: at.Path}, true
}
