package auth

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
)

// ErrUnmet matches a card none of whose security requirements can be met. Nothing
// was sent. It is an a2a.ErrUnauthenticated too.
var ErrUnmet = fmt.Errorf("%w: no security requirement of the card can be met", a2a.ErrUnauthenticated)

// All sends all of the credentials with each request, and passes over a nil one.
// At most one may use the Authorization header, and one be a certificate.
func All(credentials ...client.Credentials) client.Credentials {
	var parts []*credential
	for _, c := range credentials {
		if c != nil {
			parts = append(parts, adopt(c))
		}
	}
	if err := conflict(parts); err != nil {
		return broken("All", err)
	}
	all := group("All", parts, func(to call) (uses []use, _ error) {
		for _, c := range parts {
			uses = append(uses, use{c, c.firstNeed(to)})
		}
		return uses, nil
	})
	all.authorizes = slices.ContainsFunc(parts, func(c *credential) bool { return c.authorizes })
	return all
}

// Schemes ties credentials to the names that a card gives its security schemes.
// Each request meets the first of the card's requirements that can be met in full,
// and carries no other credential; with none, the error is [ErrUnmet].
//
// Where the card requires nothing, and on its own fetch, all are sent that don't
// stand in one another's way, in the order of their names.
func Schemes(byName map[string]client.Credentials) client.Credentials {
	s := schemes{}
	var parts []*credential
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if c := byName[name]; c != nil {
			parts = append(parts, adopt(c))
			s[a2a.SecuritySchemeName(name)] = parts[len(parts)-1]
		}
	}
	certificates := slices.DeleteFunc(slices.Clone(parts), func(c *credential) bool { return c.certificate == nil })
	if err := conflict(certificates); err != nil {
		return broken("Schemes", err)
	}
	return group("Schemes", parts, s.choose)
}

type schemes map[a2a.SecuritySchemeName]*credential

type use struct {
	*credential
	need need
}

func (s schemes) choose(to call) ([]use, error) {
	if to.Card == nil || len(to.Card.SecurityRequirements) == 0 {
		return s.unasked(to), nil
	}
	var reasons []string
	optional := false
	for _, requirement := range to.Card.SecurityRequirements {
		// An empty requirement allows no credentials, but a caller who gave some means them.
		if len(requirement) == 0 {
			optional = true
			continue
		}
		uses, err := s.meet(to, requirement)
		if err == nil {
			return uses, nil
		}
		reasons = append(reasons, err.Error())
	}
	if optional {
		return nil, nil
	}
	return nil, fmt.Errorf("%w with credentials for %.80q: %.2000s", ErrUnmet, slices.Sorted(maps.Keys(s)), strings.Join(reasons, "; or "))
}

func (s schemes) meet(to call, requirement a2a.SecurityRequirements) (uses []use, err error) {
	names := slices.Sorted(maps.Keys(requirement))
	var parts []*credential
	for _, name := range names {
		u := use{s[name], need{to.Card.SecuritySchemes[name], requirement[name]}}
		if u.credential == nil {
			return nil, fmt.Errorf("%.80q lacks one for %.80q", names, name)
		}
		if u.meets != nil {
			if err := u.meets(to, u.need); err != nil {
				return nil, fmt.Errorf("%.80q can't use the one for %.80q: %w", names, name, err)
			}
		}
		uses, parts = append(uses, u), append(parts, u.credential)
	}
	if err := conflict(parts); err != nil {
		return nil, fmt.Errorf("%.80q: %w", names, err)
	}
	return uses, nil
}

// unasked returns what to send where no requirement is known. Of several, it leaves
// out one that has no place without the card's word.
func (s schemes) unasked(to call) (uses []use) {
	authorized := false
	for _, name := range slices.Sorted(maps.Keys(s)) {
		u := use{credential: s[name]}
		if to.Card != nil {
			u.need.scheme = to.Card.SecuritySchemes[name]
		}
		if authorized && u.authorizes || len(s) > 1 && u.meets != nil && u.meets(to, u.need) != nil {
			continue
		}
		uses, authorized = append(uses, u), authorized || u.authorizes
	}
	return uses
}

// conflict refuses credentials that one request has no room for.
func conflict(parts []*credential) error {
	var authorizes, certifies *credential
	for _, c := range parts {
		switch {
		case c.authorizes && authorizes != nil && authorizes != c:
			return fmt.Errorf("%v and %v both need the Authorization header, which holds one", authorizes, c)
		case c.certificate != nil && certifies != nil && certifies.certificate != c.certificate:
			return errors.New("two client certificates were given, and a connection presents one")
		}
		if c.authorizes {
			authorizes = c
		}
		if c.certificate != nil {
			certifies = c
		}
	}
	return nil
}

// group sends the credentials that choose picks from parts for each request.
func group(kind string, parts []*credential, choose func(call) ([]use, error)) *credential {
	apply := func(to call, _ need) (secrets []string, _ error) {
		chosen, err := choose(to)
		if err != nil {
			return nil, err
		}
		others := slices.DeleteFunc(slices.Clone(chosen), func(u use) bool { return u.signs })
		signers := slices.DeleteFunc(chosen, func(u use) bool { return !u.signs })
		for _, u := range append(others, signers...) {
			added, err := u.apply(to, u.need)
			if err != nil {
				return nil, err
			}
			secrets = append(secrets, added...)
		}
		return secrets, nil
	}
	g := &credential{kind: kind, apply: apply, refresh: func(rejected []string) (renewed bool) {
		for _, c := range parts {
			renewed = c.Refresh(rejected) || renewed
		}
		return renewed
	}}
	for _, c := range parts {
		g.certificate, g.signs = cmp.Or(g.certificate, c.certificate), g.signs || c.signs
	}
	return g
}
