package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/internal/wirelog"
)

// redacting is a binding whose errors and statuses repeat no secret: neither the
// request's own, nor one that an earlier request gave the same task.
type redacting struct {
	binding.Binding
	remote remoteKey
	held   *taskSecrets
}

func (b redacting) Call(ctx context.Context, e *binding.Endpoint, r *wire.Request) (wire.Reply, error) {
	ctx, shown := b.begin(ctx, e, r)
	reply, err := b.Binding.Call(ctx, e, r)
	shown.takeAnswer(r, reply.Event)
	for _, listed := range reply.Tasks {
		shown.redact(listed)
	}
	return reply, err
}

func (b redacting) Open(ctx context.Context, e *binding.Endpoint, r *wire.Request) (a2a.Event, binding.Stream, error) {
	ctx, shown := b.begin(ctx, e, r)
	first, stream, err := b.Binding.Open(ctx, e, r)
	if shown.takeAnswer(r, first); err == nil {
		stream = redactedStream{stream, shown}
	}
	return first, stream, err
}

func (b redacting) begin(ctx context.Context, e *binding.Endpoint, r *wire.Request) (context.Context, *disclosure) {
	_, query, _ := strings.Cut(e.URL, "?")
	d := &disclosure{redacting: b, task: r.TaskID, secrets: wire.QuerySecrets(query)}
	if r.Message != nil {
		d.task = r.Message.TaskID
		if key, keyed := r.Message.Metadata[profile.KeyMember].(string); keyed { // a task never learns it, but an error may
			ctx = wire.WithSecrets(ctx, []string{key})
		}
	}
	if r.Push != nil {
		d.add(r.Push.Token)
		if r.Push.Auth != nil {
			d.add(r.Push.Auth.Credentials)
		}
	}
	return context.WithValue(wire.WithSecrets(ctx, d.known(d.task)), disclosureKey{}, d), d
}

// disclosure is the secrets that one operation has shown to an agent, over all its attempts.
type disclosure struct {
	redacting
	task    a2a.TaskID // empty until the agent has named it
	secrets []string
}

type disclosureKey struct{}

// disclose marks the secrets that a request is about to carry.
func disclose(ctx context.Context, secrets []string) context.Context {
	if d, ok := ctx.Value(disclosureKey{}).(*disclosure); ok {
		d.add(secrets...)
	}
	return wire.WithSecrets(ctx, secrets)
}

// additions goes around the user's transport wrappers, and takes what they have added to a request for secrets.
type additions struct{ next http.RoundTripper }

func discloseAdditions(next http.RoundTripper) http.RoundTripper { return additions{next} }

// minAddedSecret spares an agent's questions the redaction of a wrapper's plain values, such as "prod". Errors aren't spared.
const minAddedSecret = 8

func (a additions) RoundTrip(req *http.Request) (*http.Response, error) {
	before := wirelog.Secrets(req)
	resp, err := a.next.RoundTrip(req)
	if err != nil || resp == nil || resp.Request == nil {
		return resp, err
	}
	added := slices.DeleteFunc(wirelog.Secrets(resp.Request), func(secret string) bool { return slices.Contains(before, secret) })
	resp.Request = resp.Request.WithContext(wire.WithSecrets(req.Context(), added))
	disclose(req.Context(), slices.DeleteFunc(added, func(secret string) bool { return len(secret) < minAddedSecret }))
	return resp, nil
}

func (d *disclosure) add(secrets ...string) { d.secrets = withSecrets(d.secrets, secrets) }

// known returns the operation's secrets, and those that a task was given before.
func (d *disclosure) known(id a2a.TaskID) []string {
	if id == "" || d.held.Len() == 0 {
		return d.secrets
	}
	earlier, _ := d.held.Get(d.key(id))
	return withSecrets(d.secrets, earlier)
}

// takeAnswer redacts the answer, and keeps the secrets of a request that gives them
// to a task. A read's go no further than the agent's server.
func (d *disclosure) takeAnswer(r *wire.Request, answer a2a.Event) {
	if answer != nil {
		d.task = cmp.Or(d.task, answer.TaskInfo().TaskID)
	}
	gives := binding.KindOf(r.Op) == attempt.Send || r.Op == wire.CreatePushConfig || r.Op == wire.CancelTask
	if gives && d.task != "" && len(d.secrets) > 0 {
		d.held.add(d.key(d.task), d.secrets)
	}
	d.redact(answer)
}

func (d *disclosure) redact(event a2a.Event) {
	if wire.StatusOf(event) == nil {
		return
	}
	id := cmp.Or(event.TaskInfo().TaskID, d.task)
	if secrets := d.known(id); len(secrets) > 0 && machine.Redact(event, secrets) {
		d.held.Remove(d.key(id)) // it has completed, and will have no other status
	}
}

type redactedStream struct {
	binding.Stream
	disclosure *disclosure
}

func (s redactedStream) Next() (a2a.Event, error) {
	event, err := s.Stream.Next()
	s.disclosure.redact(event)
	return event, err
}

// withSecrets returns list with those of more that it lacks, and leaves its array as it is.
func withSecrets(list, more []string) []string {
	list = slices.Clip(list)
	for _, secret := range more {
		if len(secret) >= wire.MinSecret && !slices.Contains(list, secret) {
			list = append(list, secret)
		}
	}
	return list
}

// How many tasks' secrets a client remembers, and how many for each.
const (
	maxSecretTasks = 1 << 16
	maxTaskSecrets = 64
)

// secretsKey names a task by a hash, since the agent chooses how long an id is.
type secretsKey struct {
	remoteKey
	id [sha256.Size]byte
}

func (d *disclosure) key(id a2a.TaskID) secretsKey {
	return secretsKey{d.remote, sha256.Sum256([]byte(id))}
}

// taskSecrets holds what tasks that haven't completed were given, since a token
// may have been replaced by the time that a task repeats it.
type taskSecrets struct {
	*lru.Cache[secretsKey, []string]
	adding sync.Mutex
}

func (s *taskSecrets) add(key secretsKey, secrets []string) {
	s.adding.Lock()
	defer s.adding.Unlock()
	earlier, _ := s.Get(key)
	all := withSecrets(earlier, secrets)
	if len(all) > maxTaskSecrets { // the first turn's stay, with the latest
		all = slices.Concat(all[:maxTaskSecrets/2], all[len(all)-maxTaskSecrets/2:])
	}
	s.Add(key, all)
}
