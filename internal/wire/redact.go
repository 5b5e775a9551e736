package wire

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/lazy"
)

type secretsKey struct{}

// WithSecrets adds to what a request's error must not repeat.
func WithSecrets(ctx context.Context, secrets []string) context.Context {
	if len(secrets) == 0 {
		return ctx
	}
	return context.WithValue(ctx, secretsKey{}, slices.Concat(SecretsIn(ctx), secrets))
}

// Redact removes the secrets of ctx from an error that echoes them.
func (e *Error) Redact(ctx context.Context) {
	r := NewRedactor(SecretsIn(ctx))
	e.Message, e.Data = r.Text(e.Message), r.value(e.Data)
	e.Header = e.Header.Clone()
	for name, values := range e.Header {
		for i, value := range values {
			if values[i] = r.Text(value); SecretHeader(name) {
				values[i] = Placeholder
			}
		}
	}
}

// SecretHeader reports whether a reply's header, by its canonical name, may hand out a secret.
func SecretHeader(name string) bool {
	endings := []string{"Cookie", "Authorization", "Token", "Secret", "Key", "Apikey", "Password", "Credentials"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// MinSecret spares error messages from the redaction of values like "1".
const MinSecret = 4

// HeaderSecrets returns a secret header's values, and the last word of each, which may be a token.
func HeaderSecrets(values []string) (secrets []string) {
	for _, value := range values {
		secrets = append(secrets, value, value[strings.LastIndexAny(value, " =")+1:])
	}
	return secrets
}

// SecretsIn returns what [WithSecrets] has added.
func SecretsIn(ctx context.Context) []string {
	secrets, _ := ctx.Value(secretsKey{}).([]string)
	return secrets
}

// contextOf returns a context with the secrets of the request that resp answers.
func contextOf(resp *http.Response) context.Context {
	if resp.Request == nil {
		return context.Background()
	}
	return WithSecrets(resp.Request.Context(), QuerySecrets(resp.Request.URL.RawQuery))
}

// QuerySecrets returns the values in a URL's query, where some platforms put a key.
func QuerySecrets(query string) (secrets []string) {
	const shortest = 7 // which spares a version or a flag
	for pair := range strings.SplitSeq(query, "&") {
		if _, value, _ := strings.Cut(pair, "="); len(value) >= shortest {
			secrets = append(secrets, value)
			if plain, err := url.QueryUnescape(value); err == nil {
				secrets = append(secrets, plain)
			}
		}
	}
	return secrets
}

var betweenQuotes = lazy.Regexp(`(?:[^"\\]|\\.)+`)

// Redacted is Redact for an error that quotes the body of resp.
func Redacted(err error, resp *http.Response) error {
	secrets := NewRedactor(SecretsIn(contextOf(resp)))
	text := betweenQuotes().ReplaceAllStringFunc(secrets.Text(err.Error()), func(quoted string) string {
		// A quotation may have been cut inside a secret.
		if kept := secrets.TrimCut(quoted, MinSecret); kept != quoted {
			return kept + Placeholder
		}
		return quoted
	})
	return redacted{text, err}
}

type redacted struct {
	text  string
	cause error
}

func (e redacted) Error() string { return e.text }
func (e redacted) Unwrap() error { return e.cause }

// value redacts a JSON value, whose lists and objects it changes in place.
func (r Redactor) value(v any) any {
	switch v := v.(type) {
	case string:
		return r.Text(v)
	case []any:
		for i := range v {
			v[i] = r.value(v[i])
		}
	case map[string]any:
		for _, name := range slices.Collect(maps.Keys(v)) {
			member := v[name]
			delete(v, name)
			v[r.Text(name)] = r.value(member)
		}
	}
	return v
}

// StatusOf returns the status inside an event, or nil for one that has none.
func StatusOf(event a2a.Event) *a2a.TaskStatus {
	switch e := event.(type) {
	case *a2a.Task:
		return &e.Status
	case *a2a.TaskStatusUpdateEvent:
		return &e.Status
	}
	return nil
}

// RedactStatus removes secrets, in place, from what an agent says of a task that
// has not completed: its status message, its metadata and its side of the history.
// It leaves artifacts and direct replies, which a seal may cover. Of a completed
// task it changes only the history of earlier turns, which is no part of the result.
func RedactStatus(event a2a.Event, secrets []string) (completed bool) {
	status, metadata := *StatusOf(event), event.Meta()
	var history []*a2a.Message
	if whole, ok := event.(*a2a.Task); ok {
		history = whole.History
	}
	if completed = status.State == a2a.TaskStateCompleted; completed {
		status.Message, metadata = nil, nil
		for len(history) > 0 && history[len(history)-1].Role != a2a.MessageRoleUser {
			history = history[:len(history)-1]
		}
	}
	if len(secrets) == 0 || status.Message == nil && len(metadata) == 0 && len(history) == 0 {
		return completed
	}
	r := NewRedactor(secrets)
	r.message(status.Message)
	r.value(metadata)
	for _, m := range history {
		if m.Role != a2a.MessageRoleUser {
			r.message(m)
		}
	}
	return completed
}

func (r Redactor) message(m *a2a.Message) {
	if m == nil {
		return
	}
	r.value(m.Metadata)
	r.rejoin(m.Parts)
	for _, p := range m.Parts {
		switch content := p.Content.(type) {
		case a2a.Text:
			p.Content = a2a.Text(r.Text(string(content)))
		case a2a.URL:
			p.Content = a2a.URL(r.Text(string(content)))
		case a2a.Raw:
			p.Content = a2a.Raw(r.Text(string(content)))
		case a2a.Data:
			p.Content = a2a.Data{Value: r.value(jsonval.Clone(content.Value))}
		}
		p.Filename = r.Text(p.Filename)
		r.value(p.Metadata)
	}
}

// rejoin moves a secret that spans text parts, which a reader joins, into the first of them.
func (r Redactor) rejoin(parts []*a2a.Part) {
	parts = slices.DeleteFunc(slices.Clone(parts), func(p *a2a.Part) bool { return p.Text() == "" })
	if len(parts) < 2 {
		return
	}
	var joined strings.Builder
	for _, p := range parts {
		joined.WriteString(p.Text())
	}
	text, start, end := joined.String(), 0, 0
	roles := r.find(text)
	for _, p := range parts {
		end += len(p.Text())
		cut := max(start, end)
		for cut < len(roles) && roles[cut] == continues {
			cut++
		}
		p.Content, start = a2a.Text(text[start:cut]), cut
	}
}
