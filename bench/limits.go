//go:build unix

package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"runtime"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// limit is the least that a verified call could cost, where one signature check or
// one hash pass outweighs all that a2a-go does.
type limit struct {
	protocol    protocol
	workload    workload
	description string
	elapsed     bool // is compared, and not CPU
	call        func(context.Context, server, limit, *http.Client) call
}

var limits = []limit{
	{jsonrpc, text1k, "one bare call and one check", false, bareCallAndCheck},
	{rpc, text64k, "a2a-go on gRPC, one hash and one check", false, stockHashAndCheck},
	{rpc, file8m, "a2a-go on gRPC, one hash and one check", false, stockHashAndCheck},
	{jsonrpc, list100, "its checks on all cores, elapsed", true, spreadChecks},
}

func printLimits(ctx context.Context, s server) {
	rows := newRows("limits", "The limit is", "It takes", "a2agate", "a2agate ÷ the limit")
	for _, l := range limits {
		if !rows.wants(l.workload.title()) {
			continue
		}
		web := &http.Client{Transport: new(http.Transport)}
		gate, closer := s.gate(ctx, l.protocol, l.workload)
		costs := measure(l.workload.size(), gate, l.call(ctx, s, l, web))
		check(closer.Close())
		web.CloseIdleConnections()
		ours, least := costs[0].cpu, costs[1].cpu
		if l.elapsed {
			ours, least = costs[0].elapsed, costs[1].elapsed
		}
		rows.print(l.workload.title(), l.description, showTime(least), showTime(ours), fmt.Sprintf("**%.2f**", float64(ours)/float64(least)))
	}
}

func bareCallAndCheck(ctx context.Context, s server, l limit, web *http.Client) call {
	reply := must(s.stockClient(ctx, l.protocol, web).SendMessage(ctx, &a2a.SendMessageRequest{Message: l.workload.message()}))
	floor, checkSeal := s.floor(ctx, l.protocol, l.workload, web), s.signatureCheck()
	return func() int {
		checkSeal(reply)
		return floor()
	}
}

func stockHashAndCheck(ctx context.Context, s server, l limit, web *http.Client) call {
	checkSeal := s.signatureCheck()
	var text []byte // since a string can't be hashed where it lies
	return stock(ctx, s.stockClient(ctx, l.protocol, web), l.workload, func(sealed a2a.Event) {
		checkSeal(sealed)
		sum := sha256.New()
		for _, p := range sealed.(*a2a.Task).Artifacts[0].Parts {
			text = append(text[:0], p.Text()...)
			sum.Write(text)
			sum.Write(p.Raw())
		}
		sum.Sum(nil)
	})
}

func spreadChecks(ctx context.Context, s server, l limit, web *http.Client) call {
	tasks := must(s.stockClient(ctx, l.protocol, web).ListTasks(ctx, &a2a.ListTasksRequest{ContextID: l.workload.name})).Tasks
	checkSeal, cores, size := s.signatureCheck(), runtime.GOMAXPROCS(0), l.workload.size()
	return func() int {
		var checking sync.WaitGroup
		for core := range cores {
			checking.Go(func() {
				for i := core; i < len(tasks); i += cores {
					checkSeal(tasks[i])
				}
			})
		}
		checking.Wait()
		return size
	}
}
