package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/wire"
)

const (
	openIDPath       = "/.well-known/openid-configuration"
	maxMetadataBytes = 1 << 20
	maxMetadataDepth = 32
)

// tokenEndpoint returns the server's own URL, or the one in an OpenID provider's or an
// OAuth 2 server's metadata.
func (s server) tokenEndpoint(ctx context.Context, web *http.Client) (string, error) {
	if !s.discover {
		return s.url, nil
	}
	at, issuer := s.url, ""
	if !s.fromCard && !strings.Contains(at, "/.well-known/") {
		issuer = strings.TrimSuffix(at, "/")
		at = issuer + openIDPath
	}
	metadata, err := fetchMetadata(ctx, web, at)
	if err != nil {
		return "", fmt.Errorf("discovery at %s: %w", shown(at), err)
	}
	named, _ := metadata["issuer"].(string)
	endpoint, _ := metadata["token_endpoint"].(string)
	switch {
	case issuer != "" && strings.TrimSuffix(named, "/") != issuer: // OpenID Connect Discovery 1.0, section 4.3
		return "", fmt.Errorf("discovery at %s: expected the issuer %s, found %s: correct OAuth2.Issuer", shown(at), shown(issuer), shown(named))
	case !confidential(endpoint, !confidential(at, false)):
		return "", fmt.Errorf("discovery at %s: expected an https token_endpoint, found %s", shown(at), shown(endpoint))
	}
	return endpoint, nil
}

func fetchMetadata(ctx context.Context, web *http.Client, at string) (map[string]any, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, at, nil)
	if err != nil {
		return nil, unreached(err)
	}
	req.Header.Set("Accept", "application/json")
	resp, err := web.Do(req)
	if err != nil {
		return nil, unreached(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, byStatus(resp, fmt.Errorf("expected HTTP 200, found %d", resp.StatusCode))
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxMetadataBytes))
	if err != nil {
		return nil, fmt.Errorf("expected a whole document of at most %d bytes: %w", maxMetadataBytes, err)
	}
	parsed, _ := jsonval.Parse(body, maxMetadataDepth) // what isn't JSON is no object either
	metadata, ok := parsed.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("expected a JSON object, found %.60q", body)
	}
	return metadata, nil
}

// unreached marks a failed exchange with another server, and drops its URL.
func unreached(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return &wire.NetworkError{Unsent: true, Err: failed.Err}
	}
	return err
}

// confidential reports whether what is sent to a URL stays unread on the way.
func confidential(raw string, orLoopback bool) bool {
	u, err := url.Parse(raw)
	return err == nil && u.Hostname() != "" && (u.Scheme == "https" || orLoopback && u.Scheme == "http" && origin.Loopback(u.Hostname()))
}

// shown quotes a URL without the parts that may hold a secret.
func shown(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return "a malformed URL"
	}
	return fmt.Sprintf("%.200q", &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path})
}
