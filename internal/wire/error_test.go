package wire_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

var failures = []struct {
	name, body string
	status     int
	kind       error
	specific   bool
	says       string
}{
	{"JSON-RPC", `{"jsonrpc":"2.0","id":1,"error":{"code":-32001,"message":"gone","data":"since noon"}}`,
		500, a2a.ErrTaskNotFound, true, `"gone": "since noon"`},
	{"a status with a reason", `{"error":{"code":400,"status":"FAILED_PRECONDITION","message":"over",
		"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","reason":"TASK_NOT_CANCELABLE"}]}}`,
		400, a2a.ErrTaskNotCancelable, true, "over"},
	{"problem details", `{"type":"https://a2a.example/errors/version-not-supported","title":"Version","detail":"use 1.0","status":400}`,
		400, a2a.ErrVersionNotSupported, true, "Version: use 1.0"},
	{"an internal error", `{"error":{"code":-32603,"message":"oops"}}`, 500, a2a.ErrInternalError, false, "oops"},
	{"a framework's text", `{"detail":"Not authenticated"}`, 401, a2a.ErrUnauthenticated, false, "Not authenticated"},
	{"a gateway's page", `<html>Bad</html>`, 502, a2a.ErrServerError, false, "(HTTP 502 Bad Gateway)"},
	{"terminal escapes", "\x1b[2J\xff", 403, a2a.ErrUnauthorized, false, `\x1b[2J`},
}

func answer(req *http.Request, status int, body string) *wire.Error {
	return wire.HTTPError(&http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), Request: req})
}

func TestAnAgentsErrorIsKnownInEveryForm(t *testing.T) {
	for _, c := range failures {
		if err := answer(nil, c.status, c.body); !errors.Is(err, c.kind) || err.Specific() != c.specific ||
			!strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: expected %v, saying %s; found %v", c.name, c.kind, c.says, err)
		}
	}
}

func TestAnErrorRepeatsNoSecret(t *testing.T) {
	req := httptest.NewRequestWithContext(wire.WithSecrets(t.Context(), []string{"s3cret"}), http.MethodGet, "/", nil)
	for _, body := range []string{`bad key s3cret`, `{"error":{"code":-32000,"message":"bad key \u00733cret","data":"s3cret"}}`} {
		if text := answer(req, 401, body).Error(); strings.Contains(text, "s3cret") || !strings.Contains(text, "bad key") {
			t.Errorf("found %s", text)
		}
	}
}

func TestAnAgentsWordsAreQuotedInAnErrorAndCanBeHadBack(t *testing.T) {
	e := wire.ParseError([]byte(`{"error":{"code":-32602,"message":"say \"hi\"\n","data":"C:\\tmp"}}`))
	if quoted := e.Error(); !strings.HasSuffix(quoted, `: "say \"hi\"\n": "C:\\tmp"`) ||
		!strings.HasSuffix(e.Unquote(quoted), ": say \"hi\"\n: C:\\tmp") {
		t.Errorf("got %s, and then %s", quoted, e.Unquote(quoted))
	}
}
