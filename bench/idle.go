//go:build unix

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"iter"
	"net/http"
	"runtime"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/streaming"
)

func printIdle(ctx context.Context, s server) {
	rows := newRows("idle", "a2a-go", "a2agate")
	title := fmt.Sprintf("Heap and stack for each of %d HTTP/2 streams, after %d chunks", *streams, idle.chunks)
	if !rows.wants(title) {
		return
	}
	entry := s.tlsEntry(idle)
	c := newClient(entry)
	agent := must(c.Agent(ctx, s.URL))
	ours := memoryPerStream(ctx, func(ctx context.Context) iter.Seq2[streaming.Event, error] {
		return must(agent.Start(ctx, idle.message())).Events(ctx)
	})
	check(c.Close())

	pool := x509.NewCertPool()
	pool.AddCert(entry.TLSRoots[0])
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}, ForceAttemptHTTP2: true}}
	stock := server{URL: s.TLSURL}.stockClient(ctx, jsonrpc, web)
	theirs := memoryPerStream(ctx, func(ctx context.Context) iter.Seq2[a2a.Event, error] {
		return stock.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: idle.message()})
	})
	rows.print(title, showBytes(theirs), showBytes(ours))
}

// isLast reports whether an event, of either client, is the one that an idle stream pauses after.
func isLast(event any) bool {
	progress, _ := event.(streaming.Progress)
	_, isStatus := event.(*a2a.TaskStatusUpdateEvent)
	return isStatus || progress.Message != nil
}

// memoryPerStream returns the memory that each of many open streams keeps alive.
func memoryPerStream[E any](ctx context.Context, open func(context.Context) iter.Seq2[E, error]) uint64 {
	inUse := func() uint64 {
		runtime.GC()
		runtime.GC() // the second empties the pools
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return memory.HeapAlloc + memory.StackInuse
	}
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	before, caughtUp := inUse(), make(chan struct{})
	for range *streams {
		running.Go(func() {
			for event, err := range open(ctx) {
				if err != nil {
					stop(err)
				} else if isLast(event) {
					caughtUp <- struct{}{}
				}
			}
			stop(nil)
		})
		select {
		case <-caughtUp:
		case <-ctx.Done():
			panic(context.Cause(ctx))
		}
	}
	each := (inUse() - before) / uint64(*streams)
	return must(each, context.Cause(ctx))
}
