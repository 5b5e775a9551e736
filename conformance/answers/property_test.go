package answers

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomTokens cuts a random answer at random characters. Its few words make tokens that repeat, or begin as others do.
func randomTokens(r *rand.Rand) (tokens []string) {
	words := []string{"5", "5", "55", " ", " ", "\n", "\n\n", "\t", ".", "a", "The", " ferry", "é", "e\u0301", "日本", "🙂", `"`, `\`, "{", "```"}
	var whole strings.Builder
	for range 10 + r.IntN(40) {
		whole.WriteString(words[r.IntN(len(words))])
	}
	longest := 1 << r.IntN(6)
	for rest := []rune(whole.String()); len(rest) > 0; {
		n := min(1+r.IntN(longest), len(rest))
		tokens, rest = append(tokens, string(rest[:n])), rest[n:]
	}
	return tokens
}

func TestARandomAnswerComesBackExactlyFromEveryShape(t *testing.T) {
	t.Parallel()
	for seed := range uint64(25) {
		tokens := randomTokens(rand.New(rand.NewPCG(seed, 0)))
		for _, r := range inEveryShape(tokens, nil) {
			for _, m := range r.modes() {
				t.Run(fmt.Sprint(seed, "/", r.name, "/", m), func(t *testing.T) {
					if playLibrary(t, serve(t, r, m)); t.Failed() {
						t.Logf("the tokens were %q", tokens)
					}
				})
			}
		}
	}
}
