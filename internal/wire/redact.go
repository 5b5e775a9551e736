package wire

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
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
		for _, form := range [...]string{secret, url.QueryEscape(secret), url.PathEscape(secret)} {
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
