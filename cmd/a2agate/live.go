package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/digest"
)

// liveText writes what --stream shows as running text, and remembers it, so that
// what an agent gives again, or the result repeats, is shown once.
type liveText struct {
	*printer
	// spoken and written have the latest text of each role, from messages and from artifacts.
	spoken, written map[answer.Role]*run
	open            *run // the last to be written to
	block           int  // the number of its block
	artifacts       map[artifactText]*strings.Builder
	last            *a2a.Artifact
	final           *a2a.Artifact // one that waits for the result
	held            []func()      // writes that wait for the end of a sentence
	// shown has the digest of each text that has ended, and of each other part.
	shown map[[sha256.Size]byte]bool
	size  int64
	// replayed says that the artifacts have been given again from their start.
	replayed bool
}

// run is one text, which may have come in several messages or artifacts.
type run struct {
	strings.Builder
	tokens answer.Running
	from   a2a.ArtifactID
	pieces int
}

type artifactText struct {
	id   a2a.ArtifactID
	role answer.Role
}

func newLiveText(p *printer) *liveText {
	return &liveText{
		printer: p, spoken: map[answer.Role]*run{}, written: map[answer.Role]*run{},
		artifacts: map[artifactText]*strings.Builder{}, shown: map[[sha256.Size]byte]bool{},
	}
}

// full reports whether more is remembered than any result could repeat.
func (l *liveText) full() bool { return l.size/2 > l.limits.TaskBytes }

func textKey(role answer.Role, text string) [sha256.Size]byte {
	return sha256.Sum256([]byte(role.String() + ":" + strings.TrimSpace(text)))
}

// piece is a part with its role. Text parts of one role that follow one another are one piece.
type piece struct {
	*a2a.Part
	role answer.Role
}

func piecesOf(a *a2a.Artifact) (pieces []piece) {
	var joined strings.Builder
	for _, part := range a.Parts {
		if part == nil {
			continue
		}
		role := answer.RoleIn(part, a)
		text, isText := part.Content.(a2a.Text)
		if role == answer.Draft && text == "" || isText && text == "" {
			continue
		} else if role == answer.Draft {
			role = answer.Said
		}
		if n := len(pieces); isText && n > 0 && pieces[n-1].role == role && pieces[n-1].Text() != "" {
			pieces = pieces[:n-1]
		} else {
			joined.Reset()
		}
		if joined.WriteString(string(text)); isText {
			part = a2a.NewTextPart(joined.String())
		}
		pieces = append(pieces, piece{part, role})
	}
	return pieces
}

// begin ends the run of a role, and returns the next.
func (l *liveText) begin(runs map[answer.Role]*run, role answer.Role) *run {
	l.end(runs[role], role)
	runs[role] = new(run)
	return runs[role]
}

func (l *liveText) end(r *run, role answer.Role) {
	if r != nil {
		l.write(r, role, r.tokens.Rest(), func() {})
		l.shown[textKey(role, r.String())], l.size = true, l.size+sha256.Size
	}
}

// write adds to a run, in the block that is open if that is the run's own.
func (l *liveText) write(r *run, role answer.Role, text string, heading func()) {
	if text == "" {
		return
	}
	r.WriteString(text)
	l.size, r.pieces = l.size+int64(len(text)), r.pieces+1
	l.show(r, role, func() {
		if !l.isOpen(r) {
			if !role.Aside() {
				heading()
			}
			l.text.beginBlock(l.blockLabel(role, "Text", l.signs()))
		}
		l.text.addToBlock(text)
	})
}

// show calls write for a run, or with none for a part that isn't text. An aside waits
// while a sentence of the answer is unfinished.
func (l *liveText) show(r *run, role answer.Role, write func()) {
	l.held = append(l.held, func() {
		write()
		l.open, l.block = r, l.text.blocks
	})
	said := l.isOpen(l.spoken[answer.Said]) || l.isOpen(l.written[answer.Said])
	switch n := len(l.held) - 1; {
	case said && r == l.open:
		write()
		l.held = l.held[:n]
	case !said || !role.Aside() || answer.IsSentence(l.open.String()):
		l.release()
	}
}

// isOpen reports whether nothing has been written since a run's last text.
func (l *liveText) isOpen(r *run) bool {
	return r != nil && r == l.open && l.text.inBlock && l.text.blocks == l.block
}

func (l *liveText) release() {
	for _, write := range l.held {
		write()
	}
	l.held = nil
}

// other writes a part that isn't text. With once, it passes over one that has been shown.
func (l *liveText) other(p piece, once bool, heading func()) {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %x %s", p.Filename, p.URL(), sha256.Sum256(p.Raw()), indented(p.Data())))
	if once && l.shown[key] {
		return
	}
	l.shown[key], l.size = true, l.size+sha256.Size+int64(digest.Size([]*a2a.Part{p.Part}, nil))
	l.show(nil, p.role, func() {
		if !p.role.Aside() {
			heading()
		}
		l.renderPart(p.Part, p.role, l.signs())
	})
}

// message writes a message of a task at work.
func (l *liveText) message(m *a2a.Message) {
	if m = answer.Marked(m); m == nil {
		return
	}
	heading := sync.OnceFunc(func() { l.renderMessageHeading(l.unverifiedLabel("Message"), m) })
	for _, p := range piecesOf(&a2a.Artifact{Parts: m.Parts, Metadata: m.Metadata}) {
		r := l.spoken[p.role]
		if p.Text() == "" {
			l.other(p, false, heading)
			continue
		} else if r == nil || r.tokens.Begins(m.ID, p.Text()) {
			r = l.begin(l.spoken, p.role)
		}
		l.write(r, p.role, r.tokens.Add(m.ID, p.Text()), heading)
		if answer.IsSentence(p.Text()) {
			l.shown[textKey(p.role, p.Text())] = true
		}
	}
}

// chunk writes what is new in a piece of an artifact. A question waits for the result, which has it in words.
// So does a draft's final artifact, since only the whole of it shows what it repeats.
func (l *liveText) chunk(a *a2a.Artifact, appended bool) {
	if l.final != nil && a.ID == l.final.ID || l.last != nil && answer.Supersedes(a, l.last) {
		l.final = a
		return
	}
	heading := sync.OnceFunc(func() {
		if !appended || l.last == nil || l.last.ID != a.ID {
			l.renderArtifactHeading(l.unverifiedLabel("Artifact"), a)
		}
	})
	for _, p := range piecesOf(a) {
		switch {
		case p.role == answer.Asked:
		case p.Text() == "":
			l.other(p, !appended, heading)
		default:
			l.artifactText(a, p, appended, heading)
		}
	}
	l.last = a
}

func (l *liveText) artifactText(a *a2a.Artifact, p piece, appended bool, heading func()) {
	key, text, r := artifactText{a.ID, p.role}, p.Text(), l.written[p.role]
	before := cmp.Or(l.artifacts[key], new(strings.Builder))
	l.artifacts[key] = before
	goesOn := r != nil && r.from == a.ID && (appended || isDraft(a))
	if rest, grew := strings.CutPrefix(text, before.String()); !appended && !goesOn && grew && before.Len() > 0 {
		text, goesOn, appended = rest, r.from == a.ID, true
	} else if !appended {
		before.Reset()
	}
	if before.WriteString(text); text == "" {
		return
	}
	if !goesOn {
		if again, rest := l.repeated(p.role, text); again != nil {
			l.write(again, p.role, rest, heading)
			return
		}
		if r == nil || l.last == nil || l.last.ID == a.ID || !appended && !answer.Follows(r.String(), l.last, a) ||
			appended && (before.Len() > len(text) || l.last.Name != a.Name) {
			r = l.begin(l.written, p.role)
		}
	}
	r.from = a.ID
	l.write(r, p.role, text, heading)
}

func isDraft(a *a2a.Artifact) bool { return answer.RoleOf(new(a2a.Part), a.Metadata) == answer.Draft }

// repeated returns the run of tokens or messages that a text gives again, if any, and what the text adds to it.
func (l *liveText) repeated(role answer.Role, text string) (_ *run, rest string) {
	for _, r := range []*run{l.written[role], l.spoken[role]} {
		if r == nil || r.pieces < 2 && r != l.spoken[role] {
			continue
		}
		l.write(r, role, r.tokens.Rest(), func() {})
		if rest, again := answer.Beyond(r.String(), text); again && (rest == "" || l.isOpen(r)) {
			return r, rest
		}
	}
	return nil, text
}

// stands reports whether the task still has each artifact that was shown. If not, it says so.
func (l *liveText) stands(artifacts []*a2a.Artifact) bool {
	kept := map[a2a.ArtifactID]bool{}
	for _, a := range artifacts {
		kept[a.ID] = true
	}
	for key := range l.artifacts {
		if l.replayed && !kept[key.id] {
			l.withdraw()
			return false
		}
	}
	return true
}

func (l *liveText) endRuns() {
	for _, role := range []answer.Role{answer.Said, answer.Thought, answer.Tool} {
		l.end(l.spoken[role], role)
		l.end(l.written[role], role)
	}
}

// close writes what has been held back, when no result is to come through conclude.
func (l *liveText) close() {
	if l != nil {
		l.endRuns()
		l.release()
	}
}

// conclude writes what a result has that hasn't been shown.
func (l *liveText) conclude(c content) {
	l.endRuns()
	for key, text := range l.artifacts {
		l.shown[textKey(key.role, text.String())] = true
	}
	for _, a := range slices.Concat(c.asides, c.artifacts) {
		l.remainder(a, func() { l.renderArtifactHeading("Artifact", a) })
	}
	if m := c.message; m != nil {
		l.remainder(&a2a.Artifact{Parts: m.Parts}, func() { l.renderMessageHeading("Message", m) })
	}
	l.release()
}

func (l *liveText) remainder(a *a2a.Artifact, heading func()) {
	heading = sync.OnceFunc(heading)
	unseen := *a // a gathered message has a part for each text
	unseen.Parts = slices.DeleteFunc(slices.Clone(a.Parts), func(p *a2a.Part) bool { return l.hasShown(piece{p, answer.RoleIn(p, a)}) })
	if slices.ContainsFunc(unseen.Parts, func(p *a2a.Part) bool { return p.Text() != "" }) {
		unseen.Parts = a.Parts
	}
	for _, p := range piecesOf(&unseen) {
		if p.Text() == "" {
			l.other(p, true, heading)
		} else if !l.hasShown(p) {
			r, rest := l.repeated(p.role, p.Text())
			l.write(cmp.Or(r, new(run)), p.role, rest, heading)
		}
	}
}

func (l *liveText) hasShown(p piece) bool {
	return p.Text() != "" && l.shown[textKey(p.role, p.Text())]
}
