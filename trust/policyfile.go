package trust

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/trust/check"
)

// maxFileBytes stops a path such as /dev/zero. It leaves room for a few hundred
// thousand agents.
const maxFileBytes = 64 << 20

// LoadPolicy reads a policy file, in YAML or JSON, and the files that it names.
func LoadPolicy(path string) (*Policy, error) {
	file, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	p, err := ParsePolicy(file, filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", path, err)
	}
	return p, nil
}

// ParsePolicy is [LoadPolicy] for a file's bytes. Relative paths begin at dir.
func ParsePolicy(file []byte, dir string) (*Policy, error) {
	root, err := parseDocument(file)
	if err != nil {
		return nil, err
	}
	entries, nodes, err := readEntries(root, dir)
	if err != nil {
		return nil, err
	}
	p, index, fault := newPolicy(entries)
	if fault != nil {
		return nil, fmt.Errorf("line %d: %w", locate(nodes[index], fault.path).Line, fault)
	}
	return p, nil
}

func parseDocument(file []byte) (*yaml.Node, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(check.UTF8(file))))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, errors.New(`the file is empty: list agents under "agents"`)
	case err != nil:
		return nil, fmt.Errorf("expected YAML or JSON in UTF-8, indented with spaces: %w", err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF), err == nil && second.Content[0].Tag == nullTag:
		return document.Content[0], nil
	case err != nil:
		return nil, fmt.Errorf("more text follows the policy: %w", err)
	}
	return nil, fmt.Errorf("line %d: a second document begins: keep all agents in one", second.Line)
}

// jsonAsYAML rewrites the two escapes of JSON that the YAML parser lacks, "\/"
// and surrogate pairs, and leaves every line where it was.
func jsonAsYAML(file []byte) []byte {
	if !bytes.ContainsRune(file, '\\') || !jsontext.Value(file).IsValid(jsontext.AllowDuplicateNames(true)) {
		return file
	}
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"`).ReplaceAllFunc(file, func(quoted []byte) []byte {
		text, _ := jsontext.AppendUnquote(nil, quoted) // the file is valid
		return strconv.AppendQuote(nil, string(text))
	})
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return limit.ReadAll(f, maxFileBytes, "the policy loader")
}

// readEntries returns a policy file's entries, and the node of each.
func readEntries(root *yaml.Node, dir string) (entries []Entry, nodes []*yaml.Node, _ error) {
	listed := false
	var e Entry
	entry := entryFields(&e, dir)
	err := fields{
		"version": func(n *yaml.Node) error {
			if n.Value != "1" && n.Value != "1.0" {
				return fmt.Errorf("this release reads version 1, and found %s", describe(n))
			}
			return nil
		},
		"agents": func(agents *yaml.Node) error {
			listed = true
			return each(func(n *yaml.Node) error {
				e = Entry{}
				err := entry.read(n)
				entries, nodes = append(entries, e), append(nodes, n)
				return err
			})(agents)
		},
	}.read(root)
	if err == nil && !listed {
		err = fmt.Errorf(`line %d: expected a list under "agents", and found no such key`, root.Line)
	}
	return entries, nodes, err
}

// entryFields reads entries into e. It reads each file that they name once.
func entryFields(e *Entry, dir string) fields {
	certs, keys, crls := map[string][]*x509.Certificate{}, map[string][]jose.JSONWebKey{}, map[string][]*x509.RevocationList{}
	return fields{
		"name":             text(&e.Name),
		"url":              text(&e.URL),
		"verify":           text(&e.Verify),
		"preview":          text(&e.Preview),
		"roots":            files(dir, certs, ParseRoots, &e.Roots),
		"issuers":          texts(&e.Issuers),
		"cardKeys":         notEmpty(files(dir, keys, ParseCardKeys, &e.CardKeys)),
		"maxCardAge":       duration(&e.MaxCardAge),
		"allowUndatedCard": boolean(&e.AllowUndatedCard),
		"provider":         text(&e.Provider),
		"endpoints":        texts(&e.Endpoints),
		"endpoint":         text(&e.Endpoint),
		"tlsRoots":         notEmpty(files(dir, certs, ParseRoots, &e.TLSRoots)),
		"allowPlaintext":   boolean(&e.AllowPlaintext),
		"revoked":          texts(&e.Revoked),
		"crls":             files(dir, crls, ParseCRLs, &e.CRLs),
		"relays": each(func(n *yaml.Node) error {
			var relay Relay
			err := fields{"url": text(&relay.URL), "maxAge": duration(&relay.MaxAge), "reason": text(&relay.Reason)}.read(n)
			e.Relays = append(e.Relays, relay)
			return err
		}),
	}
}

// files reads one path or a list of them.
func files[T any](dir string, read map[string][]T, parse func([]byte) ([]T, error), into *[]T) field {
	return each(func(n *yaml.Node) error {
		var path string
		if err := text(&path)(n); err != nil {
			return err
		}
		if path = filepath.Clean(path); !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if read[path] == nil {
			file, err := readFile(path)
			if err != nil {
				return fmt.Errorf("%w (a path begins at the policy file's folder)", err)
			}
			if read[path], err = parse(file); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		if *into == nil {
			*into = read[path] // the same slice, by which entries share what is made of it
		} else {
			*into = slices.Concat(*into, read[path])
		}
		return nil
	})
}
