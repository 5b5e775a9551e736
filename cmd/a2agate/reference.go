package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

const policyVariable = "A2AGATE_POLICY"

func addPolicyFlag(f *pflag.FlagSet, path *string) {
	f.StringVar(path, "policy", "", "the trust policy `file` (default $"+policyVariable+")")
}

func policyPathOr(flag string) string { return cmp.Or(flag, os.Getenv(policyVariable)) }

func loadPolicy(path string) (*trust.Policy, error) {
	loaded, err := trust.LoadPolicy(path)
	if err != nil {
		return nil, fail(codeUsage, err, "correct the policy file, or write one with a2agate trust add")
	}
	return loaded, nil
}

// target returns the agent's URL and, where the reference is a file, the card in it.
func (c *connection) target() (address string, card []byte, _ error) {
	reference, err := c.resolve(c.reference)
	address, path := parseReference(reference)
	switch {
	case err != nil:
		return "", nil, err
	case path != "":
		return c.readCard(path)
	case address == "":
		return "", nil, usagef("no agent was named: give -a URL")
	}
	return address, nil, nil
}

// policyFile returns the policy that --policy or the environment names, or nil where there is none or --verify outranks it.
func (c *connection) policyFile() (_ *trust.Policy, err error) {
	if path := policyPathOr(c.policyPath); c.loaded == nil && path != "" && c.verify.value == "" {
		c.loaded, err = loadPolicy(path)
	}
	return c.loaded, err
}

// resolve returns the URL that a name stands for in the policy file, and any other reference as it is.
func (c *connection) resolve(reference string) (string, error) {
	if reference = strings.TrimSpace(reference); !policy.IsName(reference) {
		return reference, nil
	}
	listed, err := c.policyFile()
	return resolver.URLOf(listed, reference), err
}

// nameAt returns the policy file's name for the agent at a URL, or "". A file that can't be loaded is
// reported by the command that needs it.
func (c *connection) nameAt(agentURL string) string {
	listed, _ := c.policyFile()
	if route, err := resolver.Route(listed, agentURL); err == nil {
		return route.Name()
	}
	return ""
}

// entryFor returns the entry that covers a URL, and its place in the policy.
func entryFor(listed *trust.Policy, agentURL string) (_ trust.Entry, index int, _ error) {
	route, err := resolver.Route(listed, agentURL)
	if err != nil {
		return trust.Entry{}, 0, err
	}
	index = slices.Index((*policy.Policy)(listed).Rules(), route.Rule)
	return listed.Entries()[index], index, nil
}

// parseReference returns the URL, or else the card file, that a reference names.
func parseReference(reference string) (address, path string) {
	reference = strings.TrimSpace(reference)
	u, err := url.Parse(reference)
	switch {
	case err == nil && u.Scheme == "file":
		return "", filepath.FromSlash(cmp.Or(u.Opaque, strings.TrimPrefix(u.Host, "localhost")+u.Path))
	case reference == "", strings.Contains(reference, "://"):
		return reference, ""
	case isPath(reference):
		return "", reference
	}
	if u, err := url.Parse("//" + reference); err == nil && origin.Loopback(u.Hostname()) {
		return "http://" + reference, ""
	}
	return "https://" + reference, ""
}

// isPath tells a file from a host by the words alone, so that a file named like
// a host can't stand in for that host.
func isPath(reference string) bool {
	first, _, _ := strings.Cut(filepath.ToSlash(reference), "/")
	hostLike := strings.ContainsAny(first, ".:") || first == "localhost"
	return filepath.IsAbs(reference) || strings.HasPrefix(first, ".") || strings.HasSuffix(strings.ToLower(first), ".json") ||
		!hostLike && strings.HasSuffix(strings.ToLower(reference), ".json")
}

// readCard takes the agent of a card file to be the one at its first interface.
func (c *connection) readCard(path string) (string, []byte, error) {
	card, err := readAtMost(path, c.limits.CardBytes, "--max-card-bytes")
	if errors.As(err, new(*limit.Error)) {
		return "", nil, err
	} else if err != nil {
		return "", nil, fail(codeCardNotFound, err, "for an agent on the network, begin -a with https://")
	}
	invalid := func(err error) error {
		return fail(codeCardInvalid, fmt.Errorf("the card %s: %w", path, err), "")
	}
	value, err := jsonval.Parse(asUTF8(card), c.limits.JSONDepth)
	if err != nil {
		return "", nil, invalid(err)
	}
	document, _ := value.(map[string]any)
	addresses := []string{c.endpoint}
	for _, i := range agentcard.Read(document).SupportedInterfaces {
		addresses = append(addresses, i.URL)
	}
	for _, address := range addresses {
		if _, err := origin.Parse(address); err == nil {
			return address, card, nil
		}
	}
	return "", nil, invalid(errors.New("it has no interface with an http or https URL; give one with --endpoint"))
}

// policy returns the policy file's or, with --verify, one for this agent alone.
// A flag outranks the environment, but two flags contradict each other.
func (c *connection) policy(agentURL string) (*trust.Policy, error) {
	path := policyPathOr(c.policyPath)
	switch {
	case c.verify.value != "" && c.policyPath != "":
		return nil, usagef("--verify is for an agent with no policy file: give it or --policy, not both")
	case c.verify.value != "":
		entry, err := c.entry(agentURL, trust.Assurance(c.verify.value))
		if err != nil {
			return nil, err
		}
		return policyOf(entry)
	case path == "":
		return nil, fail(codeUsage, errors.New("nothing says how far to trust the agent"),
			"give --policy FILE, which a2agate trust add writes, or --verify transport to trust TLS alone")
	case c.describesEntry():
		return nil, usagef("no flag overrides a policy file: set tlsRoots, endpoint, endpoints or allowPlaintext in %s", path)
	}
	c.fromFile = true
	listed, err := c.policyFile()
	if word := strings.TrimSpace(c.reference); err == nil && agentURL == "https://"+word && policy.IsName(word) {
		if _, unlisted := resolver.Route(listed, agentURL); unlisted != nil {
			_, err = resolver.Route(listed, word) // it was more likely meant as a name than as a host
		}
	}
	return listed, err
}

// describesEntry reports whether any flag stands for a policy's key.
func (c *connection) describesEntry() bool {
	return c.tlsRoots != "" || c.endpoint != "" || c.endpoints != nil || c.allowPlaintext || c.insecure
}

// entry returns the policy entry that the flags describe.
func (c *connection) entry(agentURL string, level trust.Assurance) (entry trust.Entry, err error) {
	entry = trust.Entry{URL: agentURL, Verify: level, Endpoint: c.endpoint, Endpoints: c.endpoints, AllowPlaintext: c.allowPlaintext}
	entry.TLSRoots, err = parseFile("--tls-roots", c.tlsRoots, trust.ParseRoots)
	return entry, err
}

func policyOf(entry trust.Entry) (*trust.Policy, error) {
	made, err := trust.NewPolicy(entry)
	if err != nil {
		return nil, usagef("%s", withFlags(strings.TrimPrefix(err.Error(), "policy entry 1: "), err, true))
	}
	return made, nil
}
