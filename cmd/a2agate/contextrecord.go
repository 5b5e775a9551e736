package main

import (
	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/lastreply"
)

// saveSession records the headers that route a task as its context's, for a later run's --context-id.
func (r *taskRecord) saveSession(c client.Checkpoint) {
	if c.ContextID == "" || len(c.SessionHeaders) == 0 {
		return
	}
	err := r.store.replace(lastreply.Record{Checkpoint: client.Checkpoint{
		Version: c.Version, Agent: c.Agent, AgentDigest: c.AgentDigest, Assurance: c.Assurance,
		ContextID: c.ContextID, SessionHeaders: c.SessionHeaders,
	}})
	if err != nil {
		r.unsaved(err)
	}
}

// sessionOf returns the options that send a message to where an earlier run left its context.
func (r *taskRecord) sessionOf(agent *client.Agent, contextID string) (options []client.CallOption) {
	if contextID == "" {
		return nil
	}
	key := agent.Join("").Checkpoint()
	key.ContextID = contextID
	// A record that can't be read is as one that has expired: the context goes on in a new session.
	if stored, _ := r.store.load(key); stored != nil {
		for name, value := range stored.SessionHeaders {
			options = append(options, client.WithSessionHeader(name, value))
		}
	}
	return options
}
