//go:build unix

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/streaming"
)

// follow reads one stream until ctx ends, and calls caughtUp after its last event.
type follow func(ctx context.Context, caughtUp func()) error

func printIdle(ctx context.Context, s server) error {
	root := must(x509.ParseCertificate(s.TLSRoot))
	entry := s.entry(idle)
	entry.Endpoint, entry.TLSRoots = s.TLSURL+"/jsonrpc", []*x509.Certificate{root}
	c := newClient(entry)
	agent := must(c.Agent(ctx, s.URL))
	ours, err := memoryPerStream(ctx, func(ctx context.Context, caughtUp func()) error {
		handle, err := agent.Start(ctx, idle.message())
		if err != nil {
			return err
		}
		for event, err := range handle.Events(ctx) {
			if err != nil {
				return err
			}
			if progress, ok := event.(streaming.Progress); ok && progress.Message != nil {
				caughtUp()
			}
		}
		return nil
	})
	if err = errors.Join(err, c.Close()); err != nil {
		return err
	}

	pool := x509.NewCertPool()
	pool.AddCert(root)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}, ForceAttemptHTTP2: true}}
	stock := server{URL: s.TLSURL}.stockClient(ctx, jsonrpc, web)
	theirs, err := memoryPerStream(ctx, func(ctx context.Context, caughtUp func()) error {
		for event, err := range stock.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: idle.message()}) {
			if err != nil {
				return err
			}
			if _, ok := event.(*a2a.TaskStatusUpdateEvent); ok {
				caughtUp()
			}
		}
		return nil
	})
	if err == nil {
		fmt.Print("\n| idle | a2a-go | a2agate |\n|---|--:|--:|\n")
		fmt.Printf("| Heap and stack for each of %d HTTP/2 streams, after %d chunks | %s | %s |\n",
			*streams, idle.chunks, showBytes(theirs), showBytes(ours))
	}
	return err
}

// memoryPerStream returns the memory that each of many open streams keeps alive.
func memoryPerStream(ctx context.Context, f follow) (uint64, error) {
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
		running.Go(func() { stop(f(ctx, func() { caughtUp <- struct{}{} })) })
		select {
		case <-caughtUp:
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
	return (inUse() - before) / uint64(*streams), context.Cause(ctx)
}
