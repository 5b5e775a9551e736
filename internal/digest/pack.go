package digest

import (
	"math"
	"slices"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// packed holds short parts that are only text, as most of a stream's are, in a quarter of the memory that they take as parts.
type packed struct {
	// full and open have each text after a byte that gives its length. They are filled and never copied.
	full  []string
	open  strings.Builder
	count int
}

// maxBlock bounds the room that is held and not yet used.
const maxBlock = 32 << 10

// add reports whether it could take the part.
func (p *packed) add(part *a2a.Part) bool {
	if part == nil || part.Metadata != nil || part.Filename != "" || part.MediaType != "" {
		return false
	}
	text, ok := part.Content.(a2a.Text)
	if !ok || len(text) > math.MaxUint8 {
		return false
	}
	if size := p.open.Cap(); size-p.open.Len() <= len(text) {
		p.closeBlock()
		p.open.Grow(min(max(size*3/2, 1+math.MaxUint8), maxBlock))
	}
	p.open.WriteByte(byte(len(text)))
	p.open.WriteString(string(text))
	p.count++
	return true
}

func (p *packed) closeBlock() {
	if p.open.Len() > 0 {
		p.full = append(p.full, p.open.String())
	}
	p.open.Reset()
}

// moveTo appends the parts that are held. With none, it writes to nothing.
func (p *packed) moveTo(parts *a2a.ContentParts) {
	if p.count == 0 {
		return
	}
	p.closeBlock()
	made := make([]a2a.Part, 0, p.count)
	*parts = slices.Grow(*parts, p.count)
	for _, block := range p.full {
		for block != "" {
			end := 1 + int(block[0])
			made, block = append(made, a2a.Part{Content: a2a.Text(block[1:end])}), block[end:]
			*parts = append(*parts, &made[len(made)-1])
		}
	}
	*p = packed{}
}
