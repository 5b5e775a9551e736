package customers_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/conformance/wiretest"
)

// The folders in which each JS SDK is installed.
const (
	jsSDK   = "../jspeer/agent"
	jsSDK03 = "../frameworks/node"
)

// startNode runs one of the programs in node, which serves on loopback until the test ends. It returns
// that URL, or nothing if the SDK is missing.
func startNode(t *testing.T, sdk, program string, settings map[string]any) string {
	_, err := os.Stat(filepath.Join(sdk, "node_modules/@a2a-js/sdk"))
	if err == nil {
		_, err = exec.LookPath("node")
	}
	if err != nil {
		t.Run(program, func(t *testing.T) {
			if os.Getenv("A2AGATE_REQUIRE_PEERS") == "1" {
				t.Fatalf("A2AGATE_REQUIRE_PEERS=1, but %v", err)
			}
			t.Skipf("it needs Node.js, and `npm ci --prefix %s`: %v", sdk, err)
		})
		return ""
	}
	var source []byte
	for _, name := range []string{"serve.js", program} {
		text, err := os.ReadFile(filepath.Join("node", name))
		wiretest.Check(t, err)
		source = append(source, text...)
	}
	// A text that is evaluated imports from the working folder, where a file would from its own.
	cmd := exec.Command("node", "--input-type=module", "--eval", string(source), string(encode(settings)))
	cmd.Dir = sdk
	return start(t, cmd)
}

// start runs a program that prints its URL, and exits when its stdin closes.
func start(t *testing.T, cmd *exec.Cmd) string {
	var log bytes.Buffer
	cmd.Env, cmd.Stderr = append(cmd.Env, "PATH="+os.Getenv("PATH"), "OTEL_SDK_DISABLED=true"), &log
	stdin, err := cmd.StdinPipe()
	wiretest.Check(t, err)
	stdout, err := cmd.StdoutPipe()
	wiretest.Check(t, err)
	wiretest.Check(t, cmd.Start())
	t.Cleanup(func() {
		if stdin.Close(); cmd.Wait() != nil {
			t.Errorf("a peer ended with %v:\n%s", cmd.ProcessState, &log)
		}
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	wiretest.Check(t, err)
	return strings.TrimSpace(url)
}

// remote drives a client in another process, as serveClient in node/serve.js expects.
func remote(url string) driver {
	if url == "" {
		return nil
	}
	return func(ctx context.Context, c call, each func(any)) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encode(c)))
		req.Header.Set("Content-Type", "application/json")
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		for lines := json.NewDecoder(resp.Body); ; {
			var line struct {
				Result json.RawMessage
				Error  string
			}
			switch err := lines.Decode(&line); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return fmt.Errorf("reading the client's results: %w", err)
			case line.Error != "":
				return errors.New(line.Error)
			}
			each(line.Result)
		}
	}
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
