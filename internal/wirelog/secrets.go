package wirelog

import (
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/lazy"
	"github.com/a2agate/a2agate/internal/platform"
	"github.com/a2agate/a2agate/internal/wire"
)

const (
	maxRecent = 64
	// A shorter secret, such as a header's "prod", is looked for only in the reply to its own request.
	minRecent = 8
)

var publicHeaders = []string{
	"A2a-Extensions", "A2a-Version", "Accept", "Accept-Encoding", "Cache-Control", "Content-Length", "Content-Type",
	"If-None-Match", "Traceparent", "User-Agent", "X-A2a-Extensions", "X-Request-Id",
}

// publicInRequest goes by a list, since a credential or a wrapper may put a secret under any name.
func publicInRequest(name string) bool {
	return slices.Contains(publicHeaders, name) || platform.SessionIn(func(known string) string {
		if strings.EqualFold(known, name) {
			return known
		}
		return ""
	}).ID != ""
}

func (x *Exchange) publicInReply(name string) bool {
	return !wire.SecretHeader(name) && (x.purpose != ForFile || !strings.HasSuffix(name, "Location"))
}

// Secrets returns whatever in a request's context, URL and headers isn't known to be public.
func Secrets(req *http.Request) []string { return secretsOf(req, nil, ForCredentials) }

// secretsOf returns what a request's context names, and whatever in the request isn't known to be public.
func secretsOf(req *http.Request, body []byte, purpose Purpose) []string {
	secrets := slices.Clone(wire.SecretsIn(req.Context()))
	for pair := range strings.SplitSeq(req.URL.RawQuery, "&") {
		if name, _, _ := strings.Cut(pair, "="); !slices.Contains(publicParameters, name) {
			secrets = append(secrets, wire.QuerySecrets(pair)...)
		}
	}
	for name, values := range req.Header {
		if !publicInRequest(http.CanonicalHeaderKey(name)) {
			secrets = append(secrets, wire.HeaderSecrets(values)...)
		}
	}
	for _, cookie := range req.Cookies() {
		secrets = append(secrets, cookie.Value)
	}
	if _, password, ok := req.BasicAuth(); ok {
		plain, _ := url.QueryUnescape(password) // as OAuth 2 has escaped it
		secrets = append(secrets, password, plain)
	}
	if purpose == ForCredentials {
		form, _ := url.ParseQuery(string(body))
		for name, values := range form {
			if !slices.Contains(publicParameters, name) {
				secrets = append(secrets, values...)
			}
		}
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < wire.MinSecret })
}

// redactor knows these secrets and the recent ones, also inside a file, which is base64 on the wire.
func (l *Log) redactor(secrets []string) wire.Redactor {
	for _, secret := range secrets {
		if len(secret) >= minRecent {
			l.recent.Add(secret, struct{}{})
		}
	}
	secrets = slices.Compact(slices.Sorted(slices.Values(append(l.recent.Keys(), secrets...))))
	for _, secret := range secrets {
		if len(secret) >= minRecent {
			secrets = append(secrets, inBase64(secret)...)
		}
	}
	return wire.NewRedactor(secrets)
}

// inBase64 returns the characters that only a secret decides, at each of its three
// places in a group of bytes, and in both alphabets.
func inBase64(secret string) (forms []string) {
	for before := range 3 {
		shifted := append(make([]byte, before), secret...)
		for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			forms = append(forms, alphabet.EncodeToString(shifted)[(before*8+5)/6:len(shifted)*8/6])
		}
	}
	return forms
}

var (
	// linkQuery finds the query of a URL, such as a webhook's or a signed file's.
	linkQuery = lazy.Regexp(`:\\*/\\*/[^\s"?]*\?(?:[^\s"\\]|\\+[u/])+`)
	// queryPair ends at an ampersand, which JSON may spell \u0026.
	queryPair = lazy.Regexp(`(.*?)(&|\\+u0026|$)`)
	linkUser  = lazy.Regexp(`(:\\*/\\*/)[^\s"/?]+@`)
)

// redact removes the secrets from text that, with cut, may end inside one.
func (x *Exchange) redact(text string, cut bool) string {
	if text = x.secrets.Text(text); cut {
		text = x.secrets.TrimCut(text, 1)
	}
	if strings.Contains(text, "token") || strings.Contains(text, "credentials") || strings.Contains(text, ":key") {
		text = withoutSecretMembers(text)
	}
	if strings.Contains(text, "@") {
		text = linkUser().ReplaceAllString(text, "${1}"+wire.Placeholder+"@")
	}
	if strings.Contains(text, "?") {
		text = linkQuery().ReplaceAllStringFunc(text, withoutQueryValues)
	}
	return text
}

func withoutQueryValues(link string) string {
	base, query, found := strings.Cut(link, "?")
	if !found {
		return link
	}
	shown := []string{base, "?"}
	for _, pair := range queryPair().FindAllStringSubmatch(query, -1) {
		if pair[1] != "" {
			name, value, _ := strings.Cut(pair[1], "=")
			shown = append(shown, hiddenPair(name, value))
		}
		shown = append(shown, pair[2])
	}
	return strings.Join(shown, "")
}

// hiddenPair hides the name too if it has no value but base64's padding, since then it may be the secret.
func hiddenPair(name, value string) string {
	if strings.Trim(value, "=") == "" {
		return wire.Placeholder
	}
	return name + "=" + wire.Placeholder
}

func (x *Exchange) url(u *url.URL) string {
	if x.purpose == ForFile {
		return u.Scheme + "://" + u.Host + "/" + wire.Placeholder
	}
	query, _ := url.ParseQuery(u.RawQuery)
	shown := x.secrets.Text((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String())
	if len(query) > 0 {
		shown += "?" + x.secrets.Text(publicForm(query))
	}
	return shown
}

// publicParameters are those of A2A's queries, and of OAuth 2's requests, replies and metadata, that hold no secret.
var publicParameters = []string{
	"contextId", "historyLength", "includeArtifacts", "pageSize", "pageToken", "status", "statusTimestampAfter",
	"audience", "client_id", "error", "error_description", "error_uri", "expires_in", "grant_type", "issuer", "resource", "scope",
	"token_endpoint", "token_type",
}

func publicForm(form url.Values) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(form)) {
		if value := strings.Join(form[name], ","); value != "" && slices.Contains(publicParameters, name) {
			pairs = append(pairs, name+"="+value)
		} else {
			pairs = append(pairs, hiddenPair(name, value))
		}
	}
	return strings.Join(pairs, "&")
}

var formText = lazy.Regexp(`^[\w.-]{1,40}=[^\s&=]+(?:&[\w.-]{1,40}=[^\s&]*)*\s*$`)

// publicValues returns a JSON object or a form with only its public values, and nothing for any other text.
func publicValues(text string) string {
	const maxDepth = 32
	parsed, _ := jsonval.Parse([]byte(text), maxDepth) // what isn't JSON is no object either
	if object, ok := parsed.(map[string]any); ok {
		for name := range object {
			if !slices.Contains(publicParameters, name) {
				object[name] = wire.Placeholder
			}
		}
		shown, _ := jsonval.Append(nil, object) // it was read from JSON
		return string(shown)
	}
	if form, err := url.ParseQuery(strings.TrimSpace(text)); err == nil && formText().MatchString(text) {
		return publicForm(form)
	}
	return ""
}
