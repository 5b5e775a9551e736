package resolver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	neturl "net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/option"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/internal/trust/jws"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
)

// fetched is a card or a key set as it was served. It is only bytes: if a 304
// stands for it later, whatever was decided about them is decided again.
type fetched struct {
	asked, url string // before and after any redirect
	body       []byte
	lifetime   time.Duration
	etag       string            // empty unless a later fetch may ask whether it has changed
	request    [sha256.Size]byte // the requestSum that etag was given to
	tlsChain   []*x509.Certificate
	unchanged  bool // the answer was a 304, and body is the held copy's
}

// maxETagBytes bounds what a held copy keeps besides its body.
const maxETagBytes = 1024

// toHold returns the copy to keep for a later fetch, or nil.
func (doc fetched) toHold() *fetched {
	if doc.etag == "" {
		return nil
	}
	doc.tlsChain = nil
	return &doc
}

// Fetcher gets cards and key sets, and follows no redirect out of an origin.
type Fetcher struct {
	// Transport holds the TLS roots, timeouts and credentials.
	Transport http.RoundTripper
	Retry     *attempt.Policy
	Version   a2a.ProtocolVersion // to ask in; the latest if empty
	Limit     limit.Error         // the error for a body past its Max

	revalidate bool     // asks the caches on the way for a new copy
	held       *fetched // if it is from the same URL, only a changed copy is asked for
}

func (f Fetcher) get(ctx context.Context, url string) (doc fetched, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return doc, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("A2A-Version", string(cmp.Or(f.Version, a2a.Version)))
	if f.revalidate {
		req.Header.Set("Cache-Control", "no-cache")
	}
	conditional := f.held != nil && f.held.asked == url
	if conditional {
		req.Header.Set("If-None-Match", f.held.etag)
	}
	client := &http.Client{Transport: f.Transport, CheckRedirect: origin.CheckRedirect}
	err = f.Retry.Get(client, req, func(resp *http.Response) (err error) {
		defer resp.Body.Close()
		doc = fetched{asked: url, url: url, lifetime: lifetime(resp.Header)}
		doc.unchanged = conditional && resp.StatusCode == http.StatusNotModified
		if resp.StatusCode/100 != 2 && !doc.unchanged {
			return wire.HTTPError(resp)
		}
		if resp.TLS != nil && len(resp.TLS.VerifiedChains) > 0 {
			doc.tlsChain = resp.TLS.VerifiedChains[0]
		}
		etag := resp.Header.Get("ETag")
		if doc.unchanged {
			etag, doc.body = f.held.etag, f.held.body
			if resp.Header.Get("Cache-Control") == "" { // RFC 9111, 4.3.4
				doc.lifetime = min(doc.lifetime, f.held.lifetime)
			}
		} else if doc.body, err = limit.ReadAll(resp.Body, f.Limit.Max, f.Limit.Option); err != nil {
			return err
		}
		if resp.Request == nil { // a caller's transport may leave it out
			return nil
		}
		if resp.Request.Response != nil {
			doc.url = resp.Request.URL.String()
		}
		doc.request = requestSum(resp.Request)
		if len(etag) <= maxETagBytes && !slices.Contains(cacheDirectives(resp.Header), "no-store") {
			doc.etag = strings.Clone(etag)
		}
		return nil
	})
	// An ETag may be just a version number, which says nothing of what another URL, or
	// a request with other credentials, would be served.
	if err == nil && doc.unchanged && doc.request != f.held.request {
		f.held = nil
		return f.get(ctx, url)
	}
	if failed, ok := errors.AsType[*neturl.Error](err); ok {
		failed.URL = check.Shown(failed.URL)
	}
	return doc, err
}

// refusal returns the check that a fetch failed, if any: step 2 of admission, or a limit.
func refusal(url string, err error) *check.Failure {
	if redirect, ok := errors.AsType[*origin.RedirectError](err); ok && redirect.CrossOrigin {
		return &check.Failure{
			Code: check.CardRelayed, Message: "the fetch was sent elsewhere", Err: redirect,
			Hint: `if the agent has moved, list its new URL; if that is a relay, list it under "relays"`,
		}
	}
	if past, ok := errors.AsType[*limit.Error](err); ok {
		return check.Unreadable(check.LimitExceeded, check.QuoteURL(url), past, "")
	}
	return nil
}

// lifetime is how long Cache-Control lets a copy be used: a second at least, and
// never past the longest window.
func lifetime(header http.Header) time.Duration {
	shortest := admission.LongestWindow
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

func (e *noCardError) Error() string { return strings.Join(e.tried, "; ") }

func (e *noCardError) Unwrap() error { return e.cause }

func needsCredentials(err error) bool {
	return errors.Is(err, a2a.ErrUnauthenticated) || errors.Is(err, a2a.ErrUnauthorized)
}

// Card returns the first card that urls serve, unchecked.
func (f Fetcher) Card(ctx context.Context, urls []string) ([]byte, error) {
	doc, err := f.first(ctx, urls)
	return doc.body, err
}

// first goes on while a URL has no card. After an error, doc has only the last URL that was tried.
func (f Fetcher) first(ctx context.Context, urls []string) (doc fetched, err error) {
	failure := &noCardError{}
	for _, url := range urls {
		if doc, err = f.get(ctx, url); err == nil {
			return doc, nil
		}
		doc, failure.tried = fetched{url: url}, append(failure.tried, fmt.Sprintf("%s: %v", check.Shown(url), err))
		// A 404 is not wrapped: it would read as a task that was not found.
		if !absent(err) || failure.cause == nil && needsCredentials(err) {
			failure.cause = err
		}
		if !absent(err) {
			break
		}
	}
	return doc, failure
}

func (r *Resolver) fetcher(l Lookup, held *fetched, revalidate bool) Fetcher {
	most := limit.Error{Option: "Limits.CardBytes", Max: r.settings.Limits.CardBytes}
	return Fetcher{Transport: l.Transport, Retry: l.Retry, Limit: most, revalidate: revalidate, held: held}
}

// fetchCard returns the card that l was given, or the first that its URLs serve.
func (f Fetcher) fetchCard(ctx context.Context, l Lookup) (fetched, error) {
	if l.Given != nil {
		return fetched{body: l.Given, lifetime: admission.LongestWindow}, nil
	}
	doc, err := f.first(ctx, l.Route.CardURLs())
	hint, named := "check the URL, or give the card's own", ""
	switch refused := refusal(doc.url, err); {
	case err == nil:
		return doc, nil
	case refused != nil:
		return doc, refused
	case needsCredentials(err):
		hint = "the card needs credentials that were not given, or not accepted"
	case errors.Unwrap(err) != nil:
		hint, named = "check that the agent is up, and that its certificate leads to the system's roots or those of tlsRoots", "tlsRoots"
	}
	return fetched{}, option.Errorf(named, "no agent card: %w; %s", err, hint)
}

func (f Fetcher) fetchKeys(ctx context.Context, rule *policy.Rule, url string, maxDepth int) (*policy.KeySet, fetched, error) {
	none := func(why any) error {
		return check.CardSignatureInvalid.Becausef("%s holds no keys: %v", check.QuoteURL(url), why)
	}
	doc, err := f.get(ctx, url)
	switch refused := refusal(url, err); {
	case absent(err):
		return nil, doc, none(err)
	case refused != nil:
		return nil, doc, refused
	case err != nil:
		return nil, doc, fmt.Errorf("the card's keys at %s: %w", check.QuoteURL(url), err)
	}
	// On a shared origin, a redirect could lead to another tenant's keys.
	if at, err := policy.ParseAddress(doc.url); url != rule.OwnKeysURL() && (err != nil || !rule.MayHoldKeys(at)) {
		return nil, doc, none("it redirects out of the entry's url")
	}
	keys, err := jws.ParseKeys(doc.body, maxDepth)
	if errors.As(err, new(*limit.Error)) {
		return nil, doc, check.Unreadable(check.LimitExceeded, check.QuoteURL(url), err, "")
	} else if err != nil {
		return nil, doc, none(err)
	}
	return &policy.KeySet{Keys: keys}, doc, nil
}

// requestSum covers a request as it left, after redirects and with its
// credentials, less the headers that differ from one fetch to the next.
func requestSum(req *http.Request) [sha256.Size]byte {
	header := req.Header.Clone()
	for _, name := range []string{"If-None-Match", "Cache-Control", "Traceparent", "Tracestate", "Baggage"} {
		header.Del(name)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q", req.URL, header)) // fmt sorts a map's keys
}
