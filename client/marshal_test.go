package client_test

import (
	"testing"

	"github.com/a2agate/a2agate/client"
)

func TestAStoredMessageIsWrittenAgainByteForByte(t *testing.T) {
	const stored = `{"message":{"messageId":"m1","role":"ROLE_AGENT","parts":[{"text":""},{"raw":"","filename":"empty"},` +
		`{"data":[[],{},null,0.1,12345678901234567890],"metadata":{"k":"<&>"}}]}}`
	m, err := client.UnmarshalMessage([]byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	if written, err := client.MarshalMessage(m); err != nil || string(written) != stored {
		t.Errorf("got %s, %v", written, err)
	}
}
