package client

import (
	"context"
	"crypto/sha256"
	"maps"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/follow/machine"
	"github.com/a2agate/a2agate/internal/platform"
	"github.com/a2agate/a2agate/internal/wire"
)

// maxSessionKeys bounds the tasks and contexts whose sessions a client remembers. A handle holds its own.
const maxSessionKeys = 1 << 16

// sessionKey names a task or a context. The id is hashed, since the agent chooses how long it is.
type sessionKey struct {
	remoteKey
	isContext bool
	id        [sha256.Size]byte
}

// conversation is a conn whose requests share one session of the agent's platform, where it has sessions.
type conversation struct {
	*conn
	// keeper is nil where WithHeader names the session, which may then be a secret.
	keeper *platform.Keeper
}

// conversation returns the conversation that a task or context is in. Its session is the caller's, or else the
// one that the client remembers, or else, for one that begins a task, a new one.
func (c *conn) conversation(of a2a.TaskInfo, begins bool) conversation {
	if platform.SessionIn(c.header.Get).ID != "" {
		return conversation{conn: c}
	}
	keeper := new(platform.Keeper)
	keeper.Keep(platform.SessionIn(func(name string) string { return c.sessionHeaders[name] }))
	if sessions := c.scope.client.sessions; sessions.Len() > 0 {
		for _, key := range c.sessionKeys(of) {
			known, _ := sessions.Get(key)
			keeper.Keep(known)
		}
	}
	if header := c.selection.Load().sessionHeader; begins && header != "" {
		keeper.Keep(platform.NewSession(header))
	}
	return conversation{c, keeper}
}

func (c *conn) sessionKeys(of a2a.TaskInfo) (keys []sessionKey) {
	agent := c.selection.Load().remote.remoteKey
	if of.TaskID != "" {
		keys = append(keys, sessionKey{agent, false, sha256.Sum256([]byte(of.TaskID))})
	}
	if of.ContextID != "" {
		keys = append(keys, sessionKey{agent, true, sha256.Sum256([]byte(of.ContextID))})
	}
	return keys
}

// Request implements follow.Agent.
func (c conversation) Request(ctx context.Context, r *wire.Request) (wire.Reply, machine.Stream, error) {
	reply, stream, err := c.conn.Request(platform.WithKeeper(ctx, c.keeper), r)
	if err == nil && reply.Event != nil {
		c.remember(reply.Event.TaskInfo())
	}
	return reply, stream, err
}

// remember lets the client's other handles to a task or context find its session.
func (c conversation) remember(of a2a.TaskInfo) {
	if session := c.keeper.Session(); session.ID != "" {
		for _, key := range c.sessionKeys(of) {
			c.scope.client.sessions.Add(key, session)
		}
	}
}

// withSession returns a checkpoint with the session among its headers.
func (c conversation) withSession(checkpoint Checkpoint) Checkpoint {
	if session := c.keeper.Session(); session.ID != "" {
		headers := map[string]string{session.Header: session.ID}
		maps.Copy(headers, checkpoint.SessionHeaders)
		checkpoint.SessionHeaders = headers
	}
	return checkpoint
}
