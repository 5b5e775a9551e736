package wire

import (
	"slices"
	"strings"

	"github.com/a2agate/a2agate/internal/lazy"
)

const (
	// Placeholder stands where a secret was.
	Placeholder = "[redacted]"
	// A secret below this length, such as a header's "prod", may be part of any word.
	distinctive = 8
)

// Redactor finds secrets as they are, and under any layers of URL and JSON escapes.
type Redactor struct{ exact, folded []string }

// NewRedactor returns the redactor of secrets.
func NewRedactor(secrets []string) Redactor {
	r := Redactor{exact: slices.Clone(secrets), folded: make([]string, len(secrets))}
	for i, secret := range secrets {
		r.folded[i] = strings.TrimSuffix(fold(secret).text, `\`) // in a text, that backslash joins what follows
	}
	return r
}

// search calls look for each secret, with the view of s in which it may be found.
func (r Redactor) search(s string, look func(in view, secret string)) {
	if len(r.exact) == 0 {
		return
	}
	folded := fold(s)
	for i, secret := range r.exact {
		// Folding alone would miss a secret whose first bytes complete an escape, as after "100%".
		look(view{text: s}, secret)
		if folded.text != s || r.folded[i] != secret {
			look(folded, r.folded[i])
		}
	}
}

// role is what a byte of a text is to the secrets in it.
type role byte

const (
	outside role = iota
	begins
	continues
)

// find returns the role of each byte of s, or nil if s has no secret. Secrets that overlap count as one.
func (r Redactor) find(s string) (roles []role) {
	letterAt := func(i int) bool { return i >= 0 && i < len(s) && 'a' <= s[i]|0x20 && s[i]|0x20 <= 'z' }
	r.search(s, func(in view, secret string) {
		for at := 0; secret != ""; {
			i := strings.Index(in.text[at:], secret)
			if i < 0 {
				return
			}
			from, to := in.source(at+i), in.source(at+i+len(secret))
			if to-from < distinctive && (letterAt(from-1) || letterAt(to)) {
				at += i + 1
				continue
			}
			if at += i + len(secret); roles == nil {
				roles = make([]role, len(s))
			}
			roles[from] = max(roles[from], begins)
			for j := from + 1; j < to; j++ {
				roles[j] = continues
			}
		}
	})
	return roles
}

// Text replaces each secret in s.
func (r Redactor) Text(s string) string {
	roles := r.find(s)
	if roles == nil {
		return s
	}
	var out strings.Builder
	for i, role := range roles {
		switch role {
		case outside:
			out.WriteByte(s[i])
		case begins:
			out.WriteString(Placeholder)
		case continues:
		}
	}
	return out.String()
}

var unfinishedEscape = lazy.Regexp(`(?:%[[:xdigit:]]?|\\(?:u[[:xdigit:]]{0,4})?)+$`)

// TrimCut removes the start of a secret, if it has shortest bytes or more, from the end of a text that was cut short.
func (r Redactor) TrimCut(s string, shortest int) string {
	const longestEscape = len(`\ud83d\ude00`)
	end := len(s)
	r.search(s, func(in view, secret string) {
		text := in.text
		if in.starts != nil {
			text = strings.TrimSuffix(text, unfinishedEscape().FindString(text[max(len(text)-longestEscape, 0):]))
		}
		for n := min(len(secret)-1, len(text)); n >= shortest; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				end = min(end, in.source(len(text)-n))
				return
			}
		}
	})
	return s[:end]
}
