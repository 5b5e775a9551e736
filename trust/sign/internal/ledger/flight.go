package ledger

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/trust/sign/turns"
)

// A flight is a first message, from before it is forwarded until its fate is recorded. An agent that counts its
// tasks may have started again, and given a flight the ids of an unfinished task. With no history to show that,
// the task is sealed only once the flights that were under way when it was read have landed.
//
// No send has a write of its own for this. Each replica numbers its flights in memory, and reports how far they
// have got. It is listed before one begins, so if it dies its lease runs out, and that is recorded as a loss.

const reportsID = "flights"

// wantedID is there for a while after a reader has had to wait for a replica that reports seldom.
const wantedID = "flights/wanted"

// reports has the replicas that may have flights, by name.
type reports map[string]report

type report struct {
	// Number rises with each report. A replica makes one at a time.
	Number uint64 `json:"number"`
	// Begun is the last flight to begin. All have landed up to Landed.
	Begun  uint64 `json:"begun"`
	Landed uint64 `json:"landed"`
	Lease  int64  `json:"lease"` // Unix microseconds
	// Seldom says that it has seen no counted id, and must be asked to report sooner.
	Seldom bool `json:"seldom,omitempty"`
}

// The times between a replica's reports, by the task ids that it has seen. Only counted ones make a reader wait.
const whileUnknown, whileCounted, whileRandom = time.Second, 50 * time.Millisecond, time.Minute

// listenEvery is how often one that reports seldom looks whether it is wanted. That costs a read, and no write.
const listenEvery = briefWait / 2

// flights are this replica's.
type flights struct {
	mu        sync.Mutex
	name      string
	reporting chan struct{} // holds a value while a report is made
	number    uint64        // of the last report; reporting guards it
	period    time.Duration
	timer     *time.Timer // for the next report, or the next look
	due       time.Time   // the next report
	closed    bool

	begun, reported uint64 // the last flight to begin: by now, and by the last report
	aloft           map[uint64]struct{}
	// unrecorded are those whose fate the store didn't take. They land with the next report, as a loss.
	unrecorded []uint64
	// listedUntil is until when a flight may begin without a report.
	listedUntil time.Time
}

// takeOff begins a flight, which must land even after an error.
func (l *Ledger) takeOff(ctx context.Context) (flight uint64, _ error) {
	f := &l.flights
	f.mu.Lock()
	if f.aloft == nil {
		f.name, f.period, f.aloft, f.reporting = turns.NewName(), whileUnknown, map[uint64]struct{}{}, make(chan struct{}, 1)
	}
	f.begun++
	flight, listed := f.begun, l.Now().Before(f.listedUntil)
	f.aloft[flight] = struct{}{}
	if f.mu.Unlock(); listed {
		return flight, nil
	}
	return flight, l.report(ctx, true)
}

// land ends a flight. Task is the one that it was answered with, if any.
func (f *flights) land(flight uint64, task a2a.TaskID, recorded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if recorded {
		delete(f.aloft, flight)
	} else {
		f.unrecorded = append(f.unrecorded, flight)
	}
	switch {
	case task == "" || f.period == whileCounted:
	case LooksRandom(string(task)):
		f.period = whileRandom
	default:
		if f.period = whileCounted; f.timer != nil {
			f.timer.Reset(f.period)
		}
	}
}

func (f *flights) landed() uint64 {
	landed := f.begun
	for flight := range f.aloft {
		landed = min(landed, flight-1)
	}
	return landed
}

// report lists this replica, or takes it off the list if it has been idle. With onlyToList, it does nothing if it is listed.
func (l *Ledger) report(ctx context.Context, onlyToList bool) error {
	f := &l.flights
	select {
	case f.reporting <- struct{}{}:
		defer func() { <-f.reporting }()
	case <-time.After(storeTimeout):
		return fmt.Errorf("waiting to report the messages in flight: %w", context.DeadlineExceeded)
	}
	f.mu.Lock()
	now, lost, period := l.Now(), len(f.unrecorded), f.period
	if onlyToList && now.Before(f.listedUntil) {
		f.mu.Unlock()
		return nil
	}
	f.number++
	own := report{Number: f.number, Begun: f.begun, Landed: f.landed(), Lease: now.Add(period + lease).UnixMicro()}
	own.Seldom = period != whileCounted
	idle := len(f.aloft) == lost && (f.reported == f.begun || f.closed)
	if f.reported = f.begun; idle {
		f.listedUntil = time.Time{}
	}
	f.mu.Unlock()

	err := l.updateRegardless(ctx, func(t *transaction) {
		all := t.liveReports(f.name, lost > 0, l.Retention)
		if all[f.name] = own; idle {
			delete(all, f.name)
		}
		t.writeReports(all, l.Retention)
	})

	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		for _, flight := range f.unrecorded[:lost] {
			delete(f.aloft, flight)
		}
		if f.unrecorded = f.unrecorded[lost:]; idle {
			return nil
		}
		f.listedUntil = time.UnixMicro(own.Lease).Add(-lease / 2)
	}
	period = min(period, f.period)
	if f.due, period = time.Now().Add(period), min(period, listenEvery); f.timer == nil {
		f.timer = time.AfterFunc(period, l.reportAgain)
	} else if !f.closed {
		f.timer.Reset(period)
	}
	return err
}

func (l *Ledger) reportAgain() {
	f := &l.flights
	f.mu.Lock()
	listens := !f.closed && f.period != whileCounted
	f.mu.Unlock()
	wanted := false
	if listens {
		_ = l.updateRegardless(context.Background(), func(t *transaction) { wanted = t.old(wantedID) != nil }) // it looks again
	}
	f.mu.Lock()
	if wanted {
		f.period = whileCounted
	}
	closed, early := f.closed, f.period != whileCounted && time.Now().Before(f.due)
	if early && !closed {
		f.timer.Reset(listenEvery)
	}
	if f.mu.Unlock(); !early && !closed {
		_ = l.report(context.Background(), false) // it is tried again, and until then readers doubt
	}
}

// Close takes this replica off the store's list, once its sends have ended. If that fails, it is taken to have died.
func (l *Ledger) Close() {
	f := &l.flights
	f.mu.Lock()
	listed := f.timer != nil && !f.closed
	if f.closed = true; listed {
		f.timer.Stop()
	}
	if f.mu.Unlock(); listed {
		_ = l.report(context.Background(), false)
	}
}

// liveReports leaves out those of other replicas whose leases have run out, and records their flights as lost.
// With lost, so is one of this replica's.
func (t *transaction) liveReports(own string, lost bool, retention time.Duration) reports {
	all, lostAt := reports{}, int64(0)
	if lost {
		lostAt = t.now.UnixMicro()
	}
	for name, r := range *read[reports](t, reportsID) {
		if name == own || r.Lease > t.now.UnixMicro() {
			all[name] = r
		} else {
			lostAt = max(lostAt, r.Lease)
		}
	}
	if lostAt != 0 {
		t.recordLoss(lostAt, retention)
	}
	return all
}

func (t *transaction) writeReports(all reports, retention time.Duration) {
	if len(all) == 0 {
		t.write(reportsID, nil, t.now)
	} else {
		t.write(reportsID, all, t.now.Add(retention+whileRandom+lease))
	}
}

// awaitFlights reports whether all that are under way now, on any replica, land before the deadline.
func (l *Ledger) awaitFlights(ctx context.Context, deadline time.Time) (bool, error) {
	f := &l.flights
	f.mu.Lock()
	name, begun := f.name, f.begun
	f.mu.Unlock()
	var awaited map[string]*awaitedReplica
	for pause := firstPoll; ; pause = min(2*pause, whileCounted) {
		var all reports
		if err := l.update(ctx, func(t *transaction) {
			if all = t.liveReports(name, false, l.Retention); len(t.changes) > 0 { // a loss
				t.writeReports(all, l.Retention)
			}
			for other, r := range all {
				if r.Seldom && other != name {
					t.write(wantedID, true, t.now.Add(2*settleWait))
					break
				}
			}
		}); err != nil {
			return false, err
		}
		if delete(all, name); awaited == nil {
			awaited = map[string]*awaitedReplica{}
			for other, r := range all {
				awaited[other] = &awaitedReplica{number: r.Number}
			}
		}
		maps.DeleteFunc(awaited, func(other string, w *awaitedReplica) bool {
			r, listed := all[other]
			return !listed || w.hasLanded(r)
		})
		f.mu.Lock()
		landed := f.landed() >= begun && len(awaited) == 0
		if f.mu.Unlock(); landed || time.Now().After(deadline) {
			return landed, nil
		}
		if err := sleep(ctx, pause); err != nil {
			return false, err
		}
	}
}

// awaitedReplica follows another's reports. The first new one may have been drawn up before the
// wait began, so it takes the second to learn of every flight that was under way. No clock is trusted.
type awaitedReplica struct {
	number, begun uint64
	news          int
}

func (w *awaitedReplica) hasLanded(r report) bool {
	if w.news < 2 && r.Number > w.number {
		w.number, w.begun, w.news = r.Number, r.Begun, w.news+1
	}
	return w.news == 2 && r.Landed >= w.begun
}
