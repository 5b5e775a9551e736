package ledger

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
)

const (
	maxKeptReply = 1 << 20
	maxKeptID    = 4 << 10
	maxDepth     = 256 // past what the signer and the proxy accept
)

// Key is a message's key, or "" where it has none. It is a secret.
type Key string

// ParseKey returns the key that a message's metadata holds.
func ParseKey(member any) (Key, error) {
	key, _ := member.(string)
	if _, ok := profile.StoreOf(key); !ok {
		return "", profile.KeyMalformed.Answer()
	}
	return Key(key), nil
}

// TakeKey returns a message's key, and the message without it. It leaves the message
// that it is given as it is.
func TakeKey(message *a2a.Message) (Key, *a2a.Message, error) {
	member, keyed := message.Metadata[profile.KeyMember]
	if !keyed {
		return "", message, nil
	}
	key, err := ParseKey(member)
	if err != nil {
		return "", nil, err
	}
	bare := *message
	if bare.Metadata = nil; len(message.Metadata) > 1 {
		bare.Metadata = maps.Clone(message.Metadata)
		delete(bare.Metadata, profile.KeyMember)
	}
	return key, &bare, nil
}

func (k Key) recordID() string {
	sum := sha256.Sum256([]byte(k))
	return hexID("key/", sum[:])
}

// derive returns 256 bits that only a holder of the key can compute.
func (k Key) derive(purpose ...string) []byte {
	mac := hmac.New(sha256.New, []byte(k))
	_ = json.NewEncoder(mac).Encode(purpose) // strings encode, and a hash takes any write
	return mac.Sum(nil)
}

func (k Key) cipher() cipher.AEAD {
	block, _ := aes.NewCipher(k.derive("reply")) // neither fails for a key of 32 bytes
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// encrypt returns nil for a reply that can't be kept.
func (k Key) encrypt(reply *a2a.Message) []byte {
	if len(reply.Parts) == 0 || digest.Size(reply.Parts, reply.Metadata) > 16*maxKeptReply { // an estimate, to spare encoding it
		return nil
	}
	plain, err := wire.AppendEvent(nil, reply)
	if err != nil || len(plain) > maxKeptReply {
		return nil
	}
	return k.cipher().Seal(nil, nil, plain, nil)
}

func (k Key) decrypt(kept []byte) (a2a.Event, error) {
	plain, err := k.cipher().Open(nil, nil, kept, nil)
	if err != nil {
		return nil, err
	}
	reply, err := wire.Decoder{MaxDepth: maxDepth}.Decode(plain)
	return reply.Event, err
}

// keyRecord is all that is kept of a key. The zero value is that of a new one. With
// no task, no reply and no live lease, the first attempt's fate is unknown.
type keyRecord struct {
	// Message stands for what the key came with.
	Message []byte `json:"message"`
	// Attempt names the attempt that holds the key, which is alive until Lease, in Unix seconds.
	Attempt string `json:"attempt,omitempty"`
	Lease   int64  `json:"lease,omitempty"`

	Task  a2a.TaskID `json:"task,omitempty"`
	Reply []byte     `json:"reply,omitempty"` // encrypted
}

// step is what to do with a keyed message.
type step int

const (
	runIt step = iota
	awaitFirst
	answerAgain
	refuseReuse
	sayUnknown
)

// next is the profile's table of keyed messages.
func (r keyRecord) next(message []byte, now time.Time) step {
	switch {
	case r.Message == nil:
		return runIt
	case !hmac.Equal(r.Message, message):
		return refuseReuse
	case r.Task != "" || r.Reply != nil:
		return answerAgain
	case now.Unix() < r.Lease:
		return awaitFirst
	}
	return sayUnknown
}

// settled returns the record of an attempt that wasn't turned away. Its answer is nil if none came.
func settled(message []byte, key Key, answer a2a.Event) keyRecord {
	done := keyRecord{Message: message}
	if reply, direct := answer.(*a2a.Message); direct {
		done.Reply = key.encrypt(reply)
	} else if answer != nil && len(answer.TaskInfo().TaskID) <= maxKeptID {
		done.Task = answer.TaskInfo().TaskID
	}
	return done
}
