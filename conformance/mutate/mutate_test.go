package main

import (
	"fmt"
	"go/format"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func TestEveryMutantStillHasItsTarget(t *testing.T) {
	files, err := rewrite(os.DirFS("../.."), allMutants())
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if _, err := format.Source([]byte(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestEveryStepHasAMutantAndEveryMutantItsOwnName(t *testing.T) {
	mutants, seen := allMutants(), map[string]bool{}
	for _, m := range mutants {
		if seen[m.name()] {
			t.Errorf("%q names two mutants", m.name())
		}
		seen[m.name()] = true
	}
	for table, steps := range map[string]int{"admission": 11, "gate": 14} {
		for i := range steps {
			if step := fmt.Sprint(table, " ", i+1); !slices.ContainsFunc(mutants, func(m mutant) bool { return m.step == step }) {
				t.Errorf("%s has no mutant", step)
			}
		}
	}
}

func TestATargetThatIsGoneOrAmbiguousIsAnError(t *testing.T) {
	module := fstest.MapFS{"p/p.go": {Data: []byte("package p\nfunc f(a, b bool) bool { return a && b || a }")}}
	for want, e := range map[string]edit{
		"found none":       skip("p:g", pass),
		"found it 0 times": never("p:f", "a || b"),
		"found it 2 times": never("p:f", "a"),
	} {
		if _, err := rewrite(module, []mutant{{edit: e}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOnlyATestsOwnComplaintCatchesAMutant(t *testing.T) {
	const failed = "--- FAIL: TestA (0.10s)\n    --- FAIL: TestA/case (0.01s)\n"
	for output, want := range map[string]string{
		failed + "        a_test.go:9: want X, got <nil>\n":                     "TestA/case",
		failed + "        a_test.go:9: want X, got context deadline exceeded\n": "",
		failed + "panic: runtime error: index out of range\n":                   "",
		"panic: test timed out after 55s\n":                                     "",
	} {
		if got, err := readComplaint(output); got.test != want || (err == nil) != (want != "") {
			t.Errorf("from %q: want %q, got %q and %v", output, want, got.test, err)
		}
	}
}
