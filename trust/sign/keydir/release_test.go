package keydir_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust/sign/keydir"
)

// The first release's "keys init" and "keys rotate" wrote the folder, which is never edited.
func TestTheFirstReleasesKeyFolderOpens(t *testing.T) {
	const dir = "testdata/v1"
	keys, err := keydir.Load(dir)
	wiretest.Check(t, err)
	if published := pki.Must(keys.JWKS()); !bytes.Equal(published, content(dir, "jwks.json")) || len(keys.Seal) != 2 {
		t.Fatalf("found %d seal keys, and the card keys %s", len(keys.Seal), published)
	}
	for i, want := range []struct {
		issuer string
		until  time.Time
	}{{issuer, time.Date(2027, 2, 1, 18, 54, 59, 0, time.UTC)}, {issuer: "next.example"}} {
		leaf := keys.Seal[i].Chain[0]
		if key := keys.Seal[i]; leaf.DNSNames[0] != want.issuer || !key.Until.Equal(want.until) || !pki.Certifies(leaf, key.Signer) {
			t.Errorf("key %d is for %v until %v", i+1, leaf.DNSNames, key.Until)
		}
	}
}
