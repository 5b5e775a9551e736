package trust

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// The audit record's message and schema version, which docs/operations.md describes.
const (
	auditMessage = "a2agate trust decision"
	auditSchema  = 1
)

type decision string

const (
	cardAdmitted decision = "card.admitted"
	cardRelayed  decision = "card.relayed"
	cardRefused  decision = "card.refused"
	taskVerified decision = "task.verified"
	taskWaived   decision = "task.waived"
	taskRefused  decision = "task.refused"
)

// record is one trust decision. It has no field for content, a secret or an
// error's text, which may quote either.
type record struct {
	Provenance
	scope             string
	assurance         Assurance
	reason, cardKeyID string
	taskID, contextID string
	issuer, keyID     string
	chain             []string
	sealHash          string
	requestsUnknown   bool
	code              Code
}

// audit calls describe only if the record will be written.
func (c *Config) audit(ctx context.Context, d decision, describe func() record) {
	logger, level := c.Logger, slog.LevelInfo
	if d == cardRelayed || d == cardRefused || d == taskRefused {
		level = slog.LevelWarn
	}
	if logger == nil && d == cardRelayed {
		logger = slog.Default()
	}
	if logger == nil || !logger.Enabled(ctx, level) {
		return
	}
	r := describe()
	attrs := []slog.Attr{slog.Int("schema", auditSchema), slog.String("decision", string(d))}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, fmt.Sprintf("%.500s", value)))
		}
	}
	add("code", string(r.code))
	add("assurance", string(r.assurance))
	add("scope", r.scope)
	agent, query, _ := strings.Cut(r.Agent, "?")
	add("agent", agent)
	add("queryDigest", queryDigest(query))
	add("provider", r.Provider)
	add("peer", r.Peer)
	attrs = append(attrs, slog.Bool("relayed", r.Relayed))
	add("reason", r.reason)
	add("cardKeyId", r.cardKeyID)
	add("taskId", r.taskID)
	add("contextId", r.contextID)
	add("issuer", r.issuer)
	add("keyId", r.keyID)
	if len(r.chain) > 0 {
		attrs = append(attrs, slog.Any("chain", slices.Clone(r.chain)))
	}
	add("sealHash", r.sealHash)
	if r.requestsUnknown {
		attrs = append(attrs, slog.Bool("requestsUnknown", true))
	}
	logger.LogAttrs(ctx, level, auditMessage, attrs...)
}

func (r *Route) record(scope string, p Provenance) record {
	described := record{Provenance: p, scope: scope, assurance: r.rule.level}
	if r.relay != nil {
		described.reason = r.relay.reason
	}
	return described
}

func (c *Card) record() record {
	r := c.route.record(c.scope, c.provenance)
	r.cardKeyID = c.cardKey.KeyID
	return r
}

func (g *gate) audit(ctx context.Context, d decision, code Code) {
	g.card.config.audit(ctx, d, func() record {
		r := g.card.record()
		r.code, r.taskID, r.contextID = code, string(g.claim.TaskID), g.claim.ContextID
		r.requestsUnknown = d == taskVerified && g.requestsUnknown
		if g.seal != nil {
			r.issuer, r.keyID, r.sealHash = g.seal.Issuer, g.seal.kid, g.seal.hash()
		}
		if g.key != nil {
			r.chain = g.key.chain().fingerprints
		}
		return r
	})
}

// Refuse writes the audit record of a task that was refused outside [Judge],
// such as for an event about another task.
func (c *Card) Refuse(ctx context.Context, e *Error) {
	if c.admitted() {
		c.config.audit(ctx, taskRefused, func() record {
			r := c.record()
			r.code, r.taskID, r.keyID = e.Code, string(e.TaskID), e.KeyID
			return r
		})
	}
}

// Refuse writes the audit record of an agent that was refused before any fetch,
// which is the error of [Policy.Route].
func (r *Resolver) Refuse(ctx context.Context, scope string, e *Error) {
	r.config.audit(ctx, cardRefused, func() record {
		return record{Provenance: Provenance{Agent: e.Agent}, scope: scope, code: e.Code}
	})
}
