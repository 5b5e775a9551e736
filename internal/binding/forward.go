package binding

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/wire"
)

// Forward makes one attempt at a request that a proxy has written, and leaves the response to it. A
// send can't be repeated unseen. The error is a *wire.NetworkError.
func (e *Endpoint) Forward(op wire.Op, req *http.Request) (*http.Response, error) {
	t := &transport{endpoint: e, op: op}
	resp, err := (&http.Client{Transport: t, CheckRedirect: origin.CheckRedirect}).Do(req)
	if t.patient = true; err == nil || resp != nil { // a redirect that isn't followed is the caller's to see
		if err != nil {
			resp.Body, resp.ContentLength = http.NoBody, 0
		}
		return resp, nil
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, whose query may be a secret
	}
	return nil, &wire.NetworkError{Unsent: op.Sends() && t.Unsent(), Err: err}
}

// ParseRoute reads an HTTP+JSON call from its method and the escaped path below its interface. Of the
// request it returns the operation, the ids and the tenant.
func ParseRoute(method, path string, version a2a.ProtocolVersion) (r *wire.Request, ok bool) {
	r = new(wire.Request)
	if version == Version03 {
		path, ok = strings.CutPrefix(path, "/v1")
		return r, ok && parseRoute(r, method, path, version)
	}
	if parseRoute(r, method, path, version) {
		return r, true
	}
	tenant, below, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	r.Tenant = unescape(tenant)
	return r, tenant != "" && r.Tenant != "." && r.Tenant != ".." && parseRoute(r, method, "/"+below, version)
}

// parseRoute takes what may be ids from a path, and tries each operation's route with them.
func parseRoute(r *wire.Request, method, path string, version a2a.ProtocolVersion) bool {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	r.TaskID, r.ConfigID = "", ""
	if len(segments) > 2 {
		id, verb := segments[2], ""
		for _, suffix := range []string{":cancel", ":subscribe"} {
			if bare, ok := strings.CutSuffix(id, suffix); ok && len(segments) == 3 {
				id, verb = bare, suffix
			}
		}
		r.TaskID, segments[2] = a2a.TaskID(unescape(id)), segment(unescape(id))+verb
	}
	if len(segments) > 4 {
		r.ConfigID = unescape(segments[4])
		segments[4] = segment(r.ConfigID)
	}
	path = strings.Join(segments, "/")
	for r.Op = range wire.GetExtendedCard + 1 {
		wantMethod, wantPath := route(r, version)
		if path == wantPath && (method == wantMethod || method == http.MethodOptions || r.Op == wire.Subscribe && method == http.MethodGet) {
			return true
		}
	}
	return false
}

func unescape(segment string) string {
	plain, _ := url.PathUnescape(segment) // net/url has checked the path
	return plain
}
