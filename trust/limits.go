package trust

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
