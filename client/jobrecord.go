package client

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/streaming"
)

// jobRecord is what a JobStore holds.
type jobRecord struct {
	Version int `json:"version"`
	// Sends counts the decisions to send a message, to repeat one or to withdraw one.
	// SentAt is when the last message left.
	Sends  int       `json:"sends"`
	SentAt time.Time `json:"sentAt,omitzero"`
	// Contents has a digest for each of the checkpoint's requests. With none, the name is free.
	Contents   []string   `json:"contents"`
	Checkpoint Checkpoint `json:"checkpoint"`
	// TurnedAway is the digest of the message that the checkpoint names so.
	TurnedAway string `json:"turnedAway,omitempty"`

	raw []byte // as stored
}

// storeTimeout bounds a read of the store, which a verdict needs even when its context has ended.
const storeTimeout = 30 * time.Second

func (n jobName) load(ctx context.Context) (r jobRecord, err error) {
	if n.name == "" || n.store == nil {
		return r, errors.New("a job needs a name and a store")
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	if r.raw, err = n.store.Load(ctx, n.name); err != nil {
		return r, n.fault(err)
	}
	if r.raw == nil {
		return r, nil
	}
	if json.Unmarshal(r.raw, &r) != nil || r.Version != 1 || len(r.Contents) != len(r.Checkpoint.Requests) {
		return r, n.fault(errors.New("its record is damaged, or of a later version than 1"))
	}
	return r, nil
}

func (r jobRecord) find(messageID string) int {
	return slices.IndexFunc(r.Checkpoint.Requests, func(sent streaming.Request) bool { return sent.MessageID == messageID })
}

// holds reports whether the message at a place has m's content, whatever m's id.
func (r jobRecord) holds(place int, m *a2a.Message) bool {
	sum, err := contentOf(r.Checkpoint.Requests[place].MessageID, m)
	return err == nil && sum == r.Contents[place]
}

// turnedAway reports whether m has the content of the message that a gateway last turned away.
func (r jobRecord) turnedAway(m *a2a.Message) bool {
	if r.TurnedAway == "" {
		return false
	}
	sum, err := contentOf(r.Checkpoint.TurnedAway, m)
	return err == nil && sum == r.TurnedAway
}

// inFlight reports whether the last message's sender may yet store its answer.
func (r jobRecord) inFlight() bool {
	c := r.Checkpoint
	return len(c.Requests) > 0 && c.Requests[len(c.Requests)-1].Uncertain && c.Ended == nil && (c.TaskID == "" || c.Unanswered)
}

// overtakes reports whether r has a message, a task or an end that known lacks.
func (r jobRecord) overtakes(known jobRecord) bool {
	theirs, ours := r.Checkpoint, known.Checkpoint
	return !slices.Equal(r.Contents, known.Contents) || r.TurnedAway != known.TurnedAway ||
		len(r.Contents) > 0 && (!theirs.FirstSent.Equal(ours.FirstSent) ||
			theirs.TaskID != "" && theirs.TaskID != ours.TaskID || theirs.Ended != nil && ours.Ended == nil)
}

// contentOf returns a digest of all that a message says. The profile's digest won't
// do: it rounds big integers, and leaves metadata out.
func contentOf(id string, m *a2a.Message) (string, error) {
	named := *m
	named.ID = id
	written, err := json.Marshal(named)
	if err != nil {
		return "", err
	}
	value, err := jsonval.From(json.RawMessage(written)) // as maps, whose members are written in order
	if err != nil {
		return "", err
	}
	written, err = json.Marshal(value)
	return digest.Bytes(written), err
}
