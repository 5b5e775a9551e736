// Package docs_test holds the manual to the code.
package docs_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/conformance/agenttest"
)

const (
	module = "github.com/a2agate/a2agate"
	a2aGo  = "github.com/a2aproject/a2a-go/v2"
)

// imports are added, by their last element, to a block that isn't a whole file.
var imports = []string{
	"bytes", "context", "crypto", "crypto/tls", "crypto/x509", "encoding/json", "errors", "fmt", "io", "iter", "log", "log/slog",
	"net/http", "os", "strings", "testing", "time", "golang.org/x/oauth2", "golang.org/x/sync/errgroup",
	a2aGo + "/a2a", a2aGo + "/a2aclient", a2aGo + "/a2asrv",
	module + "/client", module + "/client/a2acompat", module + "/client/auth", module + "/client/grpc", module + "/client/otel",
	module + "/conformance/agenttest", module + "/conformance/faults", module + "/conformance/vendorcheck",
	module + "/retry", module + "/streaming", module + "/task",
	module + "/trust", module + "/trust/sign", module + "/trust/sign/keydir",
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pages() []string {
	return slices.Concat(must(filepath.Glob("*.md")), must(filepath.Glob("*/*.md")), []string{"../README.md", "../CHANGELOG.md"})
}

// prose returns a page without its code blocks.
func prose(page string) string {
	return regexp.MustCompile("(?s)```.*?```").ReplaceAllString(string(must(os.ReadFile(page))), "")
}

func blocks(page, language string) (found []string) {
	fenced := regexp.MustCompile("(?s)```" + language + "\r?\n(.*?)```")
	for _, match := range fenced.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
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

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("go %.100s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

func write(t *testing.T, file, content string) {
	t.Helper()
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEveryGoBlockCompiles(t *testing.T) {
	dir, overlay := t.TempDir(), map[string]string{}
	args := []string{"build", "-overlay", filepath.Join(dir, "overlay.json")}
	for _, page := range pages() {
		if page == "temporal.md" { // compiled by the module that it is about
			continue
		}
		for i, block := range blocks(page, "go") {
			name := fmt.Sprint(strings.NewReplacer("../", "", "/", "-", ".md", "").Replace(page), i+1)
			write(t, filepath.Join(dir, name+".go"), wholeFile(block))
			overlay[must(filepath.Abs(filepath.Join(name, "block.go")))] = filepath.Join(dir, name+".go")
			args = append(args, "./"+name)
		}
	}
	if len(overlay) < 10 {
		t.Fatalf("found only %d blocks", len(overlay))
	}
	write(t, args[2], string(must(json.Marshal(map[string]any{"Replace": overlay}))))
	goCommand(t, ".", args...)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(prose(page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !hasHeading(target, link[2]) {
				t.Errorf("%s: %s has no heading %q", page, target, link[2])
			}
		}
	}
}

func TestTheReadmeLinksToEveryPage(t *testing.T) {
	readme := prose("../README.md")
	for _, page := range pages() {
		if !strings.HasPrefix(page, "../") && !strings.Contains(readme, "](docs/"+filepath.ToSlash(page)+")") {
			t.Errorf("the README has no link to %s", page)
		}
	}
}

func hasHeading(page, anchor string) bool {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*?)\r?$`).FindAllStringSubmatch(prose(page), -1) {
		if strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func TestTheReadmesProgramRunsAVerifiedTaskFromAnotherModule(t *testing.T) {
	vendor := agenttest.Start(agenttest.Issuer("vendor-b-signing.example"))
	defer vendor.Close()
	dir := t.TempDir()
	must(agenttest.WritePolicy(dir, vendor.Entry()))
	write(t, filepath.Join(dir, "main.go"), blocks("../README.md", "go")[0])
	// In place of the README's "go mod tidy", which may need the network.
	write(t, filepath.Join(dir, "go.sum"), string(must(os.ReadFile("../go.sum"))))
	write(t, filepath.Join(dir, "go.mod"), string(must(os.ReadFile("../go.mod"))))
	goCommand(t, dir, "mod", "edit", "-module", "example.com/mine",
		"-require", module+"@v0.0.0", "-replace", module+"="+must(filepath.Abs("..")))

	if out := goCommand(t, dir, "run", ".", vendor.URL); out != "Survey solid-state batteries - signed by vendor-b-signing.example\n" {
		t.Errorf("the program printed %q", out)
	}
	heavy := regexp.MustCompile(`(?m)^.*(grpc|protobuf|a2asrv|oauth2|opentelemetry).*$`)
	if linked := heavy.FindAllString(goCommand(t, dir, "list", "-deps", "."), -1); linked != nil {
		t.Errorf("a program that imports only client and trust links %q", linked)
	}
}
