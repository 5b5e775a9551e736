package faults_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/faults"
)

// streamBytes is more than a one-turn job's stream holds on any binding, which
// the test checks.
const streamBytes = 3000

// cutAtHeader cuts the first request that names an offset, which is the send.
func cutAtHeader(kind faults.Kind) faults.Plan {
	var cut [streamBytes + 1]atomic.Bool
	return func(r *http.Request) faults.Fault {
		offset, err := strconv.Atoi(r.Header.Get("Cut-At"))
		if err != nil || r.Method != http.MethodPost || cut[offset].Swap(true) {
			return faults.Fault{}
		}
		return faults.Fault{Kind: kind, At: faults.InBody, Offset: offset}
	}
}

func TestAStreamCutAtAnyByteGivesTheWholeResult(t *testing.T) {
	for _, binding := range bindings {
		for _, v := range []vendor{keyed, listing} {
			for _, kind := range []faults.Kind{faults.Truncate, faults.Reset} {
				t.Run(fmt.Sprint(binding, "/", v, "/", kind), func(t *testing.T) { cutEverywhere(t, binding, v, kind) })
			}
		}
	}
}

func cutEverywhere(t *testing.T, binding a2a.TransportProtocol, v vendor, kind faults.Kind) {
	s := newStage(t, cutAtHeader(kind), false, append(v.options(), agenttest.Executor(worker(0)))...)
	o := newOurs(t, s, false).(ours)
	run := func(offset int) {
		j := job{name: fmt.Sprintf("%04d", offset), binding: binding}
		if got, why := o.with(client.WithHeader("Cut-At", strconv.Itoa(offset))).run(t.Context(), j); got != verified {
			t.Errorf("cut at byte %d: %s: %v", offset, got, why)
		}
	}

	if run(streamBytes); s.Requests(agenttest.Get, agenttest.Subscribe) > 0 && kind == faults.Truncate {
		t.Fatalf("the stream is longer than %d bytes, so its end would go uncut", streamBytes)
	}
	var group errgroup.Group
	group.SetLimit(16)
	step := size(50, 1)
	for offset := 0; offset < streamBytes; offset += step {
		group.Go(func() error { run(offset); return nil })
	}
	_ = group.Wait() // no cut returns an error

	// A cut before the task's id is made good by a repeat, or else by a listing.
	cuts := streamBytes/step + 1
	repeats, listings := s.Requests(agenttest.Stream, agenttest.Send)-cuts, s.Requests(agenttest.List)
	if (repeats > 0) != (v == keyed) || (listings > 0) != (v == listing) || s.Requests(agenttest.Get) == 0 {
		t.Errorf("expected some reads, and %d sends but for those with a key; found %v", cuts, s.RequestCounts())
	}
	if ran := s.Executions(); len(ran) != cuts || aboveOne(ran) > 0 {
		t.Errorf("expected %d messages run once each, found %d run, and %d of them twice", cuts, len(ran), aboveOne(ran))
	}
	t.Logf("%d cuts, %d repeats, %d listings", cuts, repeats, listings)
}
