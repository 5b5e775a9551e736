package limit

import (
	"io"
	"slices"
	"sync"
)

// Buffer is memory for one input at a time, which other inputs reuse.
type Buffer struct{ B []byte }

const segmentBytes = 64 << 10

var (
	buffers  Pool[Buffer]
	segments = sync.Pool{New: func() any { return new([segmentBytes]byte) }}
)

// Borrow returns an empty buffer of 32 KiB or more.
func Borrow() *Buffer {
	b := buffers.Get()
	b.B = slices.Grow(b.B[:0], 32<<10)
	return b
}

// Return gives the buffer up. Nothing may refer to its bytes any more.
func (b *Buffer) Return() { buffers.Put(b) }

// Fill appends what r gives until that ends or fails, or until enough, unless nil,
// accepts a read. It returns r's error, io.EOF too, or past if the buffer would
// hold more than most.
//
// Input that outgrows the buffer is gathered in segments and copied once. To
// double the buffer as it fills would allocate up to four times the input.
func (b *Buffer) Fill(r io.Reader, most int64, past error, enough func(read []byte) bool) (err error) {
	var spilled []*[segmentBytes]byte
	defer func() {
		for _, segment := range spilled {
			segments.Put(segment)
		}
	}()
	total, room := len(b.B), b.B[len(b.B):cap(b.B)]
	for done := false; !done && err == nil; {
		if len(room) == 0 {
			spilled = append(spilled, segments.Get().(*[segmentBytes]byte))
			room = spilled[len(spilled)-1][:]
		}
		var n int
		n, err = r.Read(room)
		done = enough != nil && enough(room[:n])
		if total, room = total+n, room[n:]; int64(total) > most {
			return past
		}
	}
	if b.B = b.B[:min(total, cap(b.B))]; len(b.B) < total {
		b.B = append(make([]byte, 0, total+total/16+segmentBytes), b.B...)
	}
	for _, segment := range spilled {
		b.B = append(b.B, segment[:min(segmentBytes, total-len(b.B))]...)
	}
	return err
}

// ReadAll reads r to its end, unless that is more than most bytes away.
func (b *Buffer) ReadAll(r io.Reader, most int64, option string) error {
	if err := b.Fill(r, most, &Error{Option: option, Max: most}, nil); err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken input
		return err
	}
	return nil
}

// ReadAll is [Buffer.ReadAll] into memory that the caller keeps.
func ReadAll(r io.Reader, most int64, option string) ([]byte, error) {
	b := Borrow()
	defer b.Return()
	if err := b.ReadAll(r, most, option); err != nil {
		return nil, err
	}
	return append([]byte{}, b.B...), nil
}
