package conformance_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

// caller is the client's side of a play. It keeps all that the client shows it.
type caller struct {
	stage *stage
	play  *play
	// late keeps the honest card up until the task ends.
	late bool
	// sends says that the task is the caller's own.
	sends bool

	client    *client.Client
	agent     *client.Agent
	handle    *client.Task
	readAgain bool
	// fetched is the play's count of card fetches when the last client had bound the agent.
	fetched int

	mu    sync.Mutex
	shown strings.Builder
}

// connect makes a new client, and binds the agent.
func (c *caller) connect(ctx context.Context) error {
	script := c.play.script
	entry := script.Entry
	entry.TLSRoots = c.stage.tlsRoots
	policy, err := trust.NewPolicy(entry)
	if err != nil {
		return fmt.Errorf("the case's policy: %w", err)
	}
	// No task is begun under a CRL that can't be used, so the CRLs come as the first message leaves.
	first, awaitsCRLs := policy, len(entry.CRLs) > 0 && c.sends && c.handle == nil
	if entry.CRLs = nil; awaitsCRLs {
		first = pki.Must(trust.NewPolicy(entry))
	}
	onCheckpoint := func(_ context.Context, saved client.Checkpoint) error {
		if c.saw(saved); awaitsCRLs {
			awaitsCRLs = false
			c.client.SetPolicy(policy)
			c.fetched++
		}
		return nil
	}
	audit := slog.New(slog.NewTextHandler(c, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if c.client, err = client.New(first, grpc.Option(), client.WithClock(c.play.now), client.WithLogger(audit)); err != nil {
		return err
	}
	if script.SeenBefore {
		c.play.setTime(true, true)
		if _, err := c.client.Agent(ctx, entry.URL); err != nil {
			return fmt.Errorf("the earlier card: %v", err) //nolint:errorlint // its code must not pass for the case's
		}
	}
	c.play.setTime(c.late || script.Rotated, c.late)
	c.agent, err = c.client.Agent(ctx, script.Ask, client.WithBindings(c.play.binding), client.WithPollInterval(time.Millisecond),
		client.OnCheckpoint(onCheckpoint))
	c.fetched = c.play.snapshot().cardFetches
	return err
}

func (c *caller) close() {
	if c.client != nil {
		c.client.Close()
	}
}

// Write takes the audit log.
func (c *caller) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shown.Write(b)
}

func (c *caller) saw(values ...any) {
	for _, value := range values {
		encoded, _ := json.Marshal(value) // what has no JSON form is still printed
		fmt.Fprintf(c, "%+v %s\n", value, encoded)
	}
}

func (c *caller) transcript() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shown.String()
}
