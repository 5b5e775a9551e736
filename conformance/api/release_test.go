package api_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/a2agate/a2agate/conformance/snippets"
	"github.com/a2agate/a2agate/internal/pki"
)

// The folder holds the Go blocks of the first release's manual, and is never edited.
func TestTheFirstReleasesDocumentedProgramsCompile(t *testing.T) {
	t.Parallel()
	pages := slices.DeleteFunc(pki.Must(filepath.Glob("testdata/first-release/*.md")), func(page string) bool {
		return filepath.Base(page) == "temporal.md" // its own module compiles that
	})
	if n := snippets.Compile(t, pages...); n != 33 {
		t.Errorf("expected the release's 33 blocks, found %d", n)
	}
}
