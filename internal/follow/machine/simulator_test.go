package machine_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/a2agate/a2agate/internal/follow/machine"
)

var (
	bound  = flag.Int("faults", 2, "the most faults in one run of the simulator")
	update = flag.Bool("update", false, "write each scenario file's trace anew")
)

// scenario is an agent, and the faults that one run with it meets.
type scenario struct {
	signs, keyed, fails bool
	way                 string // streaming, polling or blocking
	turns               int
	faults              []placed

	// What a run leaves: the faults that could follow its last, and its trace if wanted.
	points, met int
	next        []placed
	trace       *strings.Builder
}

// placed is a fault at its nth chance, counted from the fault before.
type placed struct {
	point int
	fault fault
}

// choose returns the fault that happens here, if any.
func (s *scenario) choose(possible ...fault) fault {
	if s.met == len(s.faults) {
		for _, f := range possible {
			if s.met < *bound {
				earlier := 0
				for _, p := range s.next {
					if p.fault == f {
						earlier = p.point
					}
				}
				s.next = append(s.next, placed{earlier + 1, f})
			}
		}
		return ""
	}
	due := s.faults[s.met]
	if !slices.Contains(possible, due.fault) {
		return ""
	}
	if s.points++; s.points < due.point {
		return ""
	}
	if s.met, s.points = s.met+1, 0; s.trace != nil {
		fmt.Fprintf(s.trace, "  ! %s\n", due.fault)
	}
	return due.fault
}

func (s *scenario) record(callers bool, action machine.Action) {
	if s.trace == nil {
		return
	}
	line := strings.TrimPrefix(fmt.Sprintf("%T", action), "machine.")
	switch a := action.(type) {
	case machine.Sync, machine.Emit:
		return
	case machine.Request:
		if line = a.Op.String(); a.Message != nil {
			line += " " + a.Message.ID
		}
	case machine.Return:
		if line += " " + a.State.String(); a.Err != nil {
			line += ", with an error"
		}
	}
	if !callers {
		line = "    aside: " + line
	}
	fmt.Fprintln(s.trace, line)
}

const header = "signs %t, keyed %t, fails %t, turns %d, way %s\n"

// file plays the scenario, and returns it as a file: the agent, the faults, and what happened.
func (s scenario) file() string {
	s.points, s.met, s.trace = 0, 0, new(strings.Builder)
	fmt.Fprintf(s.trace, header, s.signs, s.keyed, s.fails, s.turns, s.way)
	for _, f := range s.faults {
		fmt.Fprintf(s.trace, "at %d: %s\n", f.point, f.fault)
	}
	s.trace.WriteString("----\n")
	outcome, broken := play(&s)
	switch {
	case broken != "":
		outcome = "BROKEN: " + string(broken)
	case s.met < len(s.faults):
		outcome = "BROKEN: a fault's point never came"
	}
	return s.trace.String() + "=> " + outcome + "\n"
}

// explore plays a scenario, and every one that adds faults after its last, up to the bound.
func explore(t *testing.T, s scenario, outcomes map[string]int) {
	outcome, broken := play(&s)
	if broken != "" {
		t.Fatalf("%s. Save this in testdata, under a name that says what it shows:\n\n%s", broken, s.file())
	}
	outcomes[outcome]++
	for _, f := range s.next {
		faults := append(slices.Clip(s.faults), f)
		explore(t, scenario{signs: s.signs, keyed: s.keyed, fails: s.fails, way: s.way, turns: s.turns, faults: faults}, outcomes)
	}
}

func TestNoOrderOfFaultsBreaksAnInvariant(t *testing.T) {
	if testing.Short() {
		t.Skip("-short plays only the scenarios in testdata")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(2000)) // the runs keep nothing
	var runs atomic.Int64
	t.Run("agents", func(t *testing.T) {
		for _, s := range agents() {
			t.Run(strings.TrimSpace(fmt.Sprintf(header, s.signs, s.keyed, s.fails, s.turns, s.way)), func(t *testing.T) {
				t.Parallel()
				outcomes := map[string]int{}
				explore(t, s, outcomes)
				for n := range maps.Values(outcomes) {
					runs.Add(int64(n))
				}
				if end := "the task is completed"; !s.fails && outcomes[end] == 0 || outcomes["the task is canceled"] == 0 && s.way != "blocking" {
					t.Errorf("the runs ended only in %v", outcomes)
				}
			})
		}
	})
	t.Logf("%d runs with up to %d faults", runs.Load(), *bound)
}

func agents() (all []scenario) {
	for _, way := range []string{"streaming", "polling", "blocking"} {
		all = append(all, scenario{signs: true, fails: true, way: way, turns: 2})
		for turns := 1; turns <= 3; turns++ {
			all = append(all, scenario{signs: true, way: way, turns: turns}, scenario{way: way, turns: turns})
			all = append(all, scenario{signs: true, keyed: true, way: way, turns: turns})
		}
		all = append(all, scenario{keyed: true, way: way, turns: 2})
	}
	return all
}

func TestEachScenarioPlaysAsItsFileSays(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scenario files")
	}
	for _, path := range paths {
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var s scenario
		given, _, _ := strings.Cut(string(want), "----")
		for line := range strings.Lines(given) {
			var f placed
			if _, err := fmt.Sscanf(line, "at %d:", &f.point); err == nil {
				_, name, _ := strings.Cut(strings.TrimSpace(line), ": ")
				s.faults = append(s.faults, placed{f.point, fault(name)})
			} else if _, err := fmt.Sscanf(line, header, &s.signs, &s.keyed, &s.fails, &s.turns, &s.way); err != nil {
				t.Fatalf("%s: %q: %v", path, line, err)
			}
		}
		got := s.file()
		if *update {
			want, err = []byte(got), os.WriteFile(path, []byte(got), 0o600)
		}
		if diff := cmp.Diff(string(want), got); diff != "" || err != nil || strings.Contains(got, "BROKEN") {
			t.Errorf("%s: %v\n%s", path, err, diff)
		}
	}
}
