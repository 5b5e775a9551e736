package answer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/lazy"
	"github.com/a2agate/a2agate/internal/limit"
)

func partSize(p *a2a.Part) int64 { return limit.PartCost + int64(digest.Size([]*a2a.Part{p}, nil)) }

// text is one text that an agent gives in pieces, each either the next token or all of it so far.
type text struct {
	place    *a2a.Part
	all      strings.Builder
	id, last string // of the latest piece
	pieces   int    // in all
	solid    int    // how many of those are more than space
	// opening is the first word of the text before this one.
	opening string
	// growths counts the pieces that began with the whole of the one before, for as long as each has.
	growths           int
	oneID, cutAtSpace bool
}

func (t *text) add(id, piece string) {
	all := t.all.String()
	rising := t.pieces > 0 && t.growths >= 0 && strings.HasPrefix(piece, t.last)
	switch {
	case rising && len(piece) > len(t.last):
		t.growths++
	case t.pieces > 0 && (!rising || t.growths == 0):
		t.growths = -1
	}
	// One short piece may start with the one before by chance, as "10" does after "1".
	again := t.pieces == 1 && len(all) >= sure && strings.HasPrefix(piece, all) && (piece != all || strings.TrimSpace(all) == all)
	if again || t.growths >= 2 {
		t.all.Reset()
		t.pieces, t.solid = 0, 0
	} else if t.pieces > 0 && (piece[0] == ' ' || strings.HasSuffix(all, " ")) {
		t.cutAtSpace = true
	}
	if t.all.WriteString(piece); strings.TrimSpace(piece) != "" {
		t.solid++
	}
	t.id, t.last, t.pieces, t.oneID = id, piece, t.pieces+1, id == t.id
}

// String returns the text once, where its last piece gives all of it again.
func (t *text) String() string {
	all := t.all.String()
	before := all[:len(all)-len(t.last)]
	grew := t.growths == 1 && (len(before) >= shortest || t.oneID && strings.ContainsFunc(before, unicode.IsLetter))
	if grew || t.solid > 2 && len(t.last) >= shortest && sameText(before, t.last) {
		return t.last
	}
	return all
}

// isNote reports whether the text is one message that plainly says only that work goes on.
func (t *text) isNote() bool { return t.pieces == 1 && t.growths < 1 && isProgress(t.last) }

// endsBefore reports whether a piece begins another message. Between the tokens of one
// text there is a space wherever a sentence ends, and between two messages there is none.
func (t *text) endsBefore(id, piece string) bool {
	all, next, sameID := t.String(), firstRune(piece), id != "" && id == t.id
	value := unicode.IsDigit(next) || next == '{' // as a number or JSON begins
	switch {
	case strings.HasPrefix(piece, t.last) || strings.HasPrefix(piece, all): // it may be all the text so far
		return false
	case t.isNote() && (!sameID || isPhrase(piece)):
		return unicode.IsUpper(next) || value || endsSentence(all) && !unicode.IsSpace(next) && next != '.'
	case spaceBetween(all, piece):
		return false
	case t.pieces == 1 && firstWord(all) != "" && (firstWord(all) == firstWord(piece) || firstWord(all) == t.opening):
		return true // as "Step 2" does after "Step 1", and whatever comes after that
	case t.pieces == 1 && !sameID && isPhrase(all) && unicode.IsLower(lastRune(all)) && value:
		return true
	case !unicode.IsUpper(next) || sameID && t.growths < 1 && (t.pieces > 1 || !isPhrase(piece)):
		return false
	case endsSentence(all):
		return t.pieces == 1 && isPhrase(all) || IsSentence(piece)
	}
	return t.pieces == 1 && isPhrase(all) && isPhrase(piece) && !unicode.IsUpper(lastRune(all))
}

// goesOnWith reports whether a piece can only be this text's next token.
func (t *text) goesOnWith(id, piece string) bool {
	all, first := t.String(), firstRune(piece)
	switch {
	case t.pieces == 1:
		return first == ' ' && !t.isNote() && !endsSentence(all)
	case first == ' ' || strings.HasSuffix(all, " ") && !isPhrase(piece) || strings.TrimFunc(piece, unicode.IsPunct) == "":
		return true
	}
	return !unicode.IsUpper(first) && (id != "" && id == t.id || t.cutAtSpace && !endsSentence(all) && len(piece) < sure)
}

// firstWord returns the word that begins a text of several, or "".
func firstWord(s string) string {
	if word, _, several := strings.Cut(s[:min(len(s), maxNote)], " "); several && len(word) >= shortest && unicode.IsLetter(firstRune(word)) {
		return word
	}
	return ""
}

func firstRune(s string) rune {
	r, _ := utf8.DecodeRuneInString(s)
	return r
}

func lastRune(s string) rune {
	r, _ := utf8.DecodeLastRuneInString(s)
	return r
}

func endsSentence(s string) bool { return strings.ContainsRune(".!?…", lastRune(s)) }

func isPhrase(s string) bool { return unicode.IsUpper(firstRune(s)) && strings.Contains(s, " ") }

// IsSentence reports whether a text begins and ends as a whole sentence does.
func IsSentence(s string) bool {
	return len(s) >= 5 && unicode.IsUpper(firstRune(s)) && endsSentence(s)
}

const maxNote = 100

var (
	trailsOff = lazy.Regexp(`(?i)^\pL.*[\pL\pN](\.\.\.|…)$`)
	progress  = lazy.Regexp(`(?i)^(\d+ ?%|(one moment|just a (moment|second)|please wait|` +
		`(work|think|look|search|check|start|load|fetch|generat|analy[sz])ing( on it| it up| into it)?|` +
		`processing( (your |the )?(request|task))?|(task )?(started|submitted|received))(,? please)?[.!]?)$`)
	closing = lazy.Regexp(`(?i)^((the )?(task|request|work) )?(is )?(done|completed?|finished)( successfully)?[.!]?$`)
)

// isProgress reports whether a whole message plainly says only that work goes on: it
// is one short line that trails off, or one of the phrases that agents use for that.
func isProgress(s string) bool {
	if strings.HasSuffix(s, "...") || strings.HasSuffix(s, "…") {
		return len(s) <= maxNote && trailsOff().MatchString(s)
	}
	// Most tokens of a stream are shorter than any phrase, and are spared the search.
	return len(s) <= maxNote && (len(s) >= len("working") || strings.HasSuffix(s, "%")) && progress().MatchString(s)
}

func isClosing(s string) bool { return len(s) <= maxNote && closing().MatchString(s) }

// Substance returns a message's text, unless that is only space or a note of progress.
func Substance(m *a2a.Message) string {
	if said := sectionOf(m).text; m != nil && m.Role != a2a.MessageRoleUser && !isProgress(said) {
		return strings.TrimSpace(said)
	}
	return ""
}
