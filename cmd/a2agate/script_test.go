package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"a2agate": main}) }

// scriptParams runs the scripts in dir, with the commands that all of them share.
func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		Setup: func(env *testscript.Env) error {
			// Under -race, a process otherwise sleeps for a second as it exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, "state"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   exitsCommand,
			"json":    jsonCommand,
			"capture": captureCommand,
		},
	}
}

// exits STATUS PROGRAM ARGS... is exec, for one exact exit status.
func exitsCommand(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM ARGS...")
	}
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// json PATH [REGEXP] wants standard output to be JSON lines, the last of which
// has a value at PATH (names and indexes, parted by "/") that REGEXP matches whole.
func jsonCommand(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) < 1 || len(args) > 2 {
		ts.Fatalf("usage: json PATH [REGEXP]")
	}
	value, ok := valueAt(ts, args[0])
	if ok && len(args) == 2 {
		ok = regexp.MustCompile(`(?s)^(?:` + args[1] + `)$`).MatchString(value)
	}
	if ok == neg {
		ts.Fatalf("%s is %q", args[0], value)
	}
}

// capture NAME PATH sets a variable to the value that json would find.
func captureCommand(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 2 {
		ts.Fatalf("usage: capture NAME PATH")
	}
	value, ok := valueAt(ts, args[1])
	if !ok {
		ts.Fatalf("nothing at %s", args[1])
	}
	ts.Setenv(args[0], value)
}

func valueAt(ts *testscript.TestScript, path string) (string, bool) {
	var v any
	for line := range strings.Lines(ts.ReadFile("stdout")) {
		v = nil
		ts.Check(json.Unmarshal([]byte(line), &v))
	}
	if v == nil {
		ts.Fatalf("no JSON on standard output")
	}
	for name := range strings.SplitSeq(path, "/") {
		found := false
		switch parent := v.(type) {
		case map[string]any:
			v, found = parent[name]
		case []any:
			if i, err := strconv.Atoi(name); err == nil && i < len(parent) {
				v, found = parent[i], true
			}
		}
		if !found {
			return "", false
		}
	}
	return fmt.Sprint(v), true
}
