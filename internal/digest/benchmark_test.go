package digest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/wire"
)

// Benchmark64KiBOfData reads rows whose members are in the digest's order, as Go writes them, or in another.
func Benchmark64KiBOfData(b *testing.B) {
	for _, c := range [][2]string{
		{"sorted", `{"density":%[2]v,"id":%[1]d,"name":"cell %016[1]d","source":"lab-notes","stable":true,"tags":["solid","sulfide"]}`},
		{"unsorted", `{"id":%[1]d,"name":"cell %016[1]d","density":%[2]v,"stable":true,"tags":["solid","sulfide"],"source":"lab-notes"}`},
	} {
		rows := make([]string, 512)
		for i := range rows {
			rows[i] = fmt.Sprintf(c[1], i, float64(i)*0.37+240)
		}
		text := []byte(`{"message":{"parts":[{"data":{"rows":[` + strings.Join(rows, ",") + `]}}]}}`)
		hash := func(b *testing.B) any {
			reply, err := wire.Decoder{Strict: true, MaxDepth: 128, RawData: true}.Decode(text)
			if err != nil {
				b.Fatal(err)
			}
			m := reply.Event.(*a2a.Message)
			if _, err := digest.Message(m); err != nil {
				b.Fatal(err)
			}
			return m.Parts[0].Data()
		}
		b.Run(c[0]+"/read and hash", func(b *testing.B) {
			for b.Loop() {
				hash(b)
			}
		})
		b.Run(c[0]+"/into a struct", func(b *testing.B) {
			for data := hash(b); b.Loop(); {
				var table struct {
					Rows []struct {
						ID           int
						Name, Source string
						Density      float64
						Stable       bool
						Tags         []string
					}
				}
				if err := jsonval.Into(data, &table); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
