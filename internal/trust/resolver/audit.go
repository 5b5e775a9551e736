package resolver

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/trust/admission"
	"github.com/a2agate/a2agate/internal/trust/gate"
	"github.com/a2agate/a2agate/internal/trust/policy"
	"github.com/a2agate/a2agate/trust"
)

// The audit record's message and schema version, which docs/operations.md describes.
const (
	auditMessage = "a2agate trust decision"
	auditSchema  = 1
)

type decision string

const (
	cardAdmitted     decision = "card.admitted"
	cardRelayed      decision = "card.relayed"
	cardRefused      decision = "card.refused"
	taskVerified     decision = "task.verified"
	taskWaived       decision = "task.waived"
	questionVerified decision = "question.verified"
	questionWaived   decision = "question.waived"
	taskRefused      decision = "task.refused"
)

// record is one trust decision. Nothing is written from it that could hold
// content, a secret or an error's text, which may quote either.
type record struct {
	admission.Provenance
	route             *policy.Route // nil for an agent that the policy doesn't list
	scope, cardKeyID  string
	taskID, contextID string
	issuer, keyID     string
	chain             []string
	sealHash          string
	requestsUnknown   bool
	code              trust.Code
	preview           gate.Preview
}

// audit calls describe only if the record will be written.
func (r *Resolver) audit(ctx context.Context, d decision, describe func() record) {
	logger, level := r.logger, slog.LevelInfo
	if d == cardRelayed || d == cardRefused || d == taskRefused {
		level = slog.LevelWarn
	}
	if logger == nil && d == cardRelayed {
		logger = slog.Default()
	}
	if logger == nil || !logger.Enabled(ctx, level) {
		return
	}
	rec := describe()
	attrs := []slog.Attr{slog.Int("schema", auditSchema), slog.String("decision", string(d))}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, fmt.Sprintf("%.500s", value)))
		}
	}
	add("code", string(rec.code))
	if rec.route != nil {
		add("assurance", string(rec.route.Rule.Level))
		add("name", rec.route.Name())
	}
	add("preview", string(rec.preview.Level))
	add("previewResult", rec.preview.Result)
	add("scope", rec.scope)
	add("agent", origin.WithoutQuery(rec.Agent))
	add("queryDigest", policy.QueryDigest(rec.Agent))
	add("provider", rec.Provider)
	add("peer", rec.Peer)
	attrs = append(attrs, slog.Bool("relayed", rec.Relayed))
	if rec.Relayed {
		add("reason", rec.route.Relay.Reason)
	}
	add("cardKeyId", rec.cardKeyID)
	add("taskId", rec.taskID)
	add("contextId", rec.contextID)
	add("issuer", rec.issuer)
	add("keyId", rec.keyID)
	if len(rec.chain) > 0 {
		attrs = append(attrs, slog.Any("chain", slices.Clone(rec.chain)))
	}
	add("sealHash", rec.sealHash)
	if rec.requestsUnknown {
		attrs = append(attrs, slog.Bool("requestsUnknown", true))
	}
	logger.LogAttrs(ctx, level, auditMessage, attrs...)
}

func (c *Card) record() record {
	return record{Provenance: c.admitted.Provenance, route: c.admitted.Route, scope: c.scope, cardKeyID: c.admitted.CardKey.KeyID}
}

func (c *Card) auditVerdict(ctx context.Context, claim gate.Claim, v gate.Verdict) {
	d := taskVerified
	switch {
	case v.Failure != nil:
		d = taskRefused
	case claim.Question != "" && (v.Seal == nil || v.OldQuestion):
		return // it is no decision, since nobody is shown it as verified
	case claim.Question != "":
		d = questionVerified
	case v.Seal == nil:
		d = taskWaived
	}
	c.resolver.audit(ctx, d, func() record {
		r := c.record()
		r.taskID, r.contextID, r.requestsUnknown = string(claim.TaskID), claim.ContextID, d == taskVerified && v.RequestsUnknown
		if r.preview = v.Preview; v.Failure != nil {
			r.code = trust.Code(v.Failure.Code)
		}
		if v.Seal != nil {
			r.issuer, r.keyID, r.sealHash = v.Seal.Issuer, v.Seal.JWS.KeyID, v.Seal.Hash()
		}
		if v.Key != nil {
			r.chain = v.Key.Chain().Fingerprints
		}
		return r
	})
}

// Refuse writes the audit record of a task that was refused outside [Judge],
// such as for an event about another task.
func (c *Card) Refuse(ctx context.Context, e *trust.Error) {
	c.resolver.audit(ctx, taskRefused, func() record {
		r := c.record()
		r.code, r.taskID, r.keyID = e.Code, string(e.TaskID), e.KeyID
		return r
	})
}

// Refuse writes the audit record of an agent that was refused before any fetch,
// which is the error of [Route].
func (r *Resolver) Refuse(ctx context.Context, scope string, e *trust.Error) {
	r.audit(ctx, cardRefused, func() record {
		return record{Provenance: admission.Provenance{Agent: e.Agent}, scope: scope, code: e.Code}
	})
}
