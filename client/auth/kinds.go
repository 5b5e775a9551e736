package auth

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/origin"
)

// Bearer sends a token in the Authorization header. White space around it, such
// as a file's last line break, is dropped.
func Bearer(token string) client.Credentials {
	if token = strings.TrimSpace(token); token == "" {
		return broken("Bearer", errors.New("the bearer token is empty"))
	}
	return authorization("Bearer", token)
}

// Basic sends a user name and password by HTTP basic authentication.
func Basic(user, password string) client.Credentials {
	if strings.Contains(user, ":") {
		return broken("Basic", errors.New("basic authentication can't carry a user name with a colon"))
	}
	return authorization("Basic", base64.StdEncoding.EncodeToString([]byte(user+":"+password)), password)
}

func authorization(scheme, value string, alsoSecret ...string) *credential {
	return &credential{kind: scheme, authorizes: true, apply: func(to call, _ need) ([]string, error) {
		to.req.Header.Set("Authorization", scheme+" "+value)
		return append([]string{value}, alsoSecret...), nil
	}}
}

// MutualTLS presents a client certificate, such as one from tls.LoadX509KeyPair.
// Make it once: connections are shared only among users of the same value.
func MutualTLS(certificate tls.Certificate) client.Credentials {
	if len(certificate.Certificate) == 0 || certificate.PrivateKey == nil {
		return broken("MutualTLS", errors.New("mutual TLS needs a certificate and its private key"))
	}
	overTLS := func(to call, _ need) error {
		if to.req.URL.Scheme != "https" {
			return errors.New("a client certificate needs TLS, and the agent is called without")
		}
		return nil
	}
	addNothing := func(call, need) ([]string, error) { return nil, nil }
	return &credential{kind: "MutualTLS", certificate: &certificate, meets: overTLS, apply: addNothing}
}

const (
	inHeader = a2a.APIKeySecuritySchemeLocationHeader
	inQuery  = a2a.APIKeySecuritySchemeLocationQuery
	inCookie = a2a.APIKeySecuritySchemeLocationCookie
)

// APIKey sends a key in the header, query parameter or cookie that the card
// names. Where it names none, and on its own fetch, that is the header X-API-Key.
// White space around the key is dropped.
func APIKey(key string) client.Credentials { return apiKey("APIKey", key, nil) }

// APIKeyHeader sends a key in the named header, whatever the card says.
func APIKeyHeader(name, key string) client.Credentials {
	return apiKey("APIKeyHeader", key, &place{Location: inHeader, Name: name})
}

// APIKeyQuery sends a key in the named query parameter, whatever the card says.
// gRPC has no query.
func APIKeyQuery(name, key string) client.Credentials {
	return apiKey("APIKeyQuery", key, &place{Location: inQuery, Name: name})
}

// APIKeyCookie sends a key in the named cookie, whatever the card says.
func APIKeyCookie(name, key string) client.Credentials {
	return apiKey("APIKeyCookie", key, &place{Location: inCookie, Name: name})
}

type place a2a.APIKeySecurityScheme

func apiKey(kind, key string, fixed *place) *credential {
	if key = strings.TrimSpace(key); key == "" {
		return broken(kind, errors.New("the API key is empty"))
	}
	where := func(to call, n need) (place, error) {
		if fixed != nil {
			return *fixed, fixed.check(to)
		}
		if scheme, ok := n.scheme.(a2a.APIKeySecurityScheme); ok {
			return place(scheme), place(scheme).check(to)
		}
		return place{}, errors.New("the card doesn't declare it as an API key, and so gives it no place")
	}
	return &credential{
		kind:  kind,
		meets: func(to call, n need) error { _, err := where(to, n); return err },
		apply: func(to call, n need) ([]string, error) {
			p, err := where(to, n)
			if err != nil && fixed != nil {
				return nil, err
			} else if err != nil {
				p = place{Location: inHeader, Name: "X-API-Key"}
			}
			return []string{key, url.QueryEscape(key)}, p.put(to.req, key)
		},
	}
}

func (p place) check(to call) error {
	switch {
	case p.Name == "" || p.Location != inHeader && p.Location != inQuery && p.Location != inCookie:
		return fmt.Errorf("expected a named header, query parameter or cookie for an API key, found %.40q named %.80q", p.Location, p.Name)
	case p.Location == inQuery && to.grpc():
		return errors.New("gRPC has no URL query to carry an API key in: put it in a header, or use another binding")
	}
	return nil
}

func (p place) put(req *http.Request, key string) error {
	switch p.Location {
	case inQuery:
		// The rest of the query stays as it was written. A redirect may have repeated the key.
		prefix := url.QueryEscape(p.Name) + "="
		stale := func(pair string) bool { return pair == "" || strings.HasPrefix(pair, prefix) }
		pairs := slices.DeleteFunc(strings.Split(req.URL.RawQuery, "&"), stale)
		req.URL.RawQuery = strings.Join(append(pairs, prefix+url.QueryEscape(key)), "&")
	case inCookie:
		cookie := &http.Cookie{Name: p.Name, Value: key}
		if cookie.Valid() != nil { // AddCookie would drop characters, and log them
			return fmt.Errorf("the API key, or the name %.80q, has a character that a cookie can't hold", p.Name)
		}
		req.AddCookie(cookie)
	default:
		req.Header.Set(p.Name, key)
	}
	return nil
}

// Signer has sign add headers or query parameters that cover a whole request, as
// AWS SigV4's do. It runs for each attempt, after all other credentials, and from
// many goroutines at once. body is a copy of the request's; on gRPC, where it
// can't be had, it is nil. The headers that sign sets are kept out of errors.
func Signer(sign func(req *http.Request, body []byte) error) client.Credentials {
	if sign == nil {
		return broken("Signer", errors.New("the signer was given no function"))
	}
	return &credential{kind: "Signer", signs: true, apply: func(to call, _ need) (secrets []string, err error) {
		req := to.req
		body, err := bodyOf(req)
		if err != nil {
			return nil, err
		}
		header, query, bound := req.Header.Clone(), req.URL.Query(), origin.Of(req.URL)
		if err := sign(req, body); err != nil {
			return nil, err
		}
		if origin.Of(req.URL) != bound {
			return nil, errors.New(`the signer sent the request to another origin: name that as the policy entry's "endpoint"`)
		}
		return slices.Concat(added(header, req.Header), added(query, req.URL.Query())), nil
	}}
}

func bodyOf(req *http.Request) ([]byte, error) {
	if req.GetBody == nil {
		return nil, nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// added returns the values that are new, and what follows the scheme in one like
// "Bearer x".
func added(before, after map[string][]string) (values []string) {
	for name, now := range after {
		for _, value := range now {
			if !slices.Contains(before[name], value) {
				values = append(values, value[strings.IndexByte(value, ' ')+1:])
			}
		}
	}
	return values
}
