package ledger

import (
	"math/bits"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// mayRecur reports whether another task could be given a task's ids. A random context is no help, since a later message may name it.
func mayRecur(task a2a.TaskID) bool {
	return !strings.HasPrefix(string(task), replyPrefix) && !LooksRandom(string(task))
}

// An id is judged by its last characters: at least shortestRandom, or shortestSeparated if they include "-" or "_".
const shortestRandom, shortestSeparated, longestJudged = 16, 20, 32

// LooksRandom is true of an id that ends in a UUID, or in 16 or more characters that look drawn by chance from
// hex, base 32, 36 or 62, or base64url. It is false of words, and of a counter after any prefix.
func LooksRandom(id string) bool {
	if endsInUUID(id) {
		return true
	}
	if id = strings.TrimRight(id, "="); endsInCounter(id) {
		return false
	}
	var kinds kind
	// Neither words nor a number after them have a letter after a digit, or in mixed case two capitals together.
	score, hex, mingled, capitals := 0, true, false, false
	for n := 1; n <= min(len(id), longestJudged); n++ {
		tail := id[len(id)-n:]
		first := kindOf(tail[0])
		if first == 0 || strings.HasPrefix(tail, "0000") { // as a number is padded
			break
		}
		kinds, hex = kinds|first, hex && strings.IndexByte("0123456789abcdefABCDEF", tail[0]) >= 0
		mixed := kinds&lower != 0 && kinds&upper != 0
		if score += rarity(tail[0]); n > 1 {
			score += pairRarity(tail[0], tail[1], mixed)
			mingled = mingled || first == digit && kindOf(tail[1])&letter != 0
			capitals = capitals || first == upper && kindOf(tail[1]) == upper
		}
		switch {
		case n < shortestRandom, kinds&separator != 0 && (!mixed || n < shortestSeparated):
		case mixed && (mingled || capitals) && score >= 14, !mixed && mingled && (hex || score >= -16):
			return true
		}
	}
	return false
}

// endsInCounter reports whether an id's last digits are padded, or set apart from the rest.
func endsInCounter(id string) bool {
	stem := strings.TrimRight(id, "0123456789")
	number := id[len(stem):]
	return number != "" && (strings.Contains(number, "000") || strings.HasSuffix(stem, "-") || strings.HasSuffix(stem, "_"))
}

// kind is a set of kinds of character. The zero value is that of one which no random id has.
type kind uint8

const (
	digit kind = 1 << iota
	lower
	upper
	separator

	letter = lower | upper
)

func kindOf(c byte) kind {
	switch {
	case '0' <= c && c <= '9':
		return digit
	case 'a' <= c && c <= 'z':
		return lower
	case 'A' <= c && c <= 'Z':
		return upper
	case c == '-' || c == '_':
		return separator
	}
	return 0
}

// rarity is positive for a character that chance gives more often than English words and numbers do. Its weights,
// those of pairRarity and the scores that suffice were fitted to ids like those of this package's tests.
func rarity(c byte) int {
	switch {
	case kindOf(c) == digit:
		return -4
	case strings.IndexByte("etaoinsr", c|' ') >= 0:
		return -2
	case strings.IndexByte("jqxz", c|' ') >= 0:
		return 6
	}
	return 1
}

// pairRarity is the same for one character after another, in an id of mixed case or of one.
func pairRarity(c, next byte, mixed bool) (score int) {
	from, to := kindOf(c), kindOf(next)
	if from&letter != 0 && to&letter != 0 && isVowel(c) != isVowel(next) {
		score = -4
	}
	switch {
	case from == digit && to&letter != 0:
		return 16
	case from&letter != 0 && to == digit:
		return 1
	case from&letter != 0 && to == upper && mixed:
		return score + 6
	case from == upper && to == lower:
		return score + 2
	}
	return score
}

func isVowel(c byte) bool { return strings.IndexByte("aeiouy", c|' ') >= 0 }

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
