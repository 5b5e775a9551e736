package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lazy"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/trust"
)

// agent is one entry of the policy.
type agent struct {
	name string
	// key is a digest of url, by which records name the agent. A name may come to mean another.
	key     string
	url     string
	level   trust.Assurance
	options []client.CallOption
	// unusable says why it has no options, and so is never called.
	unusable error
}

var errSetup = errors.New("the agent is set up wrongly")

const (
	codeSetup = "AGENT_MISCONFIGURED"
	noteSetup = "This server's settings for the agent, such as its credentials, are incomplete or wrong, so it is sent nothing."
)

func agentsOf(policy *trust.Policy, config Config) (_ map[string]*agent, err error) {
	entries := policy.Entries()
	if len(entries) == 0 {
		return nil, errors.New("the policy lists no agent, so there are no tools to offer")
	}
	uses := map[string]int{}
	for _, entry := range entries {
		uses[nameOf(entry)]++
	}
	agents := make(map[string]*agent, len(entries))
	for _, entry := range entries {
		a := &agent{name: nameOf(entry), key: fmt.Sprintf("%x", sha256.Sum256([]byte(entry.URL))), url: entry.URL, level: entry.Verify}
		if entry.Name == "" && (uses[a.name] > 1 || len(a.name) > maxName) {
			a.name = fmt.Sprintf("%.*s_%.8s", maxName-9, a.name, a.key)
		}
		if config.Options != nil {
			if a.options, err = config.Options(entry); err != nil {
				a.unusable = fmt.Errorf("%w: %w", errSetup, err)
				config.Logger.Warn("an agent's tool will fail", "agent", a.name, "error", err.Error())
			}
		}
		agents[a.key] = a
	}
	return agents, nil
}

// maxName is that of an entry's name. With "ask_" and a host's prefix, it fits the 64 characters that models allow a tool.
const maxName = 40

var notInName = lazy.Regexp(`[^a-z0-9-]+`)

// nameOf returns an entry's name, or one made of its host and path.
func nameOf(entry trust.Entry) string {
	if entry.Name != "" {
		return entry.Name
	}
	_, address, _ := strings.Cut(origin.WithoutQuery(entry.URL), "://")
	return strings.Trim(notInName().ReplaceAllString(strings.ToLower(address), "_"), "_")
}

// admit returns the agent under a current card, which the client caches.
func (t *Tools) admit(ctx context.Context, a *agent) (*client.Agent, error) {
	if a.unusable != nil {
		return nil, a.unusable
	}
	return t.client.Agent(ctx, a.url, a.options...)
}

func (a *agent) signs() bool { return a.level == trust.VerifyArtifacts }
