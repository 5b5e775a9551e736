package temporal_test

import (
	"os"
	"testing"

	"github.com/a2agate/a2agate/conformance/snippets"
)

// The main module can't compile these pages' code, as it doesn't depend on Temporal.
func TestTheManualsCodeCompilesAndSoDoesTheFirstReleases(t *testing.T) {
	for _, page := range []string{"../docs/temporal.md", "../conformance/api/testdata/first-release/temporal.md"} {
		if _, err := os.Stat(page); os.IsNotExist(err) {
			t.Skip("the manual isn't part of this module's download")
		}
		snippets.CompileTogether(t, page)
	}
}
