package jspeer

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// Config chooses the agent's version and whether it signs. The zero value is an
// unsigned agent on A2A 1.0.
type Config struct {
	// Version is "1.0" or "0.3". The agent speaks only that one.
	Version string
	// Identity, if set, makes the agent sign its card and seal its results and questions.
	// It makes its own card key, and publishes it at /.well-known/jwks.json.
	Identity *Identity
	// Keyed makes the agent offer keyed messages, with a store in memory.
	Keyed bool
	// Fault, if set, strikes each message the first time that it comes.
	Fault Fault
}

// Fault is what a gateway in front of the agent does wrong.
type Fault string

// The faults.
const (
	LoseAnswers    Fault = "lose"   // it delivers the message, and then ends every connection
	DoubleRequests Fault = "double" // it delivers the message twice, and passes on the second answer
)

// Identity is what a signing agent seals with.
type Identity struct {
	KeyID, Issuer string
	// Key is an ECDSA P-256 key.
	Key crypto.Signer
	// Chain is the delegation chain, leaf first.
	Chain []*x509.Certificate
}

// MarshalJSON writes the identity as the agent reads it, private key included.
func (id *Identity) MarshalJSON() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(id.Key)
	if err != nil {
		return nil, err
	}
	var chain [][]byte
	for _, link := range id.Chain {
		chain = append(chain, link.Raw)
	}
	return json.Marshal(map[string]any{"keyId": id.KeyID, "issuer": id.Issuer, "key": key, "chain": chain})
}

// Start runs the agent until the test ends, and returns its URL. Where Node or
// the agent's modules are missing it skips the test, or fails it if the
// environment has A2AGATE_REQUIRE_PEERS=1.
func Start(t testing.TB, config Config) string {
	t.Helper()
	dir, err := locate()
	if err != nil && os.Getenv("A2AGATE_REQUIRE_PEERS") == "1" {
		t.Fatalf("A2AGATE_REQUIRE_PEERS=1, but %v", err)
	}
	if err != nil {
		t.Skip(err)
	}
	url, err := run(t, dir, config)
	if err != nil {
		t.Fatalf("starting the JS peer: %v", err)
	}
	return url
}

func locate() (string, error) {
	if _, err := exec.LookPath("node"); err != nil {
		return "", fmt.Errorf("the JS peer needs Node.js 20 or later: %w", err)
	}
	out, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", reflect.TypeFor[Config]().PkgPath()).Output()
	if err != nil {
		return "", fmt.Errorf("go list can't find the JS peer's folder: %w", err)
	}
	dir := filepath.Join(strings.TrimSpace(string(out)), "agent")
	if _, err := os.Stat(filepath.Join(dir, "node_modules", "@a2a-js", "sdk")); err != nil {
		return "", fmt.Errorf("the JS peer's modules are not installed: run `npm ci --prefix %s`", dir)
	}
	return dir, nil
}

func run(t testing.TB, dir string, config Config) (string, error) {
	var log bytes.Buffer
	cmd := exec.Command("node", filepath.Join(dir, "main.js"))
	cmd.Stderr = &log
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	t.Cleanup(func() {
		// The agent exits when its stdin closes, so it can't outlive a test binary that is killed either.
		stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the JS peer ended with %v", err)
		}
		if t.Failed() && log.Len() > 0 {
			t.Logf("the JS peer's log:\n%s", &log)
		}
	})
	line := map[string]any{
		"version": cmp.Or(config.Version, "1.0"), "identity": config.Identity, "keyed": config.Keyed, "fault": config.Fault,
	}
	if err := json.NewEncoder(stdin).Encode(line); err != nil {
		return "", err
	}
	url, err := bufio.NewReader(stdout).ReadString('\n')
	return strings.TrimSpace(url), err
}
