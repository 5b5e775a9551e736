package sign

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
)

// Claim is what a seal would say, but for its requests. It is for a server that
// seals a task each time that it is read, and so must give it the same seal each time.
type Claim struct {
	signer *Signer
	claims profile.Seal
}

// Claim returns the claim of a question or, for any other status, of all that the task
// holds so far. A direct reply is the message of a completed status.
func (t *Sealer) Claim(status a2a.TaskStatus) (*Claim, error) {
	claims := profile.Seal{Agent: t.agent, Tenant: t.tenant, TaskID: string(t.task.TaskID), ContextID: t.task.ContextID}
	switch status.State {
	case a2a.TaskStateInputRequired:
		claims.State = "input-required"
	case a2a.TaskStateAuthRequired:
		claims.State = "auth-required"
	default:
		digests, err := t.artifacts.Digests()
		if err != nil {
			return nil, err
		}
		for i, artifact := range t.artifacts.Artifacts() {
			claims.Artifacts = append(claims.Artifacts, profile.SealedArtifact{ID: string(artifact.ID), Digest: digests[i]})
		}
	}
	if status.Message != nil {
		clean, err := cleanMessage(status.Message, "status.message")
		if err == nil {
			claims.Message, err = digest.Message(clean)
		}
		if err != nil {
			return nil, err
		}
	}
	return &Claim{t.signer, claims}, nil
}

// Member returns the member of an event's metadata that holds its seal.
func (c *Claim) Member() string {
	if c.claims.State != "" {
		return profile.QuestionKey
	}
	return profile.SealKey
}

// Content returns a digest of its artifacts, in any order, and of its message.
func (c *Claim) Content() string {
	digests := make([]string, 0, len(c.claims.Artifacts)+1)
	for _, artifact := range c.claims.Artifacts {
		digests = append(digests, artifact.Digest)
	}
	slices.Sort(digests)
	return digest.Bytes([]byte(strings.Join(append(digests, c.claims.Message), " ")))
}

// Sign returns a seal, and a stamp of a few hundred bytes with no content. Given the stamp of
// an earlier seal of just these claims, by a key that the card still declares, it returns that seal.
func (c *Claim) Sign(requests []string, earlier string) (seal, stamp string, _ error) {
	now, keys, claims := c.signer.config.Now(), c.signer.keys.Load(), c.claims
	claims.Requests = requests
	if seal := keys.restamp(claims, earlier, now); seal != "" {
		return seal, earlier, nil
	}
	key, err := keys.active(now)
	if err != nil {
		return "", "", err
	}
	jws, createdAt := key.jws, rfc3339(now)
	if claims.State != "" {
		jws = key.questionJWS
	}
	payload := key.payload(claims, createdAt)
	if seal, err = jws.sign(payload); err != nil {
		return "", "", fmt.Errorf("signing with key %q: %w", key.ID, err)
	}
	return seal, strings.Join([]string{createdAt, key.fingerprint(payload), jws.header, seal[strings.LastIndexByte(seal, '.')+1:]}, " "), nil
}

// restamp returns the seal that a stamp was taken from, or "".
func (r *keyring) restamp(claims profile.Seal, stamp string, now time.Time) string {
	if fields := strings.Fields(stamp); len(fields) == 4 {
		createdAt, fingerprint, header, signature := fields[0], fields[1], fields[2], fields[3]
		for _, key := range slices.Backward(r.seal) {
			if payload := key.payload(claims, createdAt); key.holdsFor(createdAt, now) && key.fingerprint(payload) == fingerprint {
				return header + "." + base64.RawURLEncoding.EncodeToString(payload) + "." + signature
			}
		}
	}
	return ""
}

// holdsFor reports whether every client would still take the key's seal of that time.
func (d *delegated) holdsFor(createdAt string, now time.Time) bool {
	return d.listed(now) && !slices.ContainsFunc(d.Chain, func(link *x509.Certificate) bool {
		return now.After(link.NotAfter) || createdAt < rfc3339(link.NotBefore)
	})
}

func (d *delegated) payload(claims profile.Seal, createdAt string) []byte {
	claims.Issuer, claims.CreatedAt = d.Issuer, createdAt
	payload, _ := json.Marshal(claims) // it holds only strings
	return payload
}

// fingerprint stands for a payload, and the key that signed it.
func (d *delegated) fingerprint(payload []byte) string {
	return digest.Bytes(slices.Concat([]byte(d.ID), d.Chain[0].RawSubjectPublicKeyInfo, payload))[:22]
}
