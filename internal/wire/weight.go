package wire

import (
	"bytes"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/limit"
)

// Weight returns about how much memory decoding a piece of A2A's JSON would take, besides one
// copy of its text. A few bytes can spell what takes fifty times as many, and this takes none.
func (d Decoder) Weight(b []byte) int64 {
	w := weigher{Reader: jsonval.NewReader(b, false, jsonval.MaxDepth), rawData: d.RawData && d.Dialect != Proto03}
	defer w.Close() // what is wrong with the text is for its decoder to say
	w.value(true)
	return w.total + w.widest*openMemberCost
}

// openMemberCost is what a member of raw data takes until its object ends, to be sorted and checked for a twin.
const openMemberCost = 160

type weigher struct {
	*jsonval.Reader
	rawData             bool
	total, open, widest int64
}

// value weighs one of A2A's own objects and lists or, without own, a JSON value.
func (w *weigher) value(own bool) {
	switch w.Kind() {
	case '[':
		w.total += limit.ValueCost
		for range w.Elements {
			w.total += 2 * limit.ValueCost // a list is gathered, and then copied
			if own && w.Kind() != '{' {
				w.total += limit.PartCost
			}
			w.value(own)
		}
	case '{':
		w.object(own)
	default:
		w.Skip()
	}
}

func (w *weigher) object(own bool) {
	others := 0
	for name := range w.Members {
		switch known := own && isKnown(name); {
		case known && w.rawData && string(name) == "data":
			w.raw()
		case known:
			w.value(holdsOwn(name))
		default:
			others++
			w.value(false)
		}
	}
	if w.total += limit.PartCost; others > 0 {
		w.total += limit.MapCost(others) + int64(others)*openMemberCost
	}
}

func (w *weigher) raw() {
	switch w.Kind() {
	case '[':
		for range w.Elements {
			w.raw()
		}
	case '{':
		before := w.open
		for range w.Members {
			w.open++
			w.widest = max(w.widest, w.open)
			w.raw()
		}
		w.open = before
	case '0':
		if digits := w.Bytes(); len(digits) < 12 && bytes.ContainsAny(digits, "eE") {
			w.total += 2 * 21 // 1e20 is written out, in a text that has to grow for it
		}
	default:
		w.Skip()
	}
}
