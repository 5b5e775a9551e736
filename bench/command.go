//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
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
func printCommands(ctx context.Context, s server, wanted *regexp.Regexp) {
	workloads := []workload{text1k, text8m, data6m, file8m, chunks100k}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return !wanted.MatchString("command/" + w.title()) })
	if len(workloads) == 0 {
		return
	}
	dir := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	runProcess(exec.CommandContext(ctx, "go", "build", "-o", dir, module+"/cmd/a2agate", module+"/bench/stock"))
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
		var runs [2][]cost
		for range *rounds {
			for i, args := range commands {
				cmd := exec.CommandContext(ctx, filepath.Join(dir, args[0]), args[1:]...)
				cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+dir)
				runs[i] = append(runs[i], runProcess(cmd))
			}
		}
		theirs, ours := median(runs[0]), median(runs[1])
		fmt.Printf("| %s | %s | %s | **%.1f** | %.1f |\n", w.title(), showTime(theirs.cpu), showTime(ours.cpu),
			float64(theirs.cpu)/float64(ours.cpu), float64(theirs.elapsed)/float64(ours.elapsed))
	}
}

// runProcess sends the process's output to the null device.
func runProcess(cmd *exec.Cmd) cost {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	start := time.Now()
	if err := cmd.Run(); err != nil {
		log.Panicf("%v: %v\n%s", cmd, err, &complaint)
	}
	return cost{cpu: cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), elapsed: time.Since(start)}
}
