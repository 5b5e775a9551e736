package wire_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/wire"
)

const token = "s3cret/t0ken/x"

func TestAStatusRepeatsNoSecretHoweverItsTextIsWritten(t *testing.T) {
	for name, c := range map[string]struct{ said, want []string }{
		"with escaped slashes": {[]string{`{"got":"s3cret\/t0ken\/x"}`}, []string{`{"got":"[redacted]"}`}},
		"in two parts":         {[]string{"got s3cr", "et/t0ken/x, sorry"}, []string{"got [redacted]", ", sorry"}},
		"in three parts":       {[]string{"s", "3cret/t0ken/", "x!"}, []string{"[redacted]", "", "!"}},
		"escaped and in two":   {[]string{`s3cret\`, `/t0ken\/x`}, []string{"[redacted]", ""}},
		"twice":                {[]string{"s3cret/", "t0ken/x s3", "cret/t0ken/x"}, []string{"[redacted]", " [redacted]", ""}},
		"only its beginning":   {[]string{"s3cret/", "t0ken"}, []string{"s3cret/", "t0ken"}},
	} {
		t.Run(name, func(t *testing.T) {
			message := a2a.NewMessage(a2a.MessageRoleAgent)
			for _, text := range c.said {
				message.Parts = append(message.Parts, a2a.NewTextPart(text))
			}
			wire.RedactStatus(&a2a.Task{Status: a2a.TaskStatus{State: a2a.TaskStateFailed, Message: message}}, []string{token})
			var got []string
			for _, part := range message.Parts {
				got = append(got, part.Text())
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("expected %q, found %q", c.want, got)
			}
		})
	}
}

func TestAnErrorRepeatsNoSecretWithEscapedSlashes(t *testing.T) {
	const body = `{"got":"s3cret\/t0ken\/x"}`
	ctx := wire.WithSecrets(t.Context(), []string{token})
	answer := &wire.Error{Message: body}
	answer.Redact(ctx)
	resp := &http.Response{Request: httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)}
	for _, err := range []error{answer, wire.Redacted(fmt.Errorf("found %q", body), resp)} {
		if text := err.Error(); strings.Contains(text, "s3cret") || !strings.Contains(text, "[redacted]") {
			t.Errorf("expected the token to be redacted, found %s", text)
		}
	}
}
