package temporal_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The two modules are versioned apart, and only the public API is promised across versions.
func TestTheModuleImportsNoInternalPackageOfTheMainModule(t *testing.T) {
	const format = `{{range .Imports}}{{$.ImportPath}} imports {{.}}{{"\n"}}{{end}}`
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./...").Output()
	if err != nil || !strings.Contains(string(out), "imports github.com/a2agate/a2agate/client\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		_, imported, _ := strings.Cut(line, " imports github.com/a2agate/a2agate/")
		if strings.Contains(imported, "internal") && !strings.HasPrefix(imported, "temporal/") {
			t.Error(line)
		}
	}
}
