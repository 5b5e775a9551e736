package trust

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	neturl "net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// fetched is a card or a key set as it was served.
type fetched struct {
	url      string // after any redirect
	body     []byte
	lifetime time.Duration
	// held is what a later fetch needs to ask whether it has changed, or nil.
	held *heldCopy
	// unchanged says that the answer was a 304, and body is the held copy's.
	unchanged bool
}

// get enforces step 2 of admission. With revalidate it asks caches on the way
// for a new copy. If l holds a copy from this URL, it asks only for a changed one.
func (l Lookup) get(ctx context.Context, url string, most int64, revalidate bool) (doc fetched, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return doc, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("A2A-Version", string(a2a.Version))
	if revalidate {
		req.Header.Set("Cache-Control", "no-cache")
	}
	conditional := l.held != nil && l.held.url == url
	if conditional {
		req.Header.Set("If-None-Match", l.held.etag)
	}
	client := &http.Client{Transport: l.Transport, CheckRedirect: origin.CheckRedirect}
	if l.Transport == nil {
		client.Timeout = time.Minute
		client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: l.Route.TLSRoots()}}
	}
	err = l.Retry.Get(client, req, func(resp *http.Response) (err error) {
		defer resp.Body.Close()
		doc.unchanged = conditional && resp.StatusCode == http.StatusNotModified
		if resp.StatusCode/100 != 2 && !doc.unchanged {
			return wire.HTTPError(resp)
		}
		doc.url, doc.lifetime = url, lifetime(resp.Header)
		if resp.Request != nil && resp.Request.Response != nil {
			doc.url = resp.Request.URL.String()
		}
		if doc.unchanged {
			doc.confirm(l.held, resp)
			return nil
		}
		doc.body, err = limit.ReadAll(resp.Body, most, "Limits.CardBytes")
		doc.held = hold(url, doc, resp)
		return err
	})
	if err == nil && doc.unchanged && doc.body == nil { // the 304 was about another copy
		l.held = nil
		return l.get(ctx, url, most, revalidate)
	}
	if redirect, ok := errors.AsType[*origin.RedirectError](err); ok && redirect.CrossOrigin {
		return doc, &Error{Code: CardRelayed, Message: "the fetch was sent elsewhere", Err: redirect, Hint: `if the agent has moved, list its new URL; if that is a relay, list it under "relays"`}
	}
	if past, ok := errors.AsType[*limit.Error](err); ok {
		return doc, unreadable(LimitExceeded, quoteURL(url), past, "")
	}
	if failed, ok := errors.AsType[*neturl.Error](err); ok {
		failed.URL = shown(failed.URL)
	}
	return doc, err
}

// lifetime is how long Cache-Control lets a copy be used: a second at least, and
// never past the longest window.
func lifetime(header http.Header) time.Duration {
	shortest := longestWindow
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 31)
	for _, directive := range cacheDirectives(header) {
		switch name, value, qualified := strings.Cut(directive, "="); {
		case name == "no-store", name == "no-cache" && !qualified:
			shortest = 0
		case name == "max-age":
			// Too large a number is read as the largest, and anything else as zero.
			seconds, _ := strconv.ParseUint(strings.Trim(value, `"`), 10, 31)
			shortest = min(shortest, (time.Duration(seconds)-time.Duration(age))*time.Second)
		}
	}
	return max(shortest, time.Second)
}

func cacheDirectives(header http.Header) []string {
	directives := strings.Split(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",")
	for i, directive := range directives {
		directives[i] = strings.TrimSpace(directive)
	}
	return directives
}

// absent reports whether err is a 4xx that waiting won't change.
func absent(err error) bool {
	answer, ok := errors.AsType[*wire.Error](err)
	return ok && answer.HTTPStatus/100 == 4 && !retry.Transient(err)
}

// noCardError lists each URL that was tried, with its answer.
type noCardError struct {
	tried []string
	cause error // a demand for credentials, or else what ended the search
}

func (e *noCardError) Error() string {
	hint := "check the URL, or give the card's own"
	switch {
	case needsCredentials(e.cause):
		hint = "the card needs credentials that were not given, or not accepted"
	case e.cause != nil:
		hint = "check that the agent is up, and that its certificate leads to the system's roots or the entry's tlsRoots"
	}
	return fmt.Sprintf("no agent card: %s; %s", strings.Join(e.tried, "; "), hint)
}

func (e *noCardError) Unwrap() error { return e.cause }

func needsCredentials(err error) bool {
	return errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized)
}

// fetchCard returns the card that l holds, or the first that its URLs serve.
func (l Lookup) fetchCard(ctx context.Context, most int64, revalidate bool) (fetched, error) {
	if l.Given != nil {
		return fetched{body: l.Given, lifetime: longestWindow}, nil
	}
	failure := &noCardError{}
	for _, url := range l.Route.cardURLs() {
		doc, err := l.get(ctx, url, most, revalidate)
		if err == nil || errors.As(err, new(*Error)) {
			return doc, err
		}
		failure.tried = append(failure.tried, fmt.Sprintf("%s: %v", shown(url), err))
		// A 404 is not wrapped: it would read as a task that was not found.
		if !absent(err) || failure.cause == nil && needsCredentials(err) {
			failure.cause = err
		}
		if !absent(err) {
			break
		}
	}
	return fetched{}, failure
}

func (l Lookup) fetchKeys(ctx context.Context, url string, limits Limits, revalidate bool) (*keySet, fetched, error) {
	none := func(why any) error {
		return &Error{Code: CardSignatureInvalid, Message: fmt.Sprintf("%s holds no keys: %v", quoteURL(url), why)}
	}
	doc, err := l.get(ctx, url, limits.CardBytes, revalidate)
	switch {
	case absent(err):
		return nil, doc, none(err)
	case errors.As(err, new(*Error)):
		return nil, doc, err
	case err != nil:
		return nil, doc, fmt.Errorf("the card's keys at %s: %w", quoteURL(url), err)
	}
	// On a shared origin, a redirect could lead to another tenant's keys.
	if at, err := parseAddress(doc.url); url != l.Route.rule.ownKeysURL() && (err != nil || !l.Route.rule.mayHoldKeys(at)) {
		return nil, doc, none("it redirects out of the entry's url")
	}
	keys, err := parseCardKeys(doc.body, limits.JSONDepth)
	if errors.As(err, new(*limit.Error)) {
		return nil, doc, unreadable(LimitExceeded, quoteURL(url), err, "")
	} else if err != nil {
		return nil, doc, none(err)
	}
	return &keySet{keys: keys}, doc, nil
}
