package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/rogpeppe/go-internal/lockedfile"
	"go.yaml.in/yaml/v3"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

// policyFile is the path of a policy that may not exist yet.
type policyFile string

// writtenEntry is an entry as a policy file spells it.
type writtenEntry struct {
	Name             string          `json:"name,omitempty" yaml:"name,omitempty"`
	URL              string          `json:"url" yaml:"url"`
	Verify           trust.Assurance `json:"verify" yaml:"verify"`
	Roots            string          `json:"roots,omitempty" yaml:"roots,omitempty"`
	Issuers          []string        `json:"issuers,omitempty" yaml:"issuers,omitempty,flow"`
	CardKeys         string          `json:"cardKeys,omitempty" yaml:"cardKeys,omitempty"`
	AllowUndatedCard bool            `json:"allowUndatedCard,omitempty" yaml:"allowUndatedCard,omitempty"`
	Provider         string          `json:"provider,omitempty" yaml:"provider,omitempty"`
	Endpoints        []string        `json:"endpoints,omitempty" yaml:"endpoints,omitempty,flow"`
	Endpoint         string          `json:"endpoint,omitempty" yaml:"endpoint,omitempty"`
	TLSRoots         string          `json:"tlsRoots,omitempty" yaml:"tlsRoots,omitempty"`
	AllowPlaintext   bool            `json:"allowPlaintext,omitempty" yaml:"allowPlaintext,omitempty"`
}

// addition is an entry that is ready to write, with the files that it names.
type addition struct {
	entry      writtenEntry
	yaml, json string
	files      besideFiles
	// exception lets the entry ask less than a shorter one that covers its URL.
	exception bool
}

func (f policyFile) dir() string { return filepath.Dir(string(f)) }

// besideFiles are files to save beside a policy, by name.
type besideFiles map[string][]byte

// add returns a file's name, or "" for no content. The name holds a hash, so that no other entry's file is replaced.
func (b besideFiles) add(agentURL, kind string, content []byte) string {
	if len(content) == 0 {
		return ""
	}
	u, _ := url.Parse(agentURL) // a policy has taken it
	name := safeName(fmt.Sprintf("%s-%.4x.%s", strings.ToLower(u.Hostname()), sha256.Sum256(content), kind))
	b[name] = content
	return name
}

func publicKeysJSON(keys []jose.JSONWebKey) ([]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	var set jose.JSONWebKeySet
	for _, key := range keys {
		set.Keys = append(set.Keys, key.Public())
	}
	file, err := json.MarshalIndent(set, "", "  ")
	return append(file, '\n'), err
}

func (f policyFile) plan(e trust.Entry) (*addition, error) {
	a := &addition{files: besideFiles{}}
	beside := func(kind string, content []byte) string { return a.files.add(e.URL, kind, content) }
	keys, err := publicKeysJSON(e.CardKeys)
	if err != nil {
		return nil, err
	}
	a.entry = writtenEntry{
		Name: e.Name, URL: e.URL, Verify: e.Verify, Roots: beside("roots.pem", pki.CertificatePEM(e.Roots...)), Issuers: e.Issuers,
		CardKeys: beside("jwks.json", keys), AllowUndatedCard: e.AllowUndatedCard, Provider: e.Provider, Endpoints: e.Endpoints,
		Endpoint: e.Endpoint, TLSRoots: beside("tls.pem", pki.CertificatePEM(e.TLSRoots...)), AllowPlaintext: e.AllowPlaintext,
	}
	asYAML, yamlErr := yaml.Marshal(a.entry)
	var asJSON strings.Builder
	jsonErr := writeJSON(&asJSON, a.entry)
	a.yaml, a.json = string(asYAML), strings.TrimSpace(asJSON.String())
	return a, errors.Join(yamlErr, jsonErr)
}

// read returns the file's text, and its policy unless it holds none yet.
func (f policyFile) read() (string, *trust.Policy, error) {
	file, err := readAtMost(string(f), 64<<20, "the policy loader")
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(f.dir())
	}
	if err != nil {
		return "", nil, usagef("policy: %w", err)
	}
	var document yaml.Node
	if file = asUTF8(file); yaml.Unmarshal(file, &document) == nil && document.IsZero() {
		return string(file), nil, nil
	}
	policy, err := loadPolicy(string(f))
	return string(file), policy, err
}

// covers returns the level to which a shorter entry holds a URL, if one does. It
// refuses a URL that has an entry of its own, before anything is fetched or asked.
func (f policyFile) covers(agentURL string) (trust.Assurance, error) {
	_, policy, err := f.read()
	if err != nil {
		return "", err
	}
	route, unlisted := resolver.Route(policy, agentURL)
	if errors.Is(unlisted, trust.AgentUnknown) {
		return "", nil
	}
	if route.Relayed() || route.Rule.At.Agent() == route.Asked.Agent() {
		return "", fail(codeUsage, fmt.Errorf("%s already lists %s", f, origin.WithoutQuery(agentURL)),
			"give --update to raise its entry or pin its new keys, or edit it")
	}
	return trust.Assurance(route.Rule.Level), nil
}

// accepts refuses an entry for a URL that is listed, and one that would lower a
// URL's level unasked.
func (f policyFile) accepts(a *addition) error {
	covered, err := f.covers(a.entry.URL)
	if err != nil || a.exception || a.entry.Verify.AtLeast(covered) {
		return err
	}
	return usagef("%s already holds this URL to %q, under a shorter one, and the agent meets only %q: "+
		"give --verify %[3]s to make an exception", f, covered, a.entry.Verify)
}

// lock keeps other commands from editing the policy. The lock has a file of its
// own, since the policy's is replaced. That file stays: if it were removed, a
// command that waits for it and a new one could each hold a lock.
func (f policyFile) lock() (unlock func(), _ error) {
	target, err := linkTarget(string(f))
	if err != nil {
		return nil, err
	}
	return lockedfile.MutexAt(filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".lock")).Lock()
}

// add checks the file again, since it may have changed while the user was asked.
func (f policyFile) add(a *addition) error {
	return f.rewrite(a.files, func() ([]byte, error) {
		if err := f.accepts(a); err != nil {
			return nil, err
		}
		text, _, err := f.read()
		if err != nil {
			return nil, err
		}
		edited := []byte(insertEntry(text, a, strings.EqualFold(filepath.Ext(string(f)), ".json")))
		policy, err := trust.ParsePolicy(edited, f.dir())
		if err == nil { // it loads, and must also list the entry
			_, err = resolver.Route(policy, a.entry.URL)
		}
		if err != nil {
			return nil, fmt.Errorf("%s was not changed, so add the entry by hand: %w", f, err)
		}
		return edited, nil
	})
}

// rewrite takes the lock, saves some files, and replaces the policy with what edit returns. After an error, it leaves no new file.
func (f policyFile) rewrite(files besideFiles, edit func() ([]byte, error)) (err error) {
	unlock, err := f.lock()
	if err != nil {
		return fmt.Errorf("locking %s: %w", f, err)
	}
	defer unlock()
	var created []string
	defer func() {
		if err != nil {
			for _, path := range created {
				_ = os.Remove(path) // no entry names it, so it does no harm if it stays
			}
		}
	}()
	for name, content := range files {
		path := filepath.Join(f.dir(), name)
		if _, absent := os.Lstat(path); absent != nil {
			created = append(created, path)
		}
		if err := replacePublicFile(path, content); err != nil {
			return err
		}
	}
	edited, err := edit()
	if err != nil {
		return err
	}
	return replacePublicFile(string(f), edited)
}

// replacePublicFile is replaceFile for what a service under another user must read.
func replacePublicFile(path string, content []byte) error {
	_, absent := os.Stat(path)
	if err := replaceFile(path, content); err != nil || absent == nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

// insertEntry edits the text and not a parsed tree, so that comments, blank lines
// and line ends stay as they were. Only JSON is laid out again.
func insertEntry(text string, a *addition, newJSON bool) string {
	var document yaml.Node
	if _ = yaml.Unmarshal([]byte(text), &document); document.IsZero() { // it has loaded, or is empty
		if newJSON && strings.TrimSpace(text) == "" {
			return insertEntry(`{"version": 1, "agents": []}`, a, false)
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		return insertEntry(text+"version: 1\nagents:\n", a, false)
	}
	root := document.Content[0]
	i := 0
	for i < len(root.Content)-2 && root.Content[i].Value != "agents" {
		i += 2
	}
	lineEnd := lineEndOf(text)
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	key, agents := root.Content[i], root.Content[i+1]
	if agents.Line > len(lines) {
		return text // line breaks that only YAML counts
	}
	line := []rune(lines[agents.Line-1])
	column := min(agents.Column-1, len(line))
	before, rest := string(line[:column]), string(line[column:])

	if root.Style == yaml.FlowStyle || agents.Style == yaml.FlowStyle && !strings.HasPrefix(rest, "[]") {
		separator := ""
		if len(agents.Content) > 0 {
			separator = ", "
		}
		lines[agents.Line-1] = before + strings.Replace(rest, "[", "["+a.json+separator, 1)
		var laidOut bytes.Buffer
		if json.Indent(&laidOut, []byte(strings.TrimSpace(strings.Join(lines, "\n"))), "", "  ") == nil {
			lines = strings.Split(laidOut.String()+"\n", "\n")
		}
		return strings.Join(lines, lineEnd)
	}

	indent := agents.Column - 1
	if len(agents.Content) == 0 {
		indent = key.Column + 1
		lines[agents.Line-1] = strings.TrimRight(before+strings.TrimPrefix(rest, cmp.Or(agents.Value, "[]")), " ")
	}
	end := len(lines)
	if i+2 < len(root.Content) {
		end = root.Content[i+2].Line - 1
	}
	for end > agents.Line && followsList(lines[end-1]) {
		end--
	}
	var added []string
	marker := "- "
	for written := range strings.SplitSeq(strings.TrimSpace(a.yaml), "\n") {
		added, marker = append(added, strings.Repeat(" ", indent)+marker+written), "  "
	}
	if end == len(lines) {
		added = append(added, "")
	}
	return strings.Join(slices.Insert(lines, end, added...), lineEnd)
}

func lineEndOf(text string) string {
	switch {
	case strings.Contains(text, "\r\n"):
		return "\r\n"
	case !strings.Contains(text, "\n") && strings.Contains(text, "\r"):
		return "\r"
	}
	return "\n"
}

// followsList reports whether a line at the end of the list is no part of it.
func followsList(line string) bool {
	return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")
}
