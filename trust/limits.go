package trust

import "cmp"

// Limits bound what an agent can make a client read. Sizes count decompressed
// bytes. A field that is zero or less takes its default.
type Limits struct {
	CardBytes      int64 // a card or a key set; 1 MiB
	ReplyBytes     int64 // a response or an event; 64 MiB
	TaskBytes      int64 // one task's content; 256 MiB
	JSONDepth      int   // 128
	ChainLinks     int   // certificates in one delegation chain; 8
	CardSignatures int   // 8
}

// WithDefaults fills in the fields that are not set.
func (l Limits) WithDefaults() Limits {
	return Limits{
		CardBytes:      cmp.Or(max(l.CardBytes, 0), 1<<20),
		ReplyBytes:     cmp.Or(max(l.ReplyBytes, 0), 64<<20),
		TaskBytes:      cmp.Or(max(l.TaskBytes, 0), 256<<20),
		JSONDepth:      cmp.Or(max(l.JSONDepth, 0), 128),
		ChainLinks:     cmp.Or(max(l.ChainLinks, 0), 8),
		CardSignatures: cmp.Or(max(l.CardSignatures, 0), 8),
	}
}
