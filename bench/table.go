//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

type table struct {
	name      string
	protocol  protocol
	workloads []workload
}

var tables = []table{
	{"jsonrpc", jsonrpc, headline},
	{"rest", rest, headline},
	{"grpc", rpc, []workload{text64k, data64k, file8m, chunks10k, waived(text1k)}},
	{"0.3", jsonrpc03, []workload{waived(text64k), waived(data64k), waived(file8m), waived(chunks10k), waived(text1k)}},
	{"shapes", jsonrpc, shapes},
	{"sizes", jsonrpc, sizes},
}

func (t table) print(ctx context.Context, s server, wanted *regexp.Regexp) error {
	header := "\n| " + t.name + " | Bare HTTP | a2a-go | a2a-go, one check | a2agate | a2a-go ÷ a2agate " +
		"| a2a-go allocates | a2agate allocates |\n|---|--:|--:|--:|--:|--:|--:|--:|\n"
	var note string
	for _, w := range t.workloads {
		if !wanted.MatchString(t.name + "/" + w.title()) {
			continue
		}
		costs, err := t.row(ctx, s, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.title(), err)
		}
		ours, floor, stock, checked, check, both := costs[0], costs[1], costs[2], costs[3], costs[4], costs[5]
		fmt.Printf("%s| %s | %s | %s | %s | %s | **%.1f** | %s | %s |\n",
			header, w.title(), showTime(floor.cpu), showTime(stock.cpu), showTime(checked.cpu),
			showTime(ours.cpu), float64(stock.cpu)/float64(ours.cpu), showBytes(stock.bytes), showBytes(ours.bytes))
		if header = ""; check.cpu > 0 {
			note = fmt.Sprintf("\nOne bare signature check takes %s. A verified 1 KiB call costs %.2f times the floor plus that, "+
				"and %.2f times a loop that does both (%s).\n",
				showTime(check.cpu), float64(ours.cpu)/float64(floor.cpu+check.cpu), float64(ours.cpu)/float64(both.cpu), showTime(both.cpu))
		}
	}
	fmt.Print(note)
	return nil
}

func (t table) row(ctx context.Context, s server, w workload) ([]cost, error) {
	ours, closer := s.gate(ctx, t.protocol, w)
	defer closer.Close()
	if *cpuFile != "" {
		return measure(ctx, w.parts(), ours, nil, nil, nil, nil, nil)
	}
	web := &http.Client{Transport: new(http.Transport)}
	defer web.CloseIdleConnections()
	floor, theirs := s.floor(t.protocol, w, web), s.stockClient(ctx, t.protocol, web)
	defer theirs.Destroy() //nolint:errcheck // the measuring is over
	var checked, bare, both call
	if check := s.signatureCheck(); !w.unsigned {
		checked = stock(theirs, w, check)
		if w.name == text1k.name && floor != nil {
			reply := must(theirs.SendMessage(ctx, &a2a.SendMessageRequest{Message: w.message()}))
			bare = func(context.Context) (int, error) { return 1, check(reply.Meta()) }
			both = func(ctx context.Context) (int, error) {
				parts, err := floor(ctx)
				return parts, errors.Join(err, check(reply.Meta()))
			}
		}
	}
	return measure(ctx, w.parts(), ours, floor, stock(theirs, w, nil), checked, bare, both)
}
