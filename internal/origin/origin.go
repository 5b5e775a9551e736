// Package origin decides whether two URLs belong to the same party. It imports
// only the standard library.
package origin

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Of returns u's scheme, lower-cased host and port, with a default port made
// explicit. Only ASCII letters are folded: Unicode folding would make distinct
// hosts equal.
func Of(u *url.URL) string {
	port := cmp.Or(u.Port(), DefaultPort(u.Scheme))
	return u.Scheme + "://" + net.JoinHostPort(strings.Map(lowerASCII, u.Hostname()), port)
}

// DefaultPort returns that of http or https.
func DefaultPort(scheme string) string {
	if scheme == "http" {
		return "80"
	}
	return "443"
}

// WithoutQuery drops the part of a URL that may hold a secret, for display or a record.
func WithoutQuery(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return url
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// Parse returns the origin of an absolute http or https URL.
func Parse(raw string) (string, error) {
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", fmt.Errorf("expected an absolute http or https URL, found %.200q", raw)
	}
	return Of(u), nil
}

// Loopback reports whether host, without a port, names this machine.
func Loopback(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().IsLoopback()
	}
	return strings.Map(lowerASCII, host) == "localhost"
}

// RedirectError reports a redirect that was not followed. From and To are
// origins, since the rest of a URL may hold a secret.
type RedirectError struct {
	From, To    string
	CrossOrigin bool
	reason      string
}

func (e *RedirectError) Error() string {
	return fmt.Sprintf("%s redirected to %.200q, %s", e.From, e.To, e.reason)
}

// Terminal says that asking again would meet the same redirect.
func (e *RedirectError) Terminal() bool { return true }

const maxRedirects = 10

// CheckRedirect is an http.Client's redirect policy. Within one origin it
// follows a 307 or 308 for any request and other redirects for a GET. It never
// leaves the origin.
func CheckRedirect(next *http.Request, via []*http.Request) error {
	e := &RedirectError{From: Of(via[0].URL), To: Of(next.URL)}
	status := next.Response.StatusCode
	switch {
	case e.From != e.To:
		e.CrossOrigin, e.reason = true, "another origin, which is never followed"
	case via[0].Method != http.MethodGet && status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect:
		e.reason = fmt.Sprintf("with status %d, which would turn the %s into a GET", status, via[0].Method)
	case len(via) >= maxRedirects:
		e.reason = fmt.Sprintf("%d times in a row", maxRedirects)
	default:
		return nil
	}
	return e
}
