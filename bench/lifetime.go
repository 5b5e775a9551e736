//go:build unix

package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http/httptrace"
	"net/netip"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust"
)

// printFirstReplies measures a large reply that finds no buffer to reuse.
func printFirstReplies(ctx context.Context, s server) {
	rows := newRows("first", "a2agate allocates", "÷ the content")
	for _, w := range []workload{text8m, file8m} {
		if !rows.wants(w.title()) {
			continue
		}
		gate, closer := s.gate(ctx, jsonrpc, w)
		runtime.GC() // with repeat's, this empties the pools
		first := repeat(gate, 1, w.size())
		check(closer.Close())
		rows.print(w.title(), showBytes(first.bytes), fmt.Sprintf("%.2f", float64(first.bytes)/float64(w.size())))
	}
}

// printConversations shows how a task's cost grows with its turns, when each checkpoint is saved.
func printConversations(ctx context.Context, s server) {
	rows := newRows("turns", "a2agate", "For each turn", "a2agate allocates")
	for _, w := range []workload{plain1k, plain4k, turns1k, turns4k} {
		if !rows.wants(w.title()) {
			continue
		}
		c := newClient(s.entry(w))
		keep := client.OnCheckpoint(func(context.Context, client.Checkpoint) error { return nil })
		agent := must(c.Agent(ctx, s.URL, keep, client.WithoutStreaming()))
		whole := repeat(func() int { return converse(ctx, agent, w) }, 1, w.turns)
		check(c.Close())
		rows.print(w.title(), showTime(whole.cpu), showTime(whole.cpu/time.Duration(w.turns)), showBytes(whole.bytes))
	}
}

// converse answers each of a task's questions, and returns how many messages it has sent.
func converse(ctx context.Context, agent *client.Agent, w workload) (sent int) {
	next := func() *a2a.Message {
		m := w.message()
		sent++
		m.ID += " " + strconv.Itoa(sent)
		return m
	}
	_, err := agent.Run(ctx, next())
	for {
		asked, ok := errors.AsType[*client.InputRequired](err)
		if !ok {
			return must(sent, err)
		}
		check(asked.Task.Reply(ctx, next()))
		_, err = asked.Task.Wait(ctx)
	}
}

// printPolicies measures a program that makes a policy and a scope for each request, as one with many customers does.
func printPolicies(ctx context.Context, s server) {
	rows := newRows("policies", "a2agate", "TLS handshakes", "In requests")
	const title = "A policy for each request, with tlsRoots"
	if !rows.wants(title) {
		return
	}
	entry, message := s.tlsEntry(text1k), text1k.message()
	c := must(client.New(must(trust.NewPolicy()), client.WithAddressGuard(client.AddressGuard{
		Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})))
	defer c.Close()
	var handshakes atomic.Int64
	var requests int
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{TLSHandshakeStart: func() { handshakes.Add(1) }})
	each := measure(text1k.size(), func() int {
		requests++
		agent := must(c.NewScope("customer", must(trust.NewPolicy(entry))).Agent(ctx, s.URL, client.WithoutStreaming()))
		return len(must(agent.Run(ctx, message)).Text())
	})
	rows.print(title, showTime(each[0].cpu), strconv.FormatInt(handshakes.Load(), 10), strconv.Itoa(requests))
}

// tlsEntry has calls go over HTTP/2.
func (s server) tlsEntry(w workload) trust.Entry {
	entry := s.entry(w)
	entry.Endpoint, entry.TLSRoots = s.TLSURL+"/jsonrpc", []*x509.Certificate{must(x509.ParseCertificate(s.TLSRoot))}
	return entry
}
