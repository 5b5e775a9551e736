package proxy

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

// site is where the proxy serves what. It follows from the upstream's first card, and never changes.
type site struct {
	root string
	// The paths of the agent's URL, on either side.
	base, upstreamBase string
	upstream           *url.URL
	cards              []string
	mounts             []mount // longest first
	// The interfaces in each version, in the card's order. The upstream's own are native.
	interfaces, oldInterfaces []*a2a.AgentInterface
	oldIsNative               bool
	documents                 http.Handler
}

// mount is a path at which a binding is served, in either version.
type mount struct {
	rest bool
	// behind is the upstream's path for it, if it has one.
	path, behind string
}

func newSite(publicURL string, u *upstream) (*site, error) {
	public, err := url.Parse(publicURL)
	if err != nil {
		return nil, fmt.Errorf("the proxy's public URL: %w", err)
	}
	s := &site{root: public.Scheme + "://" + public.Host, upstream: u.base}
	s.base, s.upstreamBase = s.addCards(public), s.addCards(u.base)
	faces := *u.faces.Load()
	for _, f := range slices.SortedStableFunc(slices.Values(faces), func(a, b *face) int { return cmp.Compare(b.version(), a.version()) }) {
		at := s.publicPath(f.url.EscapedPath())
		s.mounts = append(s.mounts, mount{f.rest, strings.TrimSuffix(at, "/"), pathOf(f.url)})
		if f.old {
			s.oldInterfaces, s.oldIsNative = append(s.oldInterfaces, s.newInterface(f.speech, at, "")), true
		}
		if !f.old || !s.offers(f.rest) {
			s.interfaces = append(s.interfaces, s.newInterface(speech{rest: f.rest}, at, f.tenant))
		}
	}
	for _, m := range []mount{{path: s.base + "/jsonrpc"}, {rest: true, path: s.base + "/rest"}} {
		if s.mounts = append(s.mounts, m); !s.offers(m.rest) {
			s.interfaces = append(s.interfaces, s.newInterface(speech{rest: m.rest}, m.path, s.interfaces[0].Tenant))
		}
	}
	isJSONRPC := func(i *a2a.AgentInterface) bool { return i.ProtocolBinding == a2a.TransportProtocolJSONRPC }
	if !slices.ContainsFunc(s.oldInterfaces, isJSONRPC) {
		at := s.interfaces[slices.IndexFunc(s.interfaces, isJSONRPC)].URL
		s.oldInterfaces = append(s.oldInterfaces, s.newInterface(speech{old: true}, strings.TrimPrefix(at, s.root), ""))
	}
	slices.SortStableFunc(s.mounts, func(a, b mount) int { return len(b.path) - len(a.path) })
	return s, nil
}

// addCards serves the card wherever a client that is given this URL looks for it, and returns the agent's path.
func (s *site) addCards(agent *url.URL) (base string) {
	base = profile.AgentURL(agent.EscapedPath())
	if strings.HasSuffix(base, ".json") { // the URL is the card's own
		s.cards, base = append(s.cards, agent.Path), ""
	}
	plain, _ := url.PathUnescape(base) // it was escaped above
	s.cards = append(s.cards, plain+profile.CardPath, plain+profile.OldCardPath)
	return base
}

func (s *site) isCard(path string) bool { return slices.Contains(s.cards, path) }

func (s *site) offers(rest bool) bool {
	return slices.ContainsFunc(s.interfaces, func(i *a2a.AgentInterface) bool { return i.ProtocolBinding == speech{rest: rest}.binding() })
}

func (s *site) newInterface(spoken speech, path, tenant string) *a2a.AgentInterface {
	return &a2a.AgentInterface{URL: s.root + path, ProtocolBinding: spoken.binding(), ProtocolVersion: spoken.version(), Tenant: tenant}
}

// publicPath keeps a path of the upstream's, unless that would be outside the proxy's own.
func (s *site) publicPath(behind string) string {
	if isBelow(behind, s.base) {
		return behind
	}
	if isBelow(behind, s.upstreamBase) {
		behind = behind[len(s.upstreamBase):]
	}
	return s.base + behind
}

func isBelow(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(parent, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// route is an A2A call's place.
type route struct {
	mount
	// On HTTP+JSON, named is what the path says, and old that it is in 0.3's form.
	named *wire.Request
	old   bool
}

// match returns nil for a request that is no A2A call.
func (s *site) match(req *http.Request) *route {
	at := pathOf(req.URL)
	for _, m := range s.mounts {
		if !m.rest && m.path == at && (req.Method == http.MethodPost || req.Method == http.MethodOptions) {
			return &route{mount: m}
		}
		if !m.rest || !isBelow(at, m.path) {
			continue
		}
		for _, version := range []a2a.ProtocolVersion{a2a.Version, oldVersion} {
			if named, ok := binding.ParseRoute(req.Method, at[len(m.path):], version); ok && s.hasTenant(named.Tenant) {
				return &route{m, named, version == oldVersion}
			}
		}
	}
	return nil
}

func (s *site) hasTenant(tenant string) bool {
	return tenant == "" || slices.ContainsFunc(s.interfaces, func(i *a2a.AgentInterface) bool { return i.Tenant == tenant })
}

// passes reports whether a path is listed. No spelling of a path may take a message round the record of turns.
func (p *Proxy) passes(u *url.URL) bool {
	folded := strings.ToLower(strings.TrimSuffix(u.Path, "/"))
	takesMessages := func(f *face) bool {
		at := strings.ToLower(strings.TrimSuffix(f.url.Path, "/"))
		return !f.rest && folded == at || f.rest && isBelow(folded, at) && strings.Contains(folded, "/message:")
	}
	return isPlain(u.Path) && slices.ContainsFunc(p.config.Pass, func(listed string) bool { return isBelow(u.Path, listed) }) &&
		!slices.ContainsFunc(*p.upstream.faces.Load(), takesMessages)
}

// isPlain reports whether no server would take a path for another.
func isPlain(at string) bool {
	return strings.HasPrefix(at, "/") && (at == "/" || path.Clean(at) == strings.TrimSuffix(at, "/")) &&
		!strings.ContainsAny(at, `\;`) && !strings.Contains(strings.ToLower(at), "%2")
}

// behind returns the upstream's URL for a path that passes, which is the same on both sides.
func (s *site) behind(u *url.URL) *url.URL {
	return &url.URL{Scheme: s.upstream.Scheme, Host: s.upstream.Host, Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery}
}

// relay passes on an exchange that has nothing to record or to seal.
func (p *Proxy) relay(w http.ResponseWriter, req *http.Request, target *url.URL) (status int) {
	(&httputil.ReverseProxy{
		Transport:     p.upstream.transport,
		FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL, r.Out.Host = target, ""
			// No framework's habit of overriding methods may turn this into a call.
			r.Out.Header = p.site.forwardedHeader(r.In, "X-Http-Method-Override")
		},
		ModifyResponse: func(resp *http.Response) error { status = resp.StatusCode; return nil },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if status = http.StatusBadGateway; req.Context().Err() == nil {
				p.config.Logger.Error("a call failed", "error", err)
			}
			http.Error(w, "the signing proxy could not finish the call: its log has the cause", status)
		},
		ErrorLog: slog.NewLogLogger(p.config.Logger.Handler(), slog.LevelWarn),
	}).ServeHTTP(w, req)
	return status
}
