package trust

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/a2agate/a2agate/internal/trust/check"
)

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

// field reads one value of a policy file.
type field func(*yaml.Node) error

// fields reads a mapping, and knows all of its keys.
type fields map[string]field

// lineError is a fault that already has its place.
type lineError struct{ error }

func (e lineError) Unwrap() error { return e.error }

func atLine(n *yaml.Node, format string, args ...any) error {
	return lineError{fmt.Errorf("line %d: %w", n.Line, fmt.Errorf(format, args...))}
}

func (f fields) read(n *yaml.Node) error {
	return f.readMerged(n, map[string]bool{}, map[*yaml.Node]bool{})
}

// readMerged obeys YAML's merge key: a mapping's own keys come first, and then
// those that it takes from others. Each mapping is read once, so that aliases
// can neither loop nor multiply the work.
func (f fields) readMerged(n *yaml.Node, set map[string]bool, visited map[*yaml.Node]bool) error {
	if n = resolve(n); visited[n] {
		return nil
	}
	if visited[n] = true; n.Kind != yaml.MappingNode {
		return atLine(n, "expected keys and values (%s), found %s", strings.Join(f.names(), ", "), describe(n))
	}
	var merged []*yaml.Node
	own := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], resolve(pair[1])
		read := f[key.Value]
		switch {
		case own[key.Value] > 0:
			return atLine(key, "%s is already set on line %d: keep one", key.Value, own[key.Value])
		case key.Tag == mergeTag:
			merged = elements(value)
		case read == nil:
			return atLine(key, "unknown key %s: %s", check.Quote(key.Value), f.suggest(key.Value))
		case !set[key.Value]:
			set[key.Value] = true
			if err := read(value); errors.As(err, new(lineError)) {
				return err
			} else if err != nil {
				return atLine(key, "%s: %w", key.Value, err)
			}
		}
		own[key.Value] = key.Line
	}
	for _, other := range merged {
		if err := f.readMerged(other, set, visited); err != nil {
			return err
		}
	}
	return nil
}

func (f fields) names() []string { return slices.Sorted(maps.Keys(f)) }

func (f fields) suggest(unknown string) string {
	typed := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(fmt.Sprintf("%.40s", unknown)))
	nearest, least := "", 1+max(2, len(typed)/3)
	for _, name := range f.names() {
		if d := editDistance(typed, strings.ToLower(name)); d < least {
			nearest, least = name, d
		}
	}
	if nearest == "" {
		return "the keys here are " + strings.Join(f.names(), ", ")
	}
	return fmt.Sprintf("did you mean %q?", nearest)
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// elements takes a lone value for a list of one, and no value for an empty list.
func elements(n *yaml.Node) []*yaml.Node {
	switch {
	case n.Kind == yaml.SequenceNode:
		return n.Content
	case n.Tag == nullTag:
		return nil
	}
	return []*yaml.Node{n}
}

func each(read field) field {
	return func(n *yaml.Node) error {
		for _, element := range elements(n) {
			if err := read(resolve(element)); err != nil {
				return err
			}
		}
		return nil
	}
}

// notEmpty is for a pin, which an unfilled template must not lift in silence.
func notEmpty(read field) field {
	return func(n *yaml.Node) error {
		if len(elements(n)) == 0 {
			return errors.New("expected a file's name, found nothing: give one, or remove the key")
		}
		return read(n)
	}
}

func describe(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind == yaml.MappingNode:
		return "keys and values"
	case n.Tag == nullTag:
		return "nothing"
	}
	return check.Quote(n.Value)
}

func text[T ~string](into *T) field {
	return func(n *yaml.Node) error {
		value := strings.TrimSpace(n.Value)
		if n.Kind != yaml.ScalarNode || n.Tag == nullTag || value == "" {
			return fmt.Errorf("expected text, found %s", describe(n))
		}
		*into = T(value)
		return nil
	}
}

func texts(into *[]string) field {
	return each(func(n *yaml.Node) error {
		*into = append(*into, "")
		return text(&(*into)[len(*into)-1])(n)
	})
}

func boolean(into *bool) field {
	return func(n *yaml.Node) error {
		if n.Decode(into) != nil {
			return fmt.Errorf("expected true or false, without quotes, found %s", describe(n))
		}
		return nil
	}
}

func duration(into *time.Duration) field {
	return func(n *yaml.Node) (err error) {
		if *into, err = time.ParseDuration(strings.TrimSpace(n.Value)); err != nil || *into <= 0 {
			return fmt.Errorf("expected a positive duration in s, m or h, such as 5m or 24h, found %s", describe(n))
		}
		return nil
	}
}

// locate follows keys and indexes down from n for as long as they are there.
func locate(n *yaml.Node, path []any) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	if i, ok := path[0].(int); ok {
		if list := elements(n); i < len(list) {
			return locate(resolve(list[i]), path[1:])
		}
		return n
	}
	for pair := range slices.Chunk(n.Content, 2) {
		switch {
		case pair[0].Value != path[0]:
		case len(path) == 1:
			return pair[0]
		default:
			return locate(resolve(pair[1]), path[1:])
		}
	}
	return n
}
