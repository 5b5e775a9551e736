package ledger

import (
	"math/bits"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// mayRecur reports whether another task could be given a task's ids. A random context is no help, since a later message may name it.
func mayRecur(task a2a.TaskID) bool {
	return !strings.HasPrefix(string(task), replyPrefix) && !LooksRandom(string(task))
}

// LooksRandom is true of an id that ends in a UUID, or in 16 or more letters and digits that mingle.
// It is false of words, and of a counter after any prefix.
func LooksRandom(id string) bool {
	if endsInUUID(id) {
		return true
	}
	length, changes := 0, 0
	for i := len(id) - 1; i >= 0 && isAlphanumeric(id[i]); i-- {
		if length++; length > 1 && isDigit(id[i]) != isDigit(id[i+1]) {
			changes++
		}
	}
	return length >= 16 && changes >= 4
}

func isDigit(c byte) bool { return unicode.IsDigit(rune(c)) }

func isAlphanumeric(c byte) bool {
	return c < unicode.MaxASCII && (isDigit(c) || unicode.IsLetter(rune(c)))
}

// endsInUUID leaves out the versions that are made of a name, and a counter in a UUID's shape.
func endsInUUID(id string) bool {
	const length, version = 36, 14
	if len(id) < length {
		return false
	}
	uuid := id[len(id)-length:]
	if uuid[8] != '-' || uuid[13] != '-' || uuid[18] != '-' || uuid[23] != '-' || !strings.ContainsRune("1467", rune(uuid[version])) {
		return false
	}
	var symbols uint64
	for _, c := range []byte(uuid) {
		symbols |= 1 << (c % 64)
	}
	return bits.OnesCount64(symbols) > 8
}
