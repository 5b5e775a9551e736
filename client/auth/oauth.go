package auth

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/origin"
)

// OAuth2 says where and how to ask for tokens. With neither TokenURL nor Issuer,
// the card's token or discovery URL is used, if the policy names its origin.
type OAuth2 struct {
	// TokenURL is the token endpoint.
	TokenURL string
	// Issuer finds the token endpoint by OpenID Connect discovery. It is the
	// issuer's URL, or that of a metadata document under /.well-known/.
	Issuer string
	// Scopes replace those that the card requires.
	Scopes []string
	// Params are further parameters of the token request, such as "audience".
	Params url.Values
	// HTTP reaches the TokenURL or Issuer given here, where the client's own
	// transport and address guard can't. It is never used for a card's URL.
	HTTP *http.Client
}

// ClientCredentials gets tokens by OAuth 2's client credentials grant. It keeps
// each until it expires or an agent rejects it.
func ClientCredentials(id, secret string, config OAuth2) client.Credentials {
	const kind = "ClientCredentials"
	if err := config.check(id); err != nil {
		return broken(kind, err)
	}
	config.Scopes = slices.Clone(config.Scopes)
	config.Params = url.Values(http.Header(config.Params).Clone())
	g := &grantor{id: strings.TrimSpace(id), secret: strings.TrimSpace(secret), config: config}
	g.grants, _ = lru.New[grantKey, *grant](maxGrants) // fails only for a size below 1
	return &credential{kind: kind, authorizes: true, apply: g.apply, refresh: g.reject, meets: func(to call, n need) error {
		_, err := g.locate(to, n)
		if err == nil && n.scheme != nil && !isOAuth(n.scheme) {
			return errors.New("the card doesn't declare it as OAuth 2, OpenID Connect or a bearer token")
		}
		return err
	}}
}

func (c OAuth2) check(id string) error {
	switch given := cmp.Or(c.TokenURL, c.Issuer); {
	case strings.TrimSpace(id) == "":
		return errors.New("the OAuth 2 client id is empty")
	case c.TokenURL != "" && c.Issuer != "":
		return errors.New("OAuth2 has both a TokenURL and an Issuer: give one")
	case given != "" && !confidential(given, true):
		return fmt.Errorf("expected an https URL for OAuth 2, found %s", shown(given))
	}
	return nil
}

func isOAuth(scheme a2a.SecurityScheme) bool {
	switch scheme := scheme.(type) {
	case a2a.OAuth2SecurityScheme, a2a.OpenIDConnectSecurityScheme:
		return true
	case a2a.HTTPAuthSecurityScheme:
		return strings.EqualFold(scheme.Scheme, "bearer")
	}
	return false
}

const maxGrants = 256

type grantor struct {
	id, secret string
	config     OAuth2
	grants     *lru.Cache[grantKey, *grant]
}

// server is a token endpoint, or the metadata that names one.
type server struct {
	url      string
	discover bool
	// fromCard says that only the card chose it.
	fromCard bool
}

// grantKey keeps one agent's token from another whose card names another server.
type grantKey struct {
	server
	scopes string
}

type grant struct {
	token
	config *clientcredentials.Config // set by the first fetch that finds the endpoint
}

var errNoServer = errors.New("the card names no token endpoint for client credentials: set OAuth2.TokenURL or OAuth2.Issuer")

func (g *grantor) locate(to call, n need) (server, error) {
	if given := cmp.Or(g.config.TokenURL, g.config.Issuer); given != "" {
		return server{url: given, discover: g.config.Issuer != ""}, nil
	}
	s := server{fromCard: true, discover: true}
	switch scheme := n.scheme.(type) {
	case a2a.OpenIDConnectSecurityScheme:
		s.url = scheme.OpenIDConnectURL
	case a2a.OAuth2SecurityScheme:
		s.url = scheme.Oauth2MetadataURL
		if flow, ok := scheme.Flows.(a2a.ClientCredentialsOAuthFlow); ok && flow.TokenURL != "" {
			s.url, s.discover = flow.TokenURL, false
		}
	}
	if s.url == "" {
		return s, errNoServer
	}
	// OpenAPI, whose schemes these are, allows a URL that is relative to the server's.
	if ref, err := url.Parse(s.url); err == nil && !ref.IsAbs() {
		s.url = to.req.URL.ResolveReference(ref).String()
	}
	if !to.Vouches(s.url) {
		return s, unvouched(s.url)
	}
	return s, nil
}

func unvouched(url string) error {
	return fmt.Errorf("only the agent vouches for %s, so the client secret isn't sent there: "+
		"if it is right, give it as OAuth2.TokenURL or OAuth2.Issuer", shown(url))
}

func (g *grantor) apply(to call, n need) ([]string, error) {
	s, err := g.locate(to, n)
	if err != nil {
		return nil, g.unlocated(to)
	}
	scopes := g.config.Scopes
	if scopes == nil {
		scopes = n.scopes
	}
	key := grantKey{s, strings.Join(scopes, " ")}
	held, ok := g.grants.Get(key)
	if !ok {
		held = new(grant)
		if earlier, raced, _ := g.grants.PeekOrAdd(key, held); raced {
			held = earlier
		}
	}
	secrets, err := held.apply(to.req, func(ctx context.Context) (*oauth2.Token, error) {
		return g.fetch(ctx, to.Audience, s, scopes, held)
	})
	return append(secrets, g.secret), err
}

// unlocated says why no scheme of the card gives a server. The card's own fetch
// comes before any could, and so goes without a token.
func (g *grantor) unlocated(to call) error {
	if to.Card == nil {
		return nil
	}
	for _, n := range needs(to.Card) {
		if _, err := g.locate(to, n); err != nil && !errors.Is(err, errNoServer) {
			return fmt.Errorf("%w: %w", ErrUnmet, err)
		}
	}
	return fmt.Errorf("%w: %w", ErrUnmet, errNoServer)
}

func (g *grantor) fetch(ctx context.Context, audience client.Audience, s server, scopes []string, held *grant) (*oauth2.Token, error) {
	web := *audience.HTTP
	if g.config.HTTP != nil && !s.fromCard {
		web = *g.config.HTTP
	}
	web.CheckRedirect = origin.CheckRedirect // a 307 repeats the body, and the secret in it
	if held.config == nil {
		endpoint, err := s.tokenEndpoint(ctx, &web)
		if err != nil {
			return nil, err
		}
		held.config = &clientcredentials.Config{
			ClientID: g.id, ClientSecret: g.secret, TokenURL: endpoint,
			Scopes: scopes, EndpointParams: g.config.Params, AuthStyle: oauth2.AuthStyleInHeader,
		}
	}
	// What a card's discovery document says is still only the agent's word.
	endpoint := held.config.TokenURL
	if s.fromCard && !audience.Vouches(endpoint) {
		held.config = nil
		return nil, fmt.Errorf("%w: %w", ErrUnmet, unvouched(endpoint))
	}
	issued, err := g.request(context.WithValue(ctx, oauth2.HTTPClient, &web), held.config)
	if err != nil {
		held.config = nil // the endpoint may have moved
		return nil, fmt.Errorf("no token from %s: %w", shown(endpoint), err)
	}
	return issued, nil
}

// request asks for a token, and leaves in config where the server takes the secret.
// Some take it only in the form. The library would try that after any error and
// report only the second, so that an outage or a bad scope passed for a wrong secret.
func (g *grantor) request(ctx context.Context, config *clientcredentials.Config) (*oauth2.Token, error) {
	issued, first := config.Token(ctx)
	if config.AuthStyle != oauth2.AuthStyleInHeader || !reasonFor(first).mayBeMisplacedSecret() {
		return issued, refusal(unreached(first), g.forms())
	}
	config.AuthStyle = oauth2.AuthStyleInParams
	issued, second := config.Token(ctx)
	if second != nil {
		return nil, eitherRefusal(first, unreached(second), g.forms())
	}
	return issued, nil
}

// forms returns the secret in each form that a token request carries it in.
func (g *grantor) forms() []string {
	if g.secret == "" {
		return []string{}
	}
	escaped := url.QueryEscape(g.secret)
	return []string{base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(g.id) + ":" + escaped)), g.secret, escaped}
}

func (g *grantor) reject(secrets []string) (renewed bool) {
	for _, held := range g.grants.Values() {
		renewed = held.reject(secrets) || renewed
	}
	return renewed
}
