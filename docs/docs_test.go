// Package docs_test holds the manual to the code.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/snippets"
)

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

func TestEveryGoBlockCompiles(t *testing.T) {
	ours := slices.DeleteFunc(pages(), func(page string) bool { return page == "temporal.md" }) // its own module compiles that
	if n := snippets.Compile(t, ours...); n < 10 {
		t.Fatalf("found only %d blocks", n)
	}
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
	dir := snippets.OutsideModule(t, "..")
	must(agenttest.WritePolicy(dir, vendor.Entry()))
	snippets.Write(t, dir, "main.go", snippets.Blocks("../README.md", "go")[0])

	if out := snippets.Go(t, dir, "run", ".", vendor.URL); out != "Survey solid-state batteries - signed by vendor-b-signing.example\n" {
		t.Errorf("the program printed %q", out)
	}
	heavy := regexp.MustCompile(`(?m)^.*(grpc|protobuf|a2asrv|oauth2|opentelemetry|modelcontextprotocol|jsonschema|/mcp).*$`)
	if linked := heavy.FindAllString(snippets.Go(t, dir, "list", "-deps", "."), -1); linked != nil {
		t.Errorf("a program that imports only client and trust links %q", linked)
	}
}
