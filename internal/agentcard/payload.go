package agentcard

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/a2agate/a2agate/internal/jsonval"
)

// Form names a way to turn a card into the bytes that are signed.
type Form string

// The forms, in the order that they are tried.
const (
	Raw      Form = "raw"      // Go: the whole card
	Pruned   Form = "pruned"   // JS: the known members that are not empty
	PyLegacy Form = "pyLegacy" // Python: the same, as json.dumps writes it
	Spec     Form = "spec"     // section 8.4.1 of the specification
	Python03 Form = "python03" // Python 0.3: the 0.3 members that are neither empty nor a default
)

// Payload is one form of a card.
type Payload struct {
	Form  Form
	Bytes []byte
	// Security is the card to give [RestoreSecurity], or nil where the form loses
	// nothing of the security members.
	Security map[string]any
}

// Forms returns the distinct payloads that a card's signatures may be over, less any
// whose signer could not have written the card. The card was parsed from text. Each
// payload is made when it is first reached, and kept for the next signature.
func Forms(card map[string]any, text []byte) (iter.Seq[Payload], error) {
	unsigned := maps.Clone(card)
	delete(unsigned, "signatures")
	raw, err := jsonval.Canonical(unsigned)
	if err != nil {
		return nil, err
	}
	forms := []func() []Payload{
		func() []Payload { return []Payload{{Form: Raw, Bytes: raw}} },
		sync.OnceValue(func() []Payload { return projections(unsigned) }),
		sync.OnceValue(func() []Payload { return specForm(unsigned, 0) }),
		sync.OnceValue(func() []Payload { return specForm(unsigned, maxAdded) }),
		sync.OnceValue(func() []Payload { return python03Form(text) }),
	}
	return func(yield func(Payload) bool) {
		var given [][]byte
		for _, form := range forms {
			for _, payload := range form() {
				repeated := slices.ContainsFunc(given, func(b []byte) bool { return bytes.Equal(b, payload.Bytes) })
				if given = append(given, payload.Bytes); !repeated && !yield(payload) {
					return
				}
			}
		}
	}, nil
}

// Payloads returns the distinct payloads that the official 1.0 SDKs verify, the
// fullest first.
func Payloads(card map[string]any) ([]Payload, error) {
	forms, err := Forms(card, nil)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Collect(forms), func(p Payload) bool { return p.Form == Spec }), nil
}

// canonical is for a part of a card whose raw form was made, so it can't fail.
func canonical(part any) []byte {
	written, _ := jsonval.Canonical(part)
	return written
}

// projections returns the forms of the JS and Python SDKs.
func projections(card map[string]any) []Payload {
	projected, ok := cardShape(0)(card)
	if !ok {
		return nil
	}
	value := map[string]any(asObject(clean(projected)))
	return []Payload{{Pruned, canonical(value), card}, {PyLegacy, dumps(value, false), card}}
}

// maxAdded keeps a card of many empty skills from growing into a huge payload.
const maxAdded = 4096

// specForm adds up to add REQUIRED members that the card leaves out. The
// specification's rule wants them added, and its example adds none.
func specForm(card map[string]any, add int) []Payload {
	projected, ok := cardShape(add)(card)
	if !ok {
		return nil
	}
	return []Payload{{Form: Spec, Bytes: canonical(projected)}}
}

// RestoreSecurity puts the served card's security schemes and requirements into
// a verified payload, which a pruned form leaves partly unsigned. With direct
// false it takes only the spellings that securityDigest covers.
func RestoreSecurity(verified, served map[string]any, direct bool) {
	restore := func(into, from object, names ...string) {
		for _, name := range names {
			v := from[name]
			if direct {
				v = from.member(name)
			}
			if v != nil && (direct || name != "security") {
				into[name] = v
			}
		}
	}
	restore(verified, served, "securitySchemes", "securityRequirements", "security")
	// Skills are matched by id, since pruning moves them up past empty ones.
	skills := map[string][]object{}
	for _, member := range asList(served["skills"]) {
		id := asObject(member).text("id")
		skills[id] = append(skills[id], asObject(member))
	}
	for _, member := range asList(verified["skills"]) {
		if id := asObject(member).text("id"); id != "" && len(skills[id]) > 0 {
			restore(asObject(member), skills[id][0], "securityRequirements", "security")
			skills[id] = skills[id][1:]
		}
	}
}

// clean removes nulls and empty strings, and then whatever they leave empty.
// It returns nil for a value that goes, and leaves v as it is.
func clean(v any) any {
	switch v := v.(type) {
	case []any:
		var kept []any
		for _, element := range v {
			if element = clean(element); element != nil {
				kept = append(kept, element)
			}
		}
		if len(kept) > 0 {
			return kept
		}
	case map[string]any:
		kept := map[string]any{}
		for name, member := range v {
			if member = clean(member); member != nil {
				kept[name] = member
			}
		}
		if len(kept) > 0 {
			return kept
		}
	default:
		if v != "" {
			return v
		}
	}
	return nil
}
