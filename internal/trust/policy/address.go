package policy

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// Address is a URL that is safe to match against a policy.
type Address struct {
	URL    *url.URL // the scheme and host in lower case, the rest as written
	Origin string
	// Path has one spelling for all that a server may take for the same path:
	// no empty segment, and only "%" and "/" escaped. It is for comparing, and
	// never requested.
	Path string
	// Query is the digest of the query, if there is one. A query tells tenants
	// apart, but may also hold a key, so records carry only this.
	Query string
}

// ParseAddress refuses a URL that two parties might read differently.
func ParseAddress(raw string) (Address, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case (err != nil || u.Host == "") && strings.Contains(raw, "@"), err == nil && u.User != nil:
		return Address{}, option.Errorf("WithCredentials", "the URL holds a user name or password: use WithCredentials instead")
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", !validPort(u.Port()):
		return Address{}, fmt.Errorf("expected a URL such as https://agent.example, found %s", check.QuoteURL(raw))
	case strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII || r == '*' }):
		return Address{}, fmt.Errorf("the host %s has a wildcard or non-ASCII letters: write one host, in its xn-- form",
			check.Quote(u.Host))
	case strings.ContainsFunc(u.RawQuery, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }):
		return Address{}, errors.New("the query has a space or control character: percent-encode it")
	}
	// Servers differ on which separators they decode, and on path parameters.
	for segment := range strings.FieldsFuncSeq(u.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return Address{}, fmt.Errorf("the path %s has a dot segment: write it without", check.Quote(u.Path))
		}
	}
	u.Host, u.Fragment, u.RawFragment, u.ForceQuery = strings.ToLower(u.Host), "", "", false
	a := Address{URL: u, Origin: origin.Of(u), Path: comparablePath(u.EscapedPath()), Query: QueryDigest(u.String())}
	if port := u.Port(); port == "" || port == origin.DefaultPort(u.Scheme) {
		u.Host = strings.TrimSuffix(u.Host, ":"+port)
	}
	return a, nil
}

// QueryDigest returns the digest of a URL's query, or "" if it has none.
func QueryDigest(url string) string {
	if _, query, _ := strings.Cut(url, "?"); query != "" {
		return digest.Bytes([]byte(query))
	}
	return ""
}

func comparablePath(escaped string) string {
	var path strings.Builder
	for segment := range strings.FieldsFuncSeq(escaped, func(r rune) bool { return r == '/' }) {
		if plain, err := url.PathUnescape(segment); err == nil {
			segment = strings.ReplaceAll(strings.ReplaceAll(plain, "%", "%25"), "/", "%2F")
		}
		path.WriteString("/" + segment)
	}
	return path.String()
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}

// IsHostPort reports whether raw is an address as gRPC writes it.
func IsHostPort(raw string) bool {
	host, port, err := net.SplitHostPort(raw)
	return err == nil && host != "" && !strings.Contains(host, "/") && port != "" && validPort(port)
}

// Place identifies a URL whatever its spelling.
type Place struct{ Origin, Path, Query string }

// Agent is the place of the agent whose card a may name.
func (a Address) Agent() Place { return Place{a.Origin, profile.AgentURL(a.Path), a.Query} }

// Site is the origin as people write it.
func (a Address) Site() string { return a.URL.Scheme + "://" + a.URL.Host }

// Plaintext reports whether a request to a would cross a network unencrypted.
func (a Address) Plaintext() bool {
	return a.URL.Scheme == "http" && !origin.Loopback(a.URL.Hostname())
}
