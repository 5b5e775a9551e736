package main

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/setup"
	"github.com/a2agate/a2agate/internal/trust/check"
	"github.com/a2agate/a2agate/trust"
)

// connection holds the flags of every command that talks to an agent.
type connection struct {
	reference  string
	policyPath string
	verify     *choice
	fromFile   bool          // a policy file has been read
	loaded     *trust.Policy // the policy file's
	sources    []source      // of settings
	newName    string        // for an agent that is about to be listed
	// These make an entry where no policy file does.
	tlsRoots, endpoint       string
	endpoints                []string
	allowPlaintext, insecure bool

	bearer, apiKey     string
	params, extensions []string
	bindings           bindingList
	version            *choice
	base64Twice, debug bool
	showWire           bool

	timeout, pollInterval span
	timeouts              client.Timeouts
	limits                trust.Limits

	// taskID is the task that any error is about, once that is known.
	taskID a2a.TaskID
}

func addConnectionFlags(cmd *cobra.Command) *connection {
	c := &connection{verify: newChoice("", "transport", "card"), version: newChoice("", "1.0", "0.3")}
	c.timeouts = client.Timeouts(binding.Timeouts{}.WithDefaults())
	addFlagGroup(cmd, "Agent", func(f *pflag.FlagSet) {
		f.StringVarP(&c.reference, "agent-card", "a", "", "the agent: its `URL`, name in the policy, host, card's URL, or a card file")
		addPolicyFlag(f, &c.policyPath)
		f.Var(c.verify, "verify", "with no policy file: trust TLS alone, or also check the card's signature")
		f.StringVar(&c.tlsRoots, "tls-roots", "", "with no policy file: trust the TLS roots in this PEM `file`")
		f.StringVar(&c.endpoint, "endpoint", "", "with no policy file: call this `URL` in place of the card's")
		f.StringArrayVar(&c.endpoints, "allow-endpoint", nil, "with no policy file: let the card name this other `origin`")
		f.BoolVar(&c.allowPlaintext, "allow-plaintext", false, "with no policy file: allow http beyond this machine")
		f.BoolVar(&c.insecure, "insecure", false, "with --verify: accept any TLS certificate (development only)")
	})
	addFlagGroup(cmd, "Request", func(f *pflag.FlagSet) {
		f.StringVar(&c.bearer, "bearer", "", "bearer `token`")
		f.StringVar(&c.apiKey, "api-key", "", "API `key`, sent where the card says")
		f.StringArrayVar(&c.params, "svc-param", nil, "add an HTTP header or gRPC metadata, as `name:value`")
		f.StringArrayVar(&c.extensions, "extension", nil, "enable the protocol extension with this `URI`")
		f.Var(&c.bindings, "transport", "prefer this binding; repeat it, first choice first")
		f.Var(c.version, "a2a-version", "speak this version, whatever the card says")
		f.BoolVar(&c.base64Twice, "base64-file-bytes", false, "for a 0.3 Python or Go agent on gRPC or REST, whose file bytes are base64 text")
		f.Var(&c.timeout, "timeout", "give up after this long (default never); the task goes on")
		f.Var(&c.pollInterval, "poll-interval", "longest wait between reads of a task (default 2s)")
		f.BoolVar(&c.debug, "debug", false, "log requests, retries and trust decisions to standard error")
		f.BoolVar(&c.showWire, "show-wire", false, "show each request and reply on standard error, without secrets")
		f.String("config", "", "read A2ACLI_ settings from this `file` in place of .env")
	})
	addFlagGroup(cmd, "Limit", func(f *pflag.FlagSet) {
		addLimitFlags(f, &c.limits)
		f.Var((*span)(&c.timeouts.Connect), "connect-timeout", "for a connection")
		f.Var((*span)(&c.timeouts.Headers), "header-timeout", "for the answer to a read")
		f.Var((*span)(&c.timeouts.Send), "send-timeout", "for the answer to a message")
		f.Var((*span)(&c.timeouts.Silence), "silence-timeout", "for a gap in a stream, which is then resumed")
		f.Var((*span)(&c.timeouts.Outage), "outage-timeout", "for following a task whose agent is down")
	})
	cmd.PreRunE = c.withSettings
	return c
}

func addLimitFlags(f *pflag.FlagSet, limits *trust.Limits) {
	*limits = trust.Limits(check.Limits{}.WithDefaults())
	f.Var((*size)(&limits.CardBytes), "max-card-bytes", "of a card or a key set")
	f.Var((*size)(&limits.ReplyBytes), "max-reply-bytes", "of one response or event")
	limits.ReplyBytes = 0 // the same default, with room to resume a large result
	f.Var((*size)(&limits.TaskBytes), "max-task-bytes", "of one task's content")
	f.Var(count{&limits.JSONDepth, 1}, "max-json-depth", "of any JSON")
	f.Var(count{&limits.ChainLinks, 1}, "max-chain-links", "in a delegation chain")
	f.Var(count{&limits.CardSignatures, 1}, "max-card-signatures", "on a card")
}

func (c *connection) newClient(cmd *cobra.Command, policy *trust.Policy, more ...client.Option) (*client.Client, error) {
	options := []client.Option{client.WithLimits(c.limits), client.WithTimeouts(c.timeouts), grpc.Option()}
	if c.debug {
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelDebug}))
		options = append(options, client.WithLogger(logger), func(s *setup.Config) { s.Observer = debugLog{logger} })
	}
	if c.showWire {
		options = append(options, client.WithWireLog(cmd.ErrOrStderr()))
	}
	if c.insecure {
		warnf(cmd, "--insecure: TLS certificates are not checked, so anyone on the way can pose as the agent")
		options = append(options, client.WithTransport(&http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: c.timeouts.Connect}).DialContext,
			TLSHandshakeTimeout: c.timeouts.Connect, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		}))
	}
	return client.New(policy, append(options, more...)...)
}

// credentials returns those for the one agent that a command calls. Where that has a name and variables
// of its own, they take the place of the settings that name no agent.
func (c *connection) credentials(cmd *cobra.Command, name string) (agentCredentials, error) {
	given := agentCredentials{bearer: c.bearer, apiKey: c.apiKey, params: c.params}
	own, err := credentialsOf(name, c.sources)
	if err != nil || own.none() {
		return given, err
	}
	if !cmd.Flag("bearer").Changed {
		given.bearer = ""
	}
	if !cmd.Flag("api-key").Changed {
		given.apiKey = ""
	}
	if !cmd.Flag("svc-param").Changed {
		given.params = nil
	}
	if from, _ := sourceOf(name, c.sources); from.kind == foundFile && own.params != nil && !given.none() {
		warnf(cmd, "%s in %s is withheld: %s", agentVariable(name, "SVC_PARAM"), from.name, headerFromFoundFile)
		own.params = nil
	}
	return own.under(given), nil
}

// optionsWith leaves out --transport, which only a card can settle.
func (c *connection) optionsWith(credentials agentCredentials) ([]client.CallOption, error) {
	options := []client.CallOption{
		client.WithExtensions(c.extensions...), client.WithVersion(a2a.ProtocolVersion(c.version.value)),
		client.WithPollInterval(time.Duration(c.pollInterval)),
	}
	if c.base64Twice {
		options = append(options, client.WithBase64FileBytes())
	}
	shown, err := credentials.options()
	return append(options, shown...), err
}

// debugLog logs what a telemetry backend would be told, which holds no header
// and no content.
type debugLog struct{ logger *slog.Logger }

func (d debugLog) Begin(ctx context.Context, step observe.Step) (context.Context, func(observe.Outcome)) {
	began := time.Now()
	return ctx, func(o observe.Outcome) {
		attrs := []any{"took", time.Since(began).Round(time.Microsecond)}
		if step.Kind == observe.Attempt {
			attrs = append(attrs, "operation", step.Operation, "binding", step.Binding, "status", o.HTTPStatus)
		}
		if o.State != "" {
			attrs = append(attrs, "task", o.TaskID, "state", o.State)
		}
		if o.Err != nil {
			attrs = append(attrs, "error", o.Err.Error())
		}
		d.logger.DebugContext(ctx, string(step.Kind), attrs...)
	}
}

func (d debugLog) Count(ctx context.Context, step observe.Step) {
	d.logger.DebugContext(ctx, string(step.Kind))
}

func (debugLog) Continue(ctx, _ context.Context) context.Context { return ctx }
func (debugLog) Inject(context.Context, http.Header)             {}
