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
)

type secretsKey struct{}

// WithSecrets adds to what a request's error must not repeat.
func WithSecrets(ctx context.Context, secrets []string) context.Context {
	if len(secrets) == 0 {
		return ctx
	}
	return context.WithValue(ctx, secretsKey{}, slices.Concat(secretsIn(ctx), secrets))
}

// Redact removes the secrets of ctx from an error that echoes them.
func (e *Error) Redact(ctx context.Context) {
	r := newRedactor(secretsIn(ctx))
	e.Message, e.Data = r.text(e.Message), r.value(e.Data)
}

func secretsIn(ctx context.Context) []string {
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

// Redacted is Redact for an error that quotes the body of resp.
func Redacted(err error, resp *http.Response) error {
	secrets := newRedactor(secretsIn(contextOf(resp)))
	text := secrets.text(err.Error())
	for _, secret := range secrets {
		// A quotation may have been cut inside a secret.
		for n := len(secret) - 1; n >= 4; n-- {
			text = strings.ReplaceAll(text, secret[:n]+`"`, `[redacted]"`)
		}
	}
	return redacted{text, err}
}

type redacted struct {
	text  string
	cause error
}

func (e redacted) Error() string { return e.text }
func (e redacted) Unwrap() error { return e.cause }

// redactor is each form of some secrets, longest first, since one may hold another.
type redactor []string

func newRedactor(secrets []string) (r redactor) {
	for _, secret := range secrets {
		// JSON may escape a slash, and an error that quotes such JSON escapes the escape.
		escaped, quoted := strings.ReplaceAll(secret, "/", `\/`), strings.ReplaceAll(secret, "/", `\\/`)
		for _, form := range [...]string{secret, escaped, quoted, url.QueryEscape(secret), url.PathEscape(secret)} {
			if form != "" && !slices.Contains(r, form) {
				r = append(r, form)
			}
		}
	}
	slices.SortStableFunc(r, func(a, b string) int { return len(b) - len(a) })
	return r
}

const (
	placeholder = "[redacted]"
	// A secret below this length, such as a header's "prod", may be part of any word.
	distinctive = 8
)

func (r redactor) text(s string) string {
	for _, secret := range r {
		if len(secret) >= distinctive {
			s = strings.ReplaceAll(s, secret, placeholder)
		} else if strings.Contains(s, secret) {
			s = redactWord(s, secret)
		}
	}
	return s
}

// redactWord replaces word wherever no letter adjoins it.
func redactWord(s, word string) string {
	letterAt := func(i int) bool { return i >= 0 && i < len(s) && 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z' }
	var out strings.Builder
	for i := 0; i < len(s); {
		if strings.HasPrefix(s[i:], word) && !letterAt(i-1) && !letterAt(i+len(word)) {
			out.WriteString(placeholder)
			i += len(word)
		} else {
			out.WriteByte(s[i])
			i++
		}
	}
	return out.String()
}

// value redacts a JSON value, whose lists and objects it changes in place.
func (r redactor) value(v any) any {
	switch v := v.(type) {
	case string:
		return r.text(v)
	case []any:
		for i := range v {
			v[i] = r.value(v[i])
		}
	case map[string]any:
		for _, name := range slices.Collect(maps.Keys(v)) {
			member := v[name]
			delete(v, name)
			v[r.text(name)] = r.value(member)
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
	r := newRedactor(secrets)
	r.message(status.Message)
	r.value(metadata)
	for _, m := range history {
		if m.Role != a2a.MessageRoleUser {
			r.message(m)
		}
	}
	return completed
}

func (r redactor) message(m *a2a.Message) {
	if m == nil {
		return
	}
	r.value(m.Metadata)
	r.rejoin(m.Parts)
	for _, p := range m.Parts {
		switch content := p.Content.(type) {
		case a2a.Text:
			p.Content = a2a.Text(r.text(string(content)))
		case a2a.URL:
			p.Content = a2a.URL(r.text(string(content)))
		case a2a.Raw:
			p.Content = a2a.Raw(r.text(string(content)))
		case a2a.Data:
			p.Content = a2a.Data{Value: r.value(jsonval.Clone(content.Value))}
		}
		p.Filename = r.text(p.Filename)
		r.value(p.Metadata)
	}
}

// rejoin moves a secret that spans text parts, which a reader joins, into the first of them.
func (r redactor) rejoin(parts []*a2a.Part) {
	parts = slices.DeleteFunc(slices.Clone(parts), func(p *a2a.Part) bool { return p.Text() == "" })
	var joined strings.Builder
	for _, p := range parts {
		joined.WriteString(p.Text())
	}
	text, start, end := joined.String(), 0, 0
	r = slices.DeleteFunc(slices.Clone(r), func(secret string) bool { return !strings.Contains(text, secret) })
	for _, p := range parts {
		end += len(p.Text())
		cut := max(start, end)
		for _, secret := range r {
			from, to := max(cut-len(secret)+1, start), min(cut+len(secret)-1, len(text)) // any match here spans the cut
			if i := strings.Index(text[from:to], secret); i >= 0 {
				cut = from + i + len(secret)
			}
		}
		p.Content, start = a2a.Text(text[start:cut]), cut
	}
}
