package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust"
)

// The defaults of a [Config].
const (
	DefaultWait         = 25 * time.Second
	DefaultPageBytes    = 32 << 10
	DefaultMaxFileBytes = 32 << 20
)

// Config says where tasks are kept, and how much one call may take.
type Config struct {
	// Dir is the folder for handles, and is required. It holds each request, and no result.
	// Processes on one machine may share it.
	Dir string
	// Options, unless nil, returns an agent's own options, such as its credentials. It is called once for each entry.
	// An error is logged, and fails only that agent's tool.
	Options func(trust.Entry) ([]client.CallOption, error)
	// Wait is how long a call waits for a task before it returns a handle. Keep it below the host's timeout.
	Wait time.Duration
	// PageBytes is the most that one call gives of a result's text, or of its data. It is from 256 bytes to 256 KiB.
	PageBytes int
	// MaxFileBytes bounds a file that is fetched from a URL.
	MaxFileBytes int64
	// Logger, unless nil, gets each error in full. A model gets only its code.
	Logger *slog.Logger
	// Version is given to hosts as the server's.
	Version string
}

func (c *Config) settle() error {
	c.Wait, c.PageBytes = cmp.Or(c.Wait, DefaultWait), cmp.Or(c.PageBytes, DefaultPageBytes)
	c.MaxFileBytes, c.Version = cmp.Or(c.MaxFileBytes, DefaultMaxFileBytes), cmp.Or(c.Version, "(devel)")
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	switch {
	case c.Dir == "":
		return errors.New("handles need a folder: set Config.Dir")
	case c.Wait < 0 || c.MaxFileBytes < 0:
		return errors.New("the wait or the limit on files is negative: leave it zero for its default")
	case c.PageBytes < 256 || c.PageBytes > 256<<10:
		return errors.New("expected a page of 256 bytes to 256 KiB")
	}
	return nil
}

// Tools is an MCP server with a tool for each agent, and tools for their tasks. All of
// its sessions see the same tasks, so make one, with a folder of its own, for each user.
type Tools struct {
	config  Config
	client  *client.Client
	server  *sdk.Server
	agents  map[string]*agent // by key
	records *records

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mu       sync.Mutex
	runs     map[string]*run // by handle
	lastFile fetchedFile
}

// New returns the tools for the entries of policy, which it calls through c. It waits for
// no agent: their cards are fetched in the background, until [Tools.Close].
func New(c *client.Client, policy *trust.Policy, config Config) (_ *Tools, err error) {
	if err := config.settle(); err != nil {
		return nil, err
	}
	t := &Tools{config: config, client: c, runs: map[string]*run{}}
	if t.agents, err = agentsOf(policy, config); err != nil {
		return nil, err
	}
	if t.records, err = openRecords(config.Dir); err != nil {
		return nil, err
	}
	t.life, t.end = context.WithCancel(context.Background())
	t.server = sdk.NewServer(&sdk.Implementation{Name: "a2agate", Version: config.Version}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Resources: &sdk.ResourceCapabilities{}},
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.CacheScope = "private" },
	})
	t.server.AddTool(waitTool, handler(t, t.wait))
	t.server.AddTool(replyTool, handler(t, t.reply))
	t.server.AddTool(cancelTool, handler(t, t.cancel))
	t.server.AddTool(readTool, handler(t, t.read))
	t.server.AddTool(listTool, handler(t, t.list))
	t.server.AddResourceTemplate(fileTemplate, t.readResource)
	t.watchCards()
	t.work.Go(t.sweep)
	return t, nil
}

// Server returns the SDK's server, to run on any transport, or to add tools of your own to.
func (t *Tools) Server() *sdk.Server { return t.server }

// Serve speaks MCP to one host, such as on standard input and output, until in
// or ctx ends. Then it closes the tools.
func (t *Tools) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	defer t.Close()
	defer context.AfterFunc(ctx, t.end)() // the server waits for its calls
	err := t.server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: leftOpen{out}})
	if err == nil || errors.Is(err, ctx.Err()) {
		return nil
	}
	return fmt.Errorf("expected an MCP host, with one JSON-RPC message a line: %w", err)
}

type leftOpen struct{ io.Writer }

func (leftOpen) Close() error { return nil }

// Close stops following tasks, which go on at their agents. Call it before the client's Close.
func (t *Tools) Close() {
	t.mu.Lock() // so that no run begins while the others are waited for
	t.end()
	t.mu.Unlock()
	t.work.Wait()
}

// sweep forgets old tasks, now and once a day.
func (t *Tools) sweep() {
	for {
		if err := t.records.forget(t.life, time.Now().Add(-handleLife)); err != nil && t.life.Err() == nil {
			t.config.Logger.Warn("old handles could not be removed", "error", err.Error())
		}
		if !await(t.life, time.After(24*time.Hour)) {
			return
		}
	}
}

// await reports whether ready came before the end of ctx.
func await[T any](ctx context.Context, ready <-chan T) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
		return false
	}
}
