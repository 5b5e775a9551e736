package proxy

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

// call is one caller's A2A operation. It all runs on the caller's goroutine.
type call struct {
	*Proxy
	output
	request
	in    *http.Request
	face  *face
	share share
	// gathered is how much of its share outlasts each event of a stream.
	gathered int64
	// onSilence, unless nil, is called if the upstream's stream is silent for holdFor.
	onSilence func()

	// ctx outlives the caller until endWithCaller is called, since only a send's answer names the task to record.
	ctx    context.Context
	cancel context.CancelFunc
	detach func() bool // undoes endWithCaller

	// turn is the message, if the call is a send.
	turn      *ledger.Turn
	messageID string
	// writtenParts is the SHA-256 of its parts as they came, if they could be read.
	writtenParts [sha256.Size]byte
	// successor is the upstream's id for the task that the caller names, where that has another.
	successor a2a.TaskID
}

func (p *Proxy) serveCall(w http.ResponseWriter, in *http.Request, at *route) {
	c := &call{Proxy: p, in: in, share: share{budget: p.budget}, output: output{w: w, spoken: speech{at.rest, at.old}}}
	defer c.finish()
	if !p.begin() {
		c.fail(errClosed)
		return
	}
	defer p.working.Done()
	c.ctx = p.life
	if err := c.serve(at); err != nil {
		c.fail(err)
	}
}

func (c *call) serve(at *route) (err error) {
	if c.in.Method == http.MethodOptions { // as a browser asks first
		return c.preflight(at)
	}
	if c.in.ContentLength > c.config.MaxBytes {
		return c.tooLarge("the request")
	}
	if err := c.share.take(1); err != nil {
		return err
	}
	if c.body, err = readAll(http.MaxBytesReader(c.w, c.in.Body, c.config.MaxBytes), c.in.ContentLength, c.share.take); err != nil {
		return c.unreadable(err)
	}
	if err := c.parse(at); err != nil {
		return err
	}
	if c.Request == nil {
		c.face = c.upstream.choose(c.spoken, at.behind, "")
		return c.passThrough()
	}
	c.face = c.upstream.choose(c.spoken, at.behind, c.Tenant)
	if err := c.checkVersion(); err != nil {
		return err
	}
	return c.operate()
}

func (c *call) unreadable(err error) error {
	if _, past := errors.AsType[*http.MaxBytesError](err); past {
		return c.tooLarge("the request")
	} else if errors.Is(err, errBusy) {
		return err
	}
	return &refusal{a2a.NewError(a2a.ErrInvalidRequest, "the request's body broke off"), http.StatusBadRequest}
}

func (c *call) preflight(at *route) error {
	c.face, c.Request = c.upstream.choose(c.spoken, at.behind, ""), at.named
	return c.passThrough()
}

// passThrough relays a call in the upstream's own speech that has nothing to record or to seal.
func (c *call) passThrough() error {
	if c.face.rest != c.spoken.rest {
		return a2a.NewError(a2a.ErrMethodNotFound, "the agent has no such method")
	}
	_, target, err := c.target(c.Request, true)
	if err != nil {
		return err
	}
	c.endWithCaller()
	in := c.in.WithContext(c.ctx)
	in.Body, in.ContentLength = io.NopCloser(bytes.NewReader(c.body)), int64(len(c.body))
	c.status = c.relay(c.w, in, target)
	return nil
}

// verifies reports whether a caller has shown that it checks seals: by a message's key, or by asking for the extension.
func (c *call) verifies(key ledger.Key) bool {
	return key != "" || slices.ContainsFunc(c.in.Header["A2a-Extensions"], func(uris string) bool {
		return strings.Contains(uris, profile.ExtensionURI)
	})
}

// ownContext gives the call a context that can be ended. A send that is answered once and sealed needs none.
func (c *call) ownContext() {
	if c.cancel == nil {
		c.ctx, c.cancel = context.WithCancel(c.ctx)
	}
}

func (c *call) endWithCaller() {
	if c.ownContext(); c.detach == nil {
		c.detach = context.AfterFunc(c.in.Context(), c.cancel)
	}
}

// native reports whether the caller's bytes can go to the upstream, and the upstream's to the caller.
func (c *call) native() bool { return c.face.speech == c.spoken && c.successor == "" }

// translates reports whether the content must be written anew, and not only its envelope.
func (c *call) translates() bool { return c.face.dialect() != c.spoken.dialect() || c.successor != "" }

// decoder reads one side's JSON. What the caller sends or is sent is read strictly, as its verifier will.
func (c *call) decoder(side speech, strict bool) wire.Decoder {
	d := wire.Decoder{RawData: true, MaxDepth: jsonval.MaxDepth, Dialect: side.dialect(), Base64Twice: c.config.Base64FileBytes}
	if strict {
		d.Strict, d.MaxDepth = true, maxDepth
	}
	return d
}

func (c *call) encoder(side speech) wire.Encoder {
	return wire.Encoder{Dialect: side.dialect(), Base64Twice: c.config.Base64FileBytes}
}

func (c *call) finish() {
	if c.share.keep(0); c.detach != nil {
		c.detach() // or each call's end would start a goroutine
	}
	if c.cancel != nil {
		c.cancel()
	}
	operation := "other"
	if c.Request != nil {
		operation = c.Op.String()
	}
	if c.metrics.request(operation, c.spoken, c.status); c.broken {
		panic(http.ErrAbortHandler) // net/http's way to end a response without finishing it
	}
}
