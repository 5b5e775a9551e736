package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/examples/orchestrator/vendors"
	"github.com/a2agate/a2agate/trust"
)

// varying matches what differs from run to run: ports, timings and a seal's hash.
var varying = regexp.MustCompile(`127\.0\.0\.1:\d+|[\d.]+ ms|"[\w-]{43}"`)

func TestTheDemoPrintsItsReportAndLeavesNoFile(t *testing.T) {
	want, err := os.ReadFile("testdata/demo.txt")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	var out strings.Builder
	if err := run(t.Context(), nil, &out); err != nil {
		t.Fatal(err)
	}
	if got := varying.ReplaceAllString(out.String(), "…"); got != string(want) {
		t.Errorf("the demo printed:\n%s\nwant:\n%s", got, want)
	}
	if parties := regexp.MustCompile(`provider +(\S+) .*\n +peer +(\S+)`).FindStringSubmatch(out.String()); parties == nil ||
		parties[1] == parties[2] {
		t.Errorf("the provider and the peer are not told apart: %q", parties)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("files were left: %v, %v", left, err)
	}
}

func TestKeptReceiptsVerifyOnceTheVendorsAreGone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	if err := run(t.Context(), []string{"-receipts", dir}, new(strings.Builder)); err != nil {
		t.Fatal(err)
	}
	policy, err := trust.LoadPolicy(filepath.Join(dir, "policy", "trust.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	var files []trust.ReceiptFile
	for _, path := range paths {
		receipt, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, trust.ReceiptFile{Name: filepath.Base(path), Bytes: receipt})
	}
	lineage, err := trust.VerifyLineage(policy, files, trust.VerifyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if last := lineage.Nodes[len(lineage.Nodes)-1]; last.Name != "synthesis.json" || len(last.Sources) != 3 {
		t.Errorf("the lineage ends at %s, with %d sources", last.Name, len(last.Sources))
	}
	if err := run(t.Context(), []string{"-receipts", dir}, new(strings.Builder)); err == nil ||
		!strings.Contains(err.Error(), "empty folder") {
		t.Errorf("a second run into the same folder: %v", err)
	}
}

func TestFlagsPointItAtOtherAgents(t *testing.T) {
	for name, c := range map[string]struct {
		research []agenttest.Option
		refusal  error
	}{
		"honest":    {},
		"tampering": {[]agenttest.Option{agenttest.Misbehave(agenttest.TamperedArtifact)}, trust.DigestMismatch},
		"unsigned":  {[]agenttest.Option{agenttest.Unsigned()}, trust.AssuranceTooLow},
	} {
		t.Run(name, func(t *testing.T) {
			research, synthesis := vendors.StartResearch(c.research...), vendors.StartSynthesis()
			defer research.Close()
			defer synthesis.Close()
			policy, err := agenttest.WritePolicy(t.TempDir(), research.Entry(), synthesis.Entry())
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			err = run(t.Context(), []string{"-policy", policy, "-research", research.URL, "-synthesis", synthesis.URL, "-brief",
				"What of weight?", "And sodium-ion?"}, &out)
			if !errors.Is(err, c.refusal) {
				t.Fatalf("got %v, want %v", err, c.refusal)
			}
			if c.refusal != nil && (len(synthesis.Executions()) > 0 || out.Len() > 0) {
				t.Errorf("refused research went further: %v, %q", synthesis.Executions(), out.String())
			}
			if want := "1 of 2 findings bear on the brief.\n    - Sodium-ion cells store less energy"; c.refusal == nil &&
				!strings.Contains(out.String(), want) {
				t.Errorf("want %q in:\n%s", want, out.String())
			}
		})
	}
}

func TestAnAgentWithoutAPolicyIsNotTakenForTheDemo(t *testing.T) {
	if err := run(t.Context(), []string{"-research", "https://research.example"}, new(strings.Builder)); err == nil ||
		!strings.Contains(err.Error(), "-policy") {
		t.Errorf("got %v", err)
	}
}

func TestAnAgentsTextCannotSteerTheTerminal(t *testing.T) {
	if got := plain("é\x1b[2J\r\u202e."); got != "é [2J  ." {
		t.Errorf("got %q", got)
	}
}

func TestWithoutKeysTheDoubledApprovalRunsTwice(t *testing.T) {
	err := doubledApproval(t.Context(), new(strings.Builder), agenttest.ResultsOnly())
	if err == nil || !strings.Contains(err.Error(), "found 2 runs") {
		t.Errorf("got %v", err)
	}
}
