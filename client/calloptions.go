package client

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

// CallOption configures one call or, given to [Client.Agent], all of an agent's.
type CallOption func(*settings)

type settings struct {
	connSettings
	reconnect bool // connSettings differ from the agent's

	lazy          bool
	require       trust.Assurance
	noStream      bool
	block         bool
	maxPoll       time.Duration
	receiver      *streaming.Receiver
	chunks        bool
	cancelRemote  bool
	save          func(context.Context, Checkpoint) error
	job           *jobName
	historyLength *int
	outputModes   []string
	metadata      map[string]any
	pushConfig    *a2a.PushConfig
}

// connSettings decide how an agent is reached. Options replace their maps and
// slices, which are shared, and never change them.
type connSettings struct {
	credentials    Credentials
	header         http.Header
	sessionHeaders map[string]string
	extensions     []string
	bindings       []a2a.TransportProtocol
	version        a2a.ProtocolVersion
	card           []byte
	base64Twice    bool
}

func onConn(change func(*connSettings)) CallOption {
	return func(s *settings) {
		s.reconnect = true
		change(&s.connSettings)
	}
}

// WithCredentials authenticates requests, the card's included. They go only to
// the origins that the agent's policy entry names, and never to a relay. Package
// client/auth makes them.
func WithCredentials(c Credentials) CallOption {
	return onConn(func(s *connSettings) { s.credentials = c })
}

// WithHeader adds a header, or gRPC metadata. It may be a secret: it goes where
// credentials go, and is left out of checkpoints.
func WithHeader(name, value string) CallOption {
	return onConn(func(s *connSettings) {
		header := http.Header{}
		maps.Copy(header, s.header.Clone())
		header.Add(name, value)
		s.header = header
	})
}

// WithSessionHeader adds a header that routes a conversation. It is kept in checkpoints, so it must not be a secret.
// Bedrock AgentCore's is kept without this, which then names the session to use.
func WithSessionHeader(name, value string) CallOption {
	return onConn(func(s *connSettings) {
		headers := map[string]string{}
		maps.Copy(headers, s.sessionHeaders)
		headers[http.CanonicalHeaderKey(name)] = value
		s.sessionHeaders = headers
	})
}

// WithExtensions enables protocol extensions, by URI. A send to an agent that
// requires one that isn't enabled fails with a2a.ErrExtensionSupportRequired.
func WithExtensions(uris ...string) CallOption {
	return onConn(func(s *connSettings) {
		s.extensions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.extensions, uris))))
	})
}

// WithBindings allows only these bindings, and prefers them in this order to the
// card's.
func WithBindings(bindings ...a2a.TransportProtocol) CallOption {
	return onConn(func(s *connSettings) { s.bindings = slices.Clone(bindings) })
}

// WithVersion pins the protocol version, "1.0" or "0.3", whatever the card says.
func WithVersion(version a2a.ProtocolVersion) CallOption {
	return onConn(func(s *connSettings) { s.version = version })
}

// WithCard takes a card's JSON in place of fetching it, for an agent at the
// transport level. The card is admitted like any other.
func WithCard(card []byte) CallOption {
	return onConn(func(s *connSettings) { s.card = slices.Clone(card) })
}

// WithBase64FileBytes is for a 0.3 agent on gRPC or HTTP+JSON that keeps base64
// text in a file's bytes field, as the Python and Go SDKs do.
func WithBase64FileBytes() CallOption {
	return onConn(func(s *connSettings) { s.base64Twice = true })
}

// Lazy has [Client.Agent] make no request, so that a handle can be had while its
// vendor is down. It then fails only for an agent that the policy doesn't list.
// Each call admits the card first, and fails as Client.Agent would have until that succeeds.
func Lazy() CallOption { return func(s *settings) { s.lazy = true } }

// Require refuses an agent whose assurance is below least, with
// ASSURANCE_TOO_LOW, before anything is sent and again at the verdict.
// A later Require can't lower an earlier one.
func Require(least trust.Assurance) CallOption {
	return func(s *settings) {
		if least != "" && !s.require.AtLeast(least) {
			s.require = least
		}
	}
}

// WithoutStreaming polls for a task's end even where the agent streams.
func WithoutStreaming() CallOption { return func(s *settings) { s.noStream = true } }

// Blocking sends one request that waits for the result, for an agent that keeps
// no tasks. If its connection breaks, the task's id is lost: DELIVERY_UNKNOWN.
func Blocking() CallOption { return func(s *settings) { s.noStream, s.block = true, true } }

// WithPollInterval sets the longest wait between reads of a task. The default is
// 2 seconds, and 30 with push.
func WithPollInterval(longest time.Duration) CallOption {
	return func(s *settings) { s.maxPoll = max(longest, 0) }
}

// WithPush has an agent that supports it notify r, in place of holding a stream.
func WithPush(r *streaming.Receiver) CallOption { return func(s *settings) { s.receiver = r } }

// WithPushConfig registers the caller's own webhook with each message.
func WithPushConfig(config *a2a.PushConfig) CallOption {
	return func(s *settings) { s.pushConfig = config }
}

// WithUnverifiedChunks adds content to [Task.Events] before the gate has seen it.
func WithUnverifiedChunks() CallOption { return func(s *settings) { s.chunks = true } }

// CancelWithContext also cancels the task at its agent when the context of a
// wait ends. By default only the waiting stops.
func CancelWithContext() CallOption { return func(s *settings) { s.cancelRemote = true } }

// OnCheckpoint calls save before each send and whenever the checkpoint changes.
// An error from it stops the call, and before a send, the send. Its context has
// the call's values, and 30 seconds of its own.
func OnCheckpoint(save func(context.Context, Checkpoint) error) CallOption {
	return func(s *settings) { s.save = save }
}

// WithHistoryLength asks for at most n messages of a task's history.
func WithHistoryLength(n int) CallOption { return func(s *settings) { s.historyLength = &n } }

// WithOutputModes names the media types that the caller accepts.
func WithOutputModes(mediaTypes ...string) CallOption {
	return func(s *settings) { s.outputModes = slices.Clone(mediaTypes) }
}

// WithMetadata sets the metadata of a send, which is apart from its message's,
// or of a cancel.
func WithMetadata(metadata map[string]any) CallOption {
	return func(s *settings) { s.metadata = metadata }
}
