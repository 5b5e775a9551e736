//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

const module = "github.com/a2agate/a2agate"

// printCommands compares whole processes, start-up and card fetch included.
func printCommands(ctx context.Context, s server, wanted *regexp.Regexp) error {
	workloads := []workload{text1k, text8m, data6m, file8m, chunks100k}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return !wanted.MatchString("command/" + w.title()) })
	if len(workloads) == 0 {
		return nil
	}
	dir := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	build := exec.CommandContext(ctx, "go", "build", "-o", dir, module+"/cmd/a2agate", module+"/bench/stock")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the commands: %w\n%s", err, out)
	}
	policy := must(agenttest.WritePolicy(dir, s.entry(text1k)))
	fmt.Print("\n| command | a2a-go program | a2agate send | CPU ratio | Elapsed ratio |\n|---|--:|--:|--:|--:|\n")
	for _, w := range workloads {
		commands := [2][]string{
			{"stock", s.URL, w.name},
			{"a2agate", "send", "-a", s.URL, "--policy", policy, "--text", w.name, "--message-id", w.name, "-o", "json"},
		}
		if w.chunks > 0 {
			commands[0], commands[1] = append(commands[0], "stream"), append(commands[1], "--stream")
		}
		var runs [2][]process
		for range *rounds {
			for i, args := range commands {
				p, err := runProcess(ctx, filepath.Join(dir, args[0]), args[1:])
				if err != nil {
					return err
				}
				runs[i] = append(runs[i], p)
			}
		}
		cpu, elapsed := func(p process) time.Duration { return p.cpu }, func(p process) time.Duration { return p.elapsed }
		theirs, ours := median(runs[0], cpu), median(runs[1], cpu)
		fmt.Printf("| %s | %s | %s | **%.1f** | %.1f |\n", w.title(), showTime(theirs), showTime(ours),
			float64(theirs)/float64(ours), float64(median(runs[0], elapsed))/float64(median(runs[1], elapsed)))
	}
	return nil
}

type process struct{ cpu, elapsed time.Duration }

func runProcess(ctx context.Context, path string, args []string) (process, error) {
	cmd := exec.CommandContext(ctx, path, args...) // its output goes to the null device
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+filepath.Dir(path))
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return process{}, fmt.Errorf("%s: %w\n%s", filepath.Base(path), err, &complaint)
	}
	return process{cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), time.Since(start)}, nil
}
