package bolt

import "testing"

// IndexOften makes a round of indexing follow every few changes, until the test ends.
func IndexOften(t *testing.T) {
	usual := pairsPerRound
	pairsPerRound = 20
	t.Cleanup(func() { pairsPerRound = usual })
}
