package ledger_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/trust/sign/internal/ledger"
)

const base62 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

func draw(source *rand.Rand, alphabet string, length int) string {
	id := make([]byte, length)
	for i := range id {
		id[i] = alphabet[source.IntN(len(alphabet))]
	}
	return string(id)
}

// A few of any kind can't be told from a counter, as one that has only digits, or that ends in "-7", can't.
func TestIDsThatAreDrawnByChanceLookRandom(t *testing.T) {
	const drawn = 20_000
	for name, test := range map[string]struct {
		alphabet       string
		length, missed int // at most, in a thousand
	}{
		"16 of hex":        {base62[:16], 16, 4},
		"32 of hex":        {base62[:16], 32, 2},
		"16 of base 62":    {base62, 16, 25},
		"24 of base 62":    {base62, 24, 2},
		"24 of base 36":    {base62[:36], 24, 3},
		"nanoid":           {base62 + "-_", 21, 12},
		"43 of base64url":  {base62 + "-_", 43, 10},
		"the end of ULID":  {"0123456789ABCDEFGHJKMNPQRSTVWXYZ", 16, 10},
		"crypto/rand.Text": {"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 26, 12},
	} {
		source, missed := rand.New(rand.NewPCG(1, 2)), 0
		for i := range drawn {
			if !ledger.LooksRandom([]string{"", "task_", "run:"}[i%3] + draw(source, test.alphabet, test.length)) {
				missed++
			}
		}
		if t.Logf("%s: %d of %d are missed", name, missed, drawn); missed*1000 > test.missed*drawn {
			t.Fail()
		}
	}
}

func TestWordsAndCountersDoNotLookRandom(t *testing.T) {
	words := strings.Fields("task job pay invoice for acme corp order query export weekly report sync backup index agent " +
		"message request checkout workflow quiz zone my id prod eu west batch fix json http api")
	source, wrong := rand.New(rand.NewPCG(1, 2)), 0
	check := func(id string) {
		if ledger.LooksRandom(id) {
			if wrong++; wrong < 10 {
				t.Errorf("%q looks random", id)
			}
		}
	}
	for i := range 20_000 {
		var name []string
		for range 1 + source.IntN(5) {
			word := words[source.IntN(len(words))]
			name = append(name, []string{word, strings.ToUpper(word[:1]) + word[1:], strings.ToUpper(word)}[i%3])
		}
		prefix, n := strings.Join(name, []string{"", "-", "_", "."}[i%4]), source.IntN(1<<source.IntN(40))
		for _, format := range []string{"%s%.0s", "%s%s", "%s-%s", "%s%08s", "%s_20270104T120000Z%04s"} {
			check(fmt.Sprintf(format, prefix, fmt.Sprint(n%1000)))
		}
		check(fmt.Sprint(prefix, n))
		check(fmt.Sprintf("%016x", n))
		for _, format := range []string{"%s-%d", "%s_%d", "%s/%d", "%s:%d"} {
			check(fmt.Sprintf(format, draw(source, base62, 24), n))
		}
		check(fmt.Sprintf("%s%08d", draw(source, base62, 24), n%100_000))
	}
	for _, id := range []string{
		"", "1", "1798761600123456789", "a2a-k8s-task-0001", "invoice-2027Q1-b2b", "20270104T120000Z", "k8s-a2a-b2b-x509v3-eu1",
	} {
		check(id)
	}
	if wrong > 0 {
		t.Errorf("%d look random", wrong)
	}
}
