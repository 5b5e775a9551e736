package profile

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"
)

// Names that the extension for keyed messages fixes.
const (
	OnceURI = "urn:a2agate:once:v1"
	// KeyMember is the member of a message's metadata that holds its key.
	KeyMember = OnceURI + ":key"
	// faultMember is the member of an ErrorInfo's metadata that holds a KeyFault.
	faultMember = "a2agateOnce"
)

// Once is an agent's offer to run a message once for each key. The zero value is no offer.
type Once struct {
	// Store names the agent's record of keys, and Window is how long it keeps one.
	Store  string
	Window time.Duration
}

// isWord reports whether s is from least to most characters of base64url.
func isWord(s string, least, most int) bool {
	return len(s) >= least && len(s) <= most && strings.Trim(s, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

func isStoreName(s string) bool { return isWord(s, 1, 64) }

// OnceOf returns a card's offer. One that is ill-formed, or made twice, is none.
func OnceOf(extensions []a2a.AgentExtension) (offer Once) {
	for _, e := range extensions {
		if e.URI != OnceURI {
			continue
		}
		store, _ := e.Params["store"].(string)
		window, _ := e.Params["window"].(string)
		seconds, err := strconv.ParseUint(window, 10, 31)
		if offer.Store != "" || err != nil || seconds == 0 || !isStoreName(store) {
			return Once{}
		}
		offer = Once{store, time.Duration(seconds) * time.Second}
	}
	return offer
}

// Extension returns the offer as a card declares it.
func (o Once) Extension() a2a.AgentExtension {
	return a2a.AgentExtension{URI: OnceURI, Params: map[string]any{"store": o.Store, "window": strconv.Itoa(int(o.Window / time.Second))}}
}

// NewKey returns a key of 128 random bits, or "" where there is no offer.
func (o Once) NewKey() string {
	if o.Store == "" {
		return ""
	}
	var random [16]byte
	rand.Read(random[:])
	return o.Store + "." + base64.RawURLEncoding.EncodeToString(random[:])
}

// StoreOf returns the store that a key is for, if the key is well formed.
func StoreOf(key string) (store string, ok bool) {
	store, random, _ := strings.Cut(key, ".")
	return store, isStoreName(store) && isWord(random, 22, 128)
}

// KeyFault is why an agent ran nothing for a keyed message.
type KeyFault string

// The faults, as an error's details name them.
const (
	// KeyUnknown is a key whose first attempt has an unknown fate.
	KeyUnknown KeyFault = "unknown"
	// KeyUnavailable is another store's key, or one that there is no room to record.
	KeyUnavailable KeyFault = "unavailable"
	// KeyReused is a key that came before with another message.
	KeyReused    KeyFault = "reused"
	KeyMalformed KeyFault = "malformed"
)

// Answer returns the error that an agent gives for f, on any binding.
func (f KeyFault) Answer() *a2a.Error {
	kind, says := a2a.ErrInvalidParams, "expected the message's key as a store's name, a dot and 22 to 128 characters of base64url"
	switch f {
	case KeyUnknown:
		kind, says = a2a.ErrInternalError, "what became of the first message under this key is unknown, and it was not run again"
	case KeyUnavailable:
		kind, says = a2a.ErrUnsupportedOperation, "the message's key can't be recorded here, so this attempt ran nothing"
	case KeyReused:
		says = "the message's key has been used for another message, so this one was not run"
	}
	return a2a.NewError(kind, says).WithErrorInfoMeta(map[string]string{faultMember: string(f)})
}

// KeyFaultOf returns the fault that an agent's error names, or "".
func KeyFaultOf(err error) KeyFault {
	answer, ok := errors.AsType[*a2a.Error](err)
	if !ok {
		return ""
	}
	for _, detail := range answer.TypedDetails {
		if detail.TypeURL != errordetails.ErrorInfoType {
			continue
		}
		switch metadata := detail.Value["metadata"].(type) {
		case map[string]string:
			return KeyFault(metadata[faultMember])
		case map[string]any:
			fault, _ := metadata[faultMember].(string)
			return KeyFault(fault)
		}
	}
	return ""
}
