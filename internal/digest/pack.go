package digest

import (
	"math"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// packed holds short parts that are only text, as most of a stream's are, in a quarter of the memory that they take as parts.
type packed struct {
	texts []byte // each after a byte that gives its length
	count int
}

// add reports whether it could take the part.
func (p *packed) add(part *a2a.Part) bool {
	if part == nil || part.Metadata != nil || part.Filename != "" || part.MediaType != "" {
		return false
	}
	text, ok := part.Content.(a2a.Text)
	if !ok || len(text) > math.MaxUint8 {
		return false
	}
	if cap(p.texts)-len(p.texts) <= len(text) {
		p.texts = slices.Grow(p.texts, len(p.texts)/2+len(text)+1) // append alone grows a large buffer by only a quarter
	}
	p.texts, p.count = append(append(p.texts, byte(len(text))), text...), p.count+1
	return true
}

// moveTo appends the parts that are held. With none, it writes to nothing.
func (p *packed) moveTo(parts *a2a.ContentParts) {
	if p.count == 0 {
		return
	}
	texts, made := string(p.texts), make([]a2a.Part, p.count)
	*parts, *p = slices.Grow(*parts, p.count), packed{}
	for i := range made {
		end := 1 + int(texts[0])
		made[i].Content, texts = a2a.Text(texts[1:end]), texts[end:]
		*parts = append(*parts, &made[i])
	}
}
