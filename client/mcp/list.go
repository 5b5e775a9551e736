package mcp

import (
	"cmp"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const tasksInList = 25

type listArguments struct {
	Skip int `json:"skip"`
}

// listedTask holds nothing that an agent said.
type listedTask struct {
	Handle  string    `json:"handle"`
	Agent   string    `json:"agent"`
	Started time.Time `json:"started"`
	Request string    `json:"requestBegins"`
	// Reported is "nothing final" for a task that is worth waiting for.
	Reported state `json:"reported"`
}

type taskList struct {
	Tasks    []listedTask `json:"tasks"`
	NextSkip int          `json:"nextSkip,omitempty"`
}

func (t *Tools) list(c *call, args listArguments) (*sdk.CallToolResult, error) {
	if args.Skip < 0 {
		return nil, invalid(`"skip" can't be negative.`)
	}
	files, err := t.records.files()
	if err != nil {
		return nil, err
	}
	list := taskList{Tasks: []listedTask{}}
	for i := args.Skip; i < len(files); i++ {
		if len(list.Tasks) == tasksInList {
			list.NextSkip = i
			break
		}
		rec, err := t.records.read(files[i])
		if err != nil {
			t.config.Logger.Warn("a handle's record can't be read", "file", files[i].Name(), "error", err.Error())
		} else if a := t.agents[rec.Request.Agent]; a != nil && t.begun(c, rec.Handle) {
			list.Tasks = append(list.Tasks, listedTask{
				Handle:   rec.Handle,
				Agent:    a.name,
				Started:  rec.Started.Truncate(time.Second),
				Request:  fmt.Sprintf("%.200s", cmp.Or(rec.Request.Message, string(rec.Request.Data))),
				Reported: cmp.Or(rec.Reported, "nothing final"),
			})
		}
	}
	return resultWith(list), nil
}

// begun reports whether a task's message may have arrived, or is about to leave.
func (t *Tools) begun(c *call, handle string) bool {
	t.mu.Lock()
	r := t.runs[handle]
	t.mu.Unlock()
	if r != nil && !r.finished() {
		return true
	}
	stored, err := t.records.checkpoint(c.ctx, handle)
	return err != nil || len(stored.Requests) > 0
}
