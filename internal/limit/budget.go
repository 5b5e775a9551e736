package limit

// About how much memory each thing takes besides its text. Decoders count these
// as they read, and a task counts them for as long as it holds the thing.
const (
	ValueCost     = 24 // an element of a list
	ContainerCost = 96
	PartCost      = 2 * ContainerCost
	MessageCost   = 2 * ContainerCost
)

// MapCost is what an object takes on top of ContainerCost. A Go map starts with room
// for eight members, and a larger one may be half empty.
func MapCost(members int) int64 { return int64(256 + 2*ValueCost*(members+max(members-8, 0))) }

// Size is about how much memory content takes.
type Size struct {
	// Text is the bytes of its strings and files, and Structure the cost of what holds them.
	Text, Structure int64
}

// Plus returns the size of both.
func (s Size) Plus(t Size) Size { return Size{s.Text + t.Text, s.Structure + t.Structure} }

// Minus undoes Plus.
func (s Size) Minus(t Size) Size { return Size{s.Text - t.Text, s.Structure - t.Structure} }

// Total returns the text and the structure together.
func (s Size) Total() int64 { return s.Text + s.Structure }

// Weight returns what the content counts for against Limits.TaskBytes.
func (s Size) Weight() int64 { return s.Text + s.Structure/swell }

// swell is how many times its limit content may take in memory.
const swell = 4

// Budget stops input that swells: a few bytes can spell an empty part or a map of
// one member, and cost fifty times as much once they are read. The zero value has
// no limit.
type Budget struct {
	// TaskBytes is the limit on content, which may take four times as much memory,
	// and a mebibyte at least.
	TaskBytes int64
	spent     int64
}

// Spend records a cost, and reports whether it is within the budget.
func (b *Budget) Spend(cost int64) bool {
	b.spent += cost
	return b.spent <= 1<<20 || b.spent/swell <= b.TaskBytes || b.TaskBytes == 0
}

// Err is the error for a cost that wasn't.
func (b *Budget) Err() error { return &Error{Option: "Limits.TaskBytes", Max: b.TaskBytes} }
