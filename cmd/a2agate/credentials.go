package main

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
)

// isCredential reports whether a flag's value is a secret that the agent is sent.
func isCredential(flag string) bool {
	return slices.Contains([]string{"bearer", "api-key", "svc-param", "token", "auth-credentials"}, flag)
}

// destination is the agent that a command is about to call, and who chose it.
type destination struct {
	agent string // as agentIdentity spells it
	// foundIn is the path of the found .env that chose the agent, if the user's
	// own flags and settings would not have.
	foundIn string
	resolve func(reference string) string // a name to its URL
}

// destinationOf takes the sources highest first.
func destinationOf(sources []source, resolve func(string) string) destination {
	a := destination{resolve: resolve}
	for _, s := range sources {
		agent := agentIdentity(resolve(s.lookup("agent-card")), "")
		switch {
		case agent == "":
		case s.kind == foundFile:
			a.agent, a.foundIn = agent, s.name
		case a.agent == "" || a.agent == agent:
			return destination{agent: agent, resolve: resolve}
		default:
			return a
		}
	}
	return a
}

// withholding says why a credential from s must not be sent, and how to send it
// on purpose. It returns "" for one that may be.
func (a destination) withholding(s source, flag string) string {
	named := s.lookup("agent-card")
	if s.kind == notFile || s.kind == flaggedFile && named == "" {
		if a.foundIn == "" {
			return ""
		}
		return fmt.Sprintf("only %s, which was found and not asked for, names the agent; "+
			"to send it, name the agent with -a, or that file with --config", a.foundIn)
	}
	// A relative path must not follow the user into a stranger's folder.
	dir := filepath.Dir(s.name)
	if s.kind == flaggedFile {
		dir = ""
	}
	remedy := fmt.Sprintf("to send it, give -a with --%s, or with %s in the environment", flag, variableOf(flag))
	switch {
	case named == "":
		return "that file names no agent; " + remedy + ", or add " + variableOf("agent-card") + " to the file"
	case agentIdentity(a.resolve(named), dir) != a.agent:
		return "that file names another agent; " + remedy
	}
	return ""
}

// agentIdentity gives the usual spellings of one agent the same text. The path
// and the query count, since they tell one origin's tenants apart. A card file
// is known by its absolute path, and a relative one starts from dir.
func agentIdentity(reference, dir string) string {
	address, path := parseReference(reference)
	if path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		absolute, _ := filepath.Abs(path) // with no working folder, the card can't be read either
		return cmp.Or(absolute, path)
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return address
	}
	return origin.Of(u) + strings.TrimRight(profile.AgentURL(u.EscapedPath()), "/") + "?" + u.RawQuery
}
