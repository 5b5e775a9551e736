package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/a2agate/a2agate/internal/attempt"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/wire"
)

// redacting is a binding whose errors and statuses repeat no secret: neither the
// request's own, nor one that an earlier request gave the same task.
type redacting struct {
	binding.Binding
	remote remoteKey
	held   *taskSecrets
}

func (b redacting) Call(ctx context.Context, e *binding.Endpoint, r *wire.Request) (wire.Reply, error) {
	ctx, x := b.begin(ctx, e, r)
	reply, err := b.Binding.Call(ctx, e, r)
	if x != nil {
		x.takeAnswer(r, reply.Event)
		for _, listed := range reply.Tasks {
			x.redact(listed)
		}
	}
	return reply, err
}

func (b redacting) Open(ctx context.Context, e *binding.Endpoint, r *wire.Request) (a2a.Event, binding.Stream, error) {
	ctx, x := b.begin(ctx, e, r)
	first, stream, err := b.Binding.Open(ctx, e, r)
	if x != nil {
		if x.takeAnswer(r, first); err == nil {
			stream = redactedStream{stream, x}
		}
	}
	return first, stream, err
}

// begin returns no disclosure where there can be no secret.
func (b redacting) begin(ctx context.Context, e *binding.Endpoint, r *wire.Request) (context.Context, *disclosure) {
	_, query, _ := strings.Cut(e.URL, "?")
	if e.Prepare == nil && r.Push == nil && query == "" && b.held.empty() {
		return ctx, nil
	}
	x := &disclosure{redacting: b, task: r.TaskID, secrets: wire.QuerySecrets(query)}
	if r.Message != nil {
		x.task = r.Message.TaskID
	}
	if r.Push != nil {
		x.add(r.Push.Token)
		if r.Push.Auth != nil {
			x.add(r.Push.Auth.Credentials)
		}
	}
	return context.WithValue(wire.WithSecrets(ctx, x.known(x.task)), disclosureKey{}, x), x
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
	if x, ok := ctx.Value(disclosureKey{}).(*disclosure); ok {
		x.add(secrets...)
	}
	return wire.WithSecrets(ctx, secrets)
}

func (x *disclosure) add(secrets ...string) { x.secrets = withSecrets(x.secrets, secrets) }

// known returns the operation's secrets, and those that a task was given before.
func (x *disclosure) known(id a2a.TaskID) []string {
	if id == "" || x.held.empty() {
		return x.secrets
	}
	return withSecrets(x.secrets, x.held.get(x.key(id)))
}

// takeAnswer redacts the answer, and keeps the secrets of a request that gives them
// to a task. A read's go no further than the agent's server.
func (x *disclosure) takeAnswer(r *wire.Request, answer a2a.Event) {
	if answer != nil {
		x.task = cmp.Or(x.task, answer.TaskInfo().TaskID)
	}
	gives := binding.KindOf(r.Op) == attempt.Send || r.Op == wire.CreatePushConfig || r.Op == wire.CancelTask
	if gives && x.task != "" && len(x.secrets) > 0 {
		x.held.add(x.key(x.task), x.secrets)
	}
	x.redact(answer)
}

func (x *disclosure) redact(event a2a.Event) {
	switch event.(type) {
	case *a2a.Task, *a2a.TaskStatusUpdateEvent:
		id := cmp.Or(event.TaskInfo().TaskID, x.task)
		if completed := wire.RedactStatus(event, x.known(id)); completed && !x.held.empty() {
			x.held.byTask.Load().Remove(x.key(id)) // it will have no other status
		}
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
		if len(secret) >= minSecret && !slices.Contains(list, secret) {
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

func (x *disclosure) key(id a2a.TaskID) secretsKey {
	return secretsKey{x.remote, sha256.Sum256([]byte(id))}
}

// taskSecrets holds what tasks that haven't completed were given, since a token
// may have been replaced by the time that a task repeats it. The zero value is empty.
type taskSecrets struct {
	adding sync.Mutex
	byTask atomic.Pointer[lru.Cache[secretsKey, []string]] // nil until there is a secret
}

func (s *taskSecrets) empty() bool { return s.byTask.Load() == nil }

// get is for a taskSecrets that isn't empty.
func (s *taskSecrets) get(key secretsKey) []string {
	secrets, _ := s.byTask.Load().Get(key)
	return secrets
}

func (s *taskSecrets) add(key secretsKey, secrets []string) {
	s.adding.Lock()
	defer s.adding.Unlock()
	if s.empty() {
		byTask, _ := lru.New[secretsKey, []string](maxSecretTasks) // fails only for a size below 1
		s.byTask.Store(byTask)
	}
	all := withSecrets(s.get(key), secrets)
	if len(all) > maxTaskSecrets { // the first turn's stay, with the latest
		all = slices.Concat(all[:maxTaskSecrets/2], all[len(all)-maxTaskSecrets/2:])
	}
	s.byTask.Load().Add(key, all)
}
