package customers_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/digest"
	"github.com/a2agate/a2agate/internal/profile"
)

// patience bounds a call that would otherwise hang.
const patience = 30 * time.Second

// visit is one customer's run of the script, at one URL.
type visit struct {
	customer
	server                      server
	ctx                         context.Context
	url, webhook, authorization string
	binding                     a2a.TransportProtocol
	// onceOpen, if set, runs when the next step has had its first result.
	onceOpen func()

	transcript []outcome
}

// outcome is what a customer saw of one step.
type outcome struct {
	step, saw string
	// missing is what the step expected, and didn't see.
	missing []string
	sealed  bool
}

// step runs a call, notes its outcome, and returns the id of its task. An expectation may give alternatives, with a |.
func (v *visit) step(name, op string, params any, expected ...string) (task a2a.TaskID) {
	if slices.Contains(v.lacks, op) {
		return ""
	}
	if v.versions[0] != a2a.Version {
		params = oldParams(params)
	}
	ctx, cancel := context.WithTimeout(v.ctx, patience)
	defer cancel()
	var saw strings.Builder
	o, onceOpen := outcome{step: name}, v.onceOpen
	v.onceOpen = nil
	err := v.run(ctx, call{v.url, v.binding, v.authorization, op, params}, func(result any) {
		var value any
		text := encode(result)
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it was just encoded
		task, o.sealed = cmp.Or(task, taskOf(value)), o.sealed || seals.Match(text)
		if card, ok := value.(map[string]any); ok && card["skills"] != nil {
			withoutOwnMembers(card)
		}
		fmt.Fprintf(&saw, "%s\n", encode(withoutSeals(value)))
		if onceOpen != nil {
			onceOpen()
			onceOpen = nil
		}
	})
	if err != nil {
		fmt.Fprintf(&saw, "%s%v\n", refused, err)
	}
	o.saw = v.withStandIns(saw.String())
	holds := func(words string) bool { return strings.Contains(strings.ToLower(o.saw), strings.ToLower(words)) }
	o.missing = slices.DeleteFunc(slices.Clone(expected), func(e string) bool { return slices.ContainsFunc(strings.Split(e, "|"), holds) })
	if err != nil && !strings.Contains(strings.Join(expected, ""), refused) {
		o.missing = append(o.missing, "no error")
	}
	v.transcript = append(v.transcript, o)
	return task
}

func taskOf(value any) a2a.TaskID {
	members, _ := value.(map[string]any)
	if task, wrapped := members["task"]; wrapped {
		return taskOf(task)
	}
	id, _ := cmp.Or(members["id"], members["taskId"]).(string)
	return a2a.TaskID(id)
}

// withoutOwnMembers removes what the proxy must change in a card: where the agent is, what else it now speaks, and that it signs.
func withoutOwnMembers(card map[string]any) {
	for _, name := range []string{"signatures", "supportedInterfaces", "additionalInterfaces"} {
		delete(card, name)
	}
	capabilities, _ := card["capabilities"].(map[string]any)
	extensions, _ := capabilities["extensions"].([]any)
	extensions = slices.DeleteFunc(extensions, func(e any) bool { return bytes.Contains(encode(e), []byte(digest.Reserved)) })
	if delete(capabilities, "extensions"); len(extensions) > 0 {
		capabilities["extensions"] = extensions
	}
}

func withoutSeals(value any) any {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			withoutSeals(element)
		}
	case map[string]any:
		if metadata, ok := value["metadata"].(map[string]any); ok {
			maps.DeleteFunc(metadata, func(name string, _ any) bool { return strings.HasPrefix(name, digest.Reserved) })
			if len(metadata) == 0 {
				delete(value, "metadata")
			}
		}
		for _, member := range value {
			withoutSeals(member)
		}
	}
	return value
}

var (
	seals = regexp.MustCompile(profile.SealKey + "|" + profile.QuestionKey)
	uuids = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]+`) // which an error may cut short
	times = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)?`)
)

// withStandIns numbers a step's ids in the order that they come, so that it still shows which are the same.
func (v *visit) withStandIns(text string) string {
	ids := map[string]int{}
	text = uuids.ReplaceAllStringFunc(text, func(id string) string {
		ids[id] = cmp.Or(ids[id], len(ids)+1)
		return fmt.Sprint("id-", ids[id])
	})
	return strings.ReplaceAll(times.ReplaceAllString(text, "time"), v.url, "agent")
}
