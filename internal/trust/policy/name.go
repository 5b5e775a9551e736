package policy

import (
	"fmt"
	"strings"

	"github.com/a2agate/a2agate/internal/trust/check"
)

// maxName leaves room for a host's prefix in a tool's name, which many models hold to 64 characters.
const maxName = 40

// IsName reports whether text has the form of an entry's name, which no URL, address or file name with a suffix has.
func IsName(text string) bool {
	if text == "" || len(text) > maxName || text[0] < 'a' || text == "localhost" {
		return false
	}
	for word := range strings.SplitSeq(strings.ReplaceAll(text, "_", "-"), "-") {
		if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return false
		}
	}
	return true
}

// CheckName says why text can't be an entry's name.
func CheckName(text string) error {
	if IsName(text) {
		return nil
	}
	return fmt.Errorf(`expected a name such as vendor-b: up to %d lower-case letters and digits, a letter first, `+
		`with "-" or "_" between words, and not "localhost"; found %s`, maxName, check.Quote(text))
}

// InVariable spells a name as it stands in an environment variable. No two names in a policy are spelt alike.
func InVariable(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

// Named returns the entry with a name, or nil.
func (p *Policy) Named(name string) *Rule {
	if p == nil {
		return nil
	}
	if r := p.named[InVariable(name)]; r != nil && r.Name == name {
		return r
	}
	return nil
}

// CheckNames refuses a rule that would let a name stand for two agents. The command takes a bare word
// for a host too, so a name can't be another entry's host.
func (p *Policy) CheckNames(r *Rule) error {
	for _, host := range r.hosts() {
		if other := p.Named(host); other != nil {
			return fmt.Errorf("the host %s is also the name of %s: choose another name", host, other.At.Site())
		}
	}
	return p.NameIsFree(r.Name)
}

// NameIsFree says why no further entry can have a name.
func (p *Policy) NameIsFree(name string) error {
	switch other := p.named[InVariable(name)]; {
	case p.hosts[name]:
		return fmt.Errorf("%s is also the host of another entry: choose another name", name)
	case other == nil:
		return nil
	case other.Name == name:
		return fmt.Errorf("%s is already the name of %s: choose another", name, other.At.Site())
	default:
		return fmt.Errorf("%s and %s would share their environment variables: choose another", name, other.Name)
	}
}

func (p *Policy) addNames(r *Rule) {
	if r.Name != "" {
		p.named[InVariable(r.Name)] = r
	}
	for _, host := range r.hosts() {
		p.hosts[host] = true
	}
}

// hosts returns those of a rule's own URL and its relays' that a bare word would reach.
func (r *Rule) hosts() (hosts []string) {
	add := func(a Address) {
		if a.URL.Scheme == "https" && IsName(a.URL.Host) {
			hosts = append(hosts, a.URL.Host)
		}
	}
	add(r.At)
	for _, relay := range r.Relays {
		add(relay.At)
	}
	return hosts
}
