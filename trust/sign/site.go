package sign

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
)

// site is where an agent lives: its URL, its interfaces, and the paths that
// follow from them. It never changes.
type site struct {
	agentURL, root, jku string
	cardPath, jwksPath  string
	interfaces          []a2a.AgentInterface
	sealedURLs          map[string]string // the interface URL that seals name, by tenant
}

func newSite(agentURL string, declared []*a2a.AgentInterface) (*site, error) {
	s := &site{sealedURLs: map[string]string{}}
	for _, entry := range declared {
		if entry == nil {
			continue
		}
		iface := *entry
		iface.ProtocolVersion = cmp.Or(iface.ProtocolVersion, a2a.Version)
		if overHTTP(iface) {
			u, err := absolute(iface.URL)
			if err != nil {
				return nil, fmt.Errorf("the card's %s interface: %w", iface.ProtocolBinding, err)
			}
			agentURL = cmp.Or(agentURL, u.Scheme+"://"+u.Host)
		}
		s.interfaces = append(s.interfaces, iface)
	}
	if agentURL == "" {
		return nil, errors.New("the card has no JSON-RPC or REST interface to take the agent's URL from: set Config.URL")
	}
	u, err := absolute(profile.AgentURL(agentURL))
	if err != nil {
		return nil, fmt.Errorf("the agent's URL: %w", err)
	}

	s.agentURL, s.root = u.String(), u.Scheme+"://"+u.Host
	s.cardPath, s.jwksPath = u.Path+profile.CardPath, u.Path+profile.JWKSPath
	base := s.root + u.EscapedPath()
	if strings.HasSuffix(u.Path, ".json") { // the URL is the card's own
		base, s.cardPath, s.jwksPath = s.root, u.Path, profile.JWKSPath
	}
	s.jku = base + profile.JWKSPath
	if len(s.interfaces) == 0 {
		s.interfaces = []a2a.AgentInterface{
			*a2a.NewAgentInterface(base+"/jsonrpc", a2a.TransportProtocolJSONRPC),
			*a2a.NewAgentInterface(base+"/rest", a2a.TransportProtocolHTTPJSON),
		}
	}

	// A seal must name an interface that the client kept, and every client keeps
	// those on the agent's own origin.
	onOwnOrigin := func(raw string) bool { o, _ := origin.Parse(raw); return o == origin.Of(u) }
	for _, iface := range s.interfaces {
		if named, ok := s.sealedURLs[iface.Tenant]; isVersion1(iface) && (!ok || !onOwnOrigin(named) && onOwnOrigin(iface.URL)) {
			s.sealedURLs[iface.Tenant] = iface.URL
		}
	}
	if len(s.sealedURLs) == 0 {
		return nil, errors.New("the card has no interface of A2A 1.0, and earlier versions can't carry a seal: add one")
	}
	return s, nil
}

// sealedURL returns the interface that the seal of a task for tenant names.
func (s *site) sealedURL(tenant string) (string, error) {
	agent, ok := s.sealedURLs[tenant]
	if !ok {
		return "", fmt.Errorf("%w: no interface has the tenant %.80q: send the one that the card gives", a2a.ErrInvalidParams, tenant)
	}
	return agent, nil
}

func absolute(raw string) (*url.URL, error) {
	if _, err := origin.Parse(raw); err != nil {
		return nil, err
	}
	u, err := url.Parse(raw)
	if err == nil && (u.User != nil || u.Fragment != "") {
		return nil, fmt.Errorf("expected a URL without credentials or a fragment, found one on %q", u.Host)
	}
	return u, err
}

func isVersion1(iface a2a.AgentInterface) bool {
	return strings.HasPrefix(string(iface.ProtocolVersion), "1.")
}

func overHTTP(iface a2a.AgentInterface) bool {
	return iface.ProtocolBinding == a2a.TransportProtocolJSONRPC || iface.ProtocolBinding == a2a.TransportProtocolHTTPJSON
}
