package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust/sign/keydir"
	"github.com/a2agate/a2agate/trust/sign/proxy"
	"github.com/a2agate/a2agate/trust/sign/turns/bolt"
	"github.com/a2agate/a2agate/trust/sign/turns/postgres"
)

// proxyFlags are what proxy.Config doesn't take as it is typed.
type proxyFlags struct {
	proxy.Config
	proxyFiles
	proxyPort
	upstreamCard, upstreamRoots string
	metrics                     string
	upstreamVersion             *choice
}

func newProxyCommand() *cobra.Command {
	f := &proxyFlags{upstreamVersion: newChoice("", "1.0", "0.3")}
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL",
		Short: "Sign for an unmodified agent, as a reverse proxy",
		Long: `Sign for an unmodified agent, as a reverse proxy. It serves a signed card at the agent's
own paths, and seals results over A2A 1.0. Callers and the agent may speak 1.0 or 0.3.

Keys and the TLS certificate are read again every ten seconds, and on SIGHUP.
SIGTERM drains. To restart with no gap, start the same command again and send SIGTERM
to the old process, in either order. Health is at /healthz.`,
		Example: `  a2agate proxy --upstream http://localhost:9999
  a2agate proxy --upstream http://localhost:9999 --url https://agent.example.com \
      --listen :443 --tls-cert tls.pem --tls-key tls.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.Upstream, "upstream", "", "the agent's `URL`")
	flags.StringVar(&f.URL, "url", "", "the `URL` that clients reach the proxy at (default: that of --listen)")
	flags.StringVar(&f.keys, "keys", defaultKeyDir, "the key `folder`")
	flags.StringVar(&f.Store, "store", "a2agate-proxy.db", "the `file` that records what has run, or a postgres:// URL for replicas to share")
	flags.DurationVar(&f.Retention, "retention", proxy.DefaultRetention, "how long after its last request a task can be sealed")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve TLS with this certificate chain `file`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the private key `file` of --tls-cert")
	flags.StringVar(&f.Provider, "provider", "", "the card's provider `URL` (default: the origin of --url)")
	flags.StringVar(&f.upstreamCard, "upstream-card", "", "read the agent's card from this `file`")
	flags.StringVar(&f.upstreamRoots, "upstream-roots", "", "trust this PEM `file` for the agent's TLS, in place of the system's roots")
	flags.Var(f.upstreamVersion, "upstream-version", "speak this version to the agent, whatever its card says")
	flags.Int64Var(&f.MaxBytes, "max-bytes", proxy.DefaultMaxBytes, "the largest request, reply, event or streamed result")
	flags.Int64Var(&f.MaxBytesInFlight, "max-bytes-in-flight", 0, "the bytes that all calls may hold (default: 512 MiB, or --max-bytes)")
	flags.BoolVar(&f.Base64FileBytes, "upstream-base64-twice", false, "undo the second base64 on the files of an agent on 0.3 HTTP+JSON")
	flags.StringArrayVar(&f.Pass, "pass", nil, "let callers reach this `path` of the agent's too, and all below it (repeatable)")
	flags.StringVar(&f.metrics, "metrics-listen", "", "serve Prometheus metrics at /metrics on this `address`")
	f.addPortFlags(flags)
	_ = cmd.MarkFlagRequired("upstream") // defined above
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (f *proxyFlags) run(cmd *cobra.Command) error {
	f.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	if wantsJSON(cmd) {
		f.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	}
	if err := f.readFiles(); err != nil {
		return usagef("%w", err)
	}
	host, err := f.readPortFlags(cmd.Flags())
	if err != nil {
		return err
	}
	if f.URL == "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return usagef("the address %.80q names no host for the card: give the URL that clients use as --url", f.listen)
	}
	store, err := f.openDatabase(cmd.Context())
	if err != nil {
		return proxyFailure(fmt.Errorf("--store: %w", err))
	} else if f.Turns != nil {
		defer f.Turns.Close()
	}
	if err := f.openPort(strings.Join([]string{f.Upstream, f.URL, store}, "\n"), f.Logger); err != nil {
		return err
	}
	defer f.port.Close() // after a store's file, which a successor that finds no port takes to be free
	if f.alone = f.Turns == nil; f.alone && f.port.Follows() {
		if f.Turns, err = bolt.Join(f.Store); err != nil {
			return proxyFailure(err)
		}
		defer f.Turns.Close()
		f.Store = ""
	}
	bound := f.port.Listener.Addr()
	scheme, secure := "http://", (*tls.Config)(nil)
	if f.tlsCert != "" {
		current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.certificate.Load(), nil }
		scheme, secure = "https://", &tls.Config{GetCertificate: current}
	}
	f.URL = cmp.Or(f.URL, scheme+net.JoinHostPort(host, strconv.Itoa(bound.(*net.TCPAddr).Port)))

	p, err := proxy.New(cmd.Context(), f.Config)
	if err != nil {
		return proxyFailure(err)
	}
	ctx, stop := context.WithCancel(cmd.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(f.watch(ctx, p, f.Logger))
	if err = f.serveMetrics(ctx, p, &watching); err == nil {
		err = f.announce(cmd, bound)
	}
	if err != nil {
		return errors.Join(err, p.Close())
	}
	return f.serve(ctx, p, secure)
}

// openDatabase opens --store if it isn't a file. Either way, it returns what tells that store from others.
func (f *proxyFlags) openDatabase(ctx context.Context) (store string, err error) {
	// Whatever looks like a connection string is kept from the errors of a file, which quote its name.
	database := strings.Contains(f.Store, "://") || strings.Contains(f.Store, "password=") ||
		strings.HasPrefix(f.Store, "postgres") && strings.Contains(f.Store, ":")
	if !database {
		return filepath.Abs(f.Store)
	}
	if f.Turns, err = postgres.Open(ctx, f.Store); err != nil {
		return "", err
	}
	f.Store = ""
	return f.Turns.Name(), nil
}

func (f *proxyFlags) readFiles() (err error) {
	f.Version = a2a.ProtocolVersion(f.upstreamVersion.value)
	if f.Keys, err = keydir.Load(f.keys); err != nil {
		return err
	}
	if f.upstreamCard != "" {
		if f.Card, err = os.ReadFile(f.upstreamCard); err != nil {
			return err
		}
	}
	if f.upstreamRoots != "" {
		roots, err := keydir.ReadCertificates(f.upstreamRoots)
		if err != nil {
			return err
		}
		f.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		for _, root := range roots {
			f.TLS.RootCAs.AddCert(root)
		}
	}
	return f.loadCertificate()
}

// proxyFailure tells the upstream's faults from those of the command line.
func proxyFailure(err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case !errors.Is(err, proxy.ErrNoCard):
		return usagef("%w", err)
	case !errors.As(err, new(*client.AgentError)) && clientCodes[client.ErrorCode(err)] == codeUnreachable:
		return fail(codeUnreachable, err, "start the agent first, and check --upstream and --upstream-roots")
	}
	return fail(codeCardNotFound, err, "give the card's own URL as --upstream, or its file as --upstream-card")
}

func (f *proxyFlags) announce(cmd *cobra.Command, bound net.Addr) error {
	return report(cmd, map[string]string{"url": f.URL, "listen": bound.String()}, func(w *textWriter) {
		w.field("Agent", f.URL)
		w.field("Listening", bound.String())
	})
}
