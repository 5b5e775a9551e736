package frameworks_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// program is an agent's server. It is given the URL for its card as a last argument,
// and its listener as file 3.
type program struct {
	argv []string
	// installed is a path that exists once the framework has been installed.
	installed string
}

func onNode(script, module string) program {
	return program{[]string{"node", "node/main.js", script}, filepath.Join("node/node_modules", module)}
}

var (
	adk     = onNode("adk", "@google/adk")
	strands = onNode("strands", "@strands-agents/sdk")
	jsSDK   = onNode("sdk", "@a2a-js/sdk")
	fasta2a = program{[]string{"python/.conda/bin/python", "-I", "python/main.py"}, "python/.conda/lib/python3.13/site-packages/fasta2a"}
)

func (p program) require(t *testing.T) {
	t.Helper()
	_, err := os.Stat(p.installed)
	if err == nil {
		_, err = exec.LookPath(p.argv[0])
	}
	if err == nil {
		return
	}
	err = fmt.Errorf("the framework is not installed (`go doc ./conformance/frameworks` says how): %w", err)
	if os.Getenv("A2AGATE_REQUIRE_PEERS") == "1" {
		t.Fatalf("A2AGATE_REQUIRE_PEERS=1, but %v", err)
	}
	t.Skip(err)
}

// start runs the agent behind a gateway until the test ends.
func (p program) start(t *testing.T) *gateway {
	t.Helper()
	p.require(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	socket, err := listener.File()
	must(t, err)
	defer socket.Close()
	front := newGateway(t, listener.Addr())

	var log bytes.Buffer
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Args = append(cmd.Args, front.URL)
	// Nothing else is inherited, so that a framework finds no API key and no exporter.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "OTEL_SDK_DISABLED=true"}
	cmd.ExtraFiles = []*os.File{socket}
	cmd.Stdout, cmd.Stderr = &log, &log
	stdin, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		// The agent exits when its stdin closes, so it can't outlive a test binary that is killed either.
		stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the agent ended with %v", err)
		}
		if t.Failed() {
			t.Logf("the agent's log:\n%s", &log)
		}
	})
	return front
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
