package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

func TestAnEntryIsAddedAndTheRestStaysAsWritten(t *testing.T) {
	const (
		old   = "- url: https://old.example\n  verify: card\n"
		added = "- url: https://new.example\n  verify: transport\n"
		flow  = `{"url":"https://new.example","verify":"transport"}`
	)
	indent := func(s string) string { return "  " + strings.Replace(s, "\n", "\n  ", 1) }
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, c := range map[string]struct{ before, after string }{
		"empty":              {"", "version: 1\nagents:\n" + indent(added)},
		"only a comment":     {"# mine", "# mine\nversion: 1\nagents:\n" + indent(added)},
		"no list":            {"agents: # none\n", "agents: # none\n" + indent(added)},
		"null":               {"agents: null\n", "agents:\n" + indent(added)},
		"empty list":         {"agents: [] # none\n", "agents:  # none\n" + indent(added)},
		"unindented":         {"agents:\n" + old, "agents:\n" + old + added},
		"no last line break": {"agents:\n" + strings.TrimSpace(old), "agents:\n" + old + added},
		"a key follows":      {"agents:\n" + old + "\n# why\nversion: 1\n", "agents:\n" + old + added + "\n# why\nversion: 1\n"},
		"document marks":     {"---\nagents:\n" + old + "...\n", "---\nagents:\n" + old + added + "...\n"},
		"from Windows":       {"\ufeff" + crlf("# é\nagents:\n"+indent(old)), crlf("# é\nagents:\n" + indent(old) + indent(added))},
		"flow": {"agents: [{url: 'https://old.example', verify: card}] # one\n",
			"agents: [" + flow + ", {url: 'https://old.example', verify: card}] # one\n"},
		"JSON": {`{"agents":[]}`,
			"{\n  \"agents\": [\n    {\n      \"url\": \"https://new.example\",\n      \"verify\": \"transport\"\n    }\n  ]\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			file := policyFile(filepath.Join(t.TempDir(), "trust.yaml"))
			if err := os.WriteFile(string(file), []byte(c.before), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := file.add(pki.Must(file.plan(trust.Entry{URL: "https://new.example", Verify: trust.VerifyTransport}))); err != nil {
				t.Fatal(err)
			}
			if after := string(pki.Must(os.ReadFile(string(file)))); after != c.after {
				t.Errorf("got\n%s\nwant\n%s", after, c.after)
			}
		})
	}
}

func TestAnEntryIsCheckedAgainstWhatWasAddedSinceItWasPlanned(t *testing.T) {
	for name, c := range map[string]struct{ url, want string }{
		"the same URL":         {"https://new.example", "already lists"},
		"a URL under stricter": {"https://new.example/tenant", "to make an exception"},
	} {
		t.Run(name, func(t *testing.T) {
			file := policyFile(filepath.Join(t.TempDir(), "trust.yaml"))
			late := pki.Must(file.plan(trust.Entry{URL: c.url, Verify: trust.VerifyTransport}))
			early := pki.Must(file.plan(trust.Entry{URL: "https://new.example", Verify: trust.VerifyCard}))
			if err := file.add(early); err != nil {
				t.Fatal(err)
			}
			if err := file.add(late); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestReplacingAFileKeepsItsModeAndItsLink(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	if err := os.WriteFile(target, nil, 0o640); err != nil {
		t.Fatal(err)
	}
	mode := pki.Must(os.Stat(target)).Mode()
	if err := os.Symlink(target, link); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	if err := replacePublicFile(link, []byte("new")); err != nil {
		t.Fatal(err)
	}
	if content, after := pki.Must(os.ReadFile(target)), pki.Must(os.Stat(target)).Mode(); string(content) != "new" || after != mode {
		t.Errorf("the link's target holds %q with mode %v, want new with %v", content, after, mode)
	}
}
