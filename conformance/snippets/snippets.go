// Package snippets compiles code for this project's tests: the Go blocks of Markdown pages, and programs in a module
// that stands outside this one. It runs the go command, and never uses the network.
package snippets

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/pki"
)

const (
	module = "github.com/a2agate/a2agate"
	a2aGo  = "github.com/a2aproject/a2a-go/v2"
)

// imports are added, by their last element, to a block that isn't a whole file.
var imports = []string{
	"bytes", "context", "crypto", "crypto/tls", "crypto/x509", "encoding/json", "errors", "fmt", "io", "iter", "log", "log/slog",
	"net/http", "os", "strings", "testing", "testing/synctest", "time", "golang.org/x/oauth2", "golang.org/x/sync/errgroup",
	a2aGo + "/a2a", a2aGo + "/a2aclient", a2aGo + "/a2asrv",
	module + "/client", module + "/client/a2acompat", module + "/client/auth", module + "/client/grpc", module + "/client/otel",
	module + "/client/mcp",
	module + "/conformance/agenttest", module + "/conformance/faults", module + "/conformance/vendorcheck",
	module + "/retry", module + "/streaming", module + "/task",
	module + "/trust", module + "/trust/sign", module + "/trust/sign/keydir",
}

// Blocks returns a page's code blocks in one language.
func Blocks(page, language string) (found []string) {
	fenced := regexp.MustCompile("(?s)```" + language + "\r?\n(.*?)```")
	for _, match := range fenced.FindAllStringSubmatch(string(pki.Must(os.ReadFile(page))), -1) {
		found = append(found, match[1])
	}
	return found
}

func wholeFile(block string) string {
	if regexp.MustCompile(`(?m)^package `).MatchString(block) {
		return block
	}
	code := regexp.MustCompile(`"(\\.|[^"\\\n])*"|//.*`).ReplaceAllString(block, "")
	header := "package snippet\n"
	for _, name := range imports {
		if regexp.MustCompile(`[^\w.]` + path.Base(name) + `\.[A-Z]`).MatchString(code) {
			header += fmt.Sprintf("import %q\n", name)
		}
	}
	return header + block
}

// Compile builds each Go block of the pages as a package of the current module, and returns how many there were.
func Compile(t *testing.T, pages ...string) int {
	t.Helper()
	dir, overlay := t.TempDir(), map[string]string{}
	args := []string{"build", "-overlay", filepath.Join(dir, "overlay.json")}
	for _, page := range pages {
		for i, block := range Blocks(page, "go") {
			name := fmt.Sprintf("%s%d_%d", strings.TrimSuffix(filepath.Base(page), ".md"), i+1, len(overlay))
			overlay[pki.Must(filepath.Abs(filepath.Join(name, "block.go")))] = Write(t, dir, name+".go", wholeFile(block))
			args = append(args, "./"+name)
		}
	}
	Write(t, dir, "overlay.json", string(pki.Must(json.Marshal(map[string]any{"Replace": overlay}))))
	Go(t, ".", args...)
	return len(overlay)
}

// CompileTogether vets a page whose Go blocks are the files of one package.
func CompileTogether(t *testing.T, page string) {
	t.Helper()
	args, dir := []string{"vet"}, t.TempDir()
	for i, block := range Blocks(page, "go") {
		args = append(args, Write(t, dir, fmt.Sprintf("block%d.go", i+1), block))
	}
	if len(args) == 1 {
		t.Fatalf("%s has no Go block", page)
	}
	Go(t, ".", args...)
}

// OutsideModule returns the folder of a new module that requires the one at root, as a user's does.
func OutsideModule(t *testing.T, root string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum"} { // in place of "go mod tidy", which may need the network
		Write(t, dir, name, string(pki.Must(os.ReadFile(filepath.Join(root, name)))))
	}
	replace := module + "=" + pki.Must(filepath.Abs(root))
	Go(t, dir, "mod", "edit", "-module", "example.com/mine", "-require", module+"@v0.0.0", "-replace", replace)
	return dir
}

// Write writes a file below dir, and returns its path.
func Write(t *testing.T, dir, name, content string) string {
	t.Helper()
	file := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return file
}

// Try runs the go command in dir, and returns all that it printed.
func Try(t *testing.T, dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	if dir != "." { // only a module of a test's own may have its go.mod changed
		cmd.Env = append(cmd.Environ(), "GOFLAGS=-mod=mod", "GOPROXY=off", "GOWORK=off")
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// Go is Try for a command that must succeed.
func Go(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := Try(t, dir, args...)
	if err != nil {
		t.Fatalf("go %.100s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}
