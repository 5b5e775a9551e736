package wire

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// Request reads the params of an operation, in any dialect. A REST call's are its body, or its query
// as an object of strings. Without content, it passes over all that may be large in a send.
func (d Decoder) Request(op Op, params []byte, content bool) (*Request, error) {
	r, p := &Request{Op: op}, d.parser(params)
	if op == ListTasks {
		r.List = new(a2a.ListTasksRequest)
	}
	var id string
	var push a2a.PushConfig
	for name := range p.Members {
		switch name := string(name); {
		case name == "id":
			id = p.Text()
		case name == "tenant":
			r.Tenant = p.Text()
		case name == "taskId" || name == "task_id":
			r.TaskID = a2a.TaskID(p.Text())
		case name == "pushNotificationConfigId":
			r.ConfigID = p.Text()
		case name == "pageToken" || name == "page_token":
			r.PageToken = p.Text()
		case name == "metadata" && content:
			r.Metadata = p.Object()
		case holder([]byte(name)) == "message" && content:
			r.Message = p.message()
		case name == "configuration":
			r.OutputModes = []string{} // so that it is written again, for any unknown members
			for name := range p.Members {
				p.option(string(name), r, content)
			}
		case op == CreatePushConfig && p.configMember([]byte(name), &push):
		default:
			p.option(name, r, content)
		}
	}
	switch {
	case op < CreatePushConfig || d.Dialect != V1 && op != CreatePushConfig:
		r.TaskID = cmp.Or(a2a.TaskID(id), r.TaskID)
	case op == CreatePushConfig:
		push.ID, r.Push = cmp.Or(push.ID, id), &push
	default:
		r.ConfigID = id
	}
	if err := p.Close(); err != nil {
		return nil, fmt.Errorf("%w: %w", a2a.ErrInvalidParams, err)
	}
	return r, nil
}

// option reads a member of a send's configuration, or one that says how much to read.
func (p *parser) option(name string, r *Request, content bool) {
	if kind := p.Kind(); kind == 'n' || !content && (kind == '[' || kind == '{') {
		p.Skip()
		return
	}
	switch enumName(name, "") {
	case "historylength":
		r.HistoryLength = new(p.integer(name))
	case "acceptedoutputmodes":
		r.OutputModes = append(r.OutputModes, labels[string](p)...)
	case "returnimmediately":
		r.ReturnImmediately = p.Bool()
	case "blocking":
		r.ReturnImmediately = !p.Bool()
	case "taskpushnotificationconfig", "pushnotificationconfig", "pushnotification":
		r.Push = new(a2a.PushConfig)
		for name := range p.Members {
			if !p.configMember(name, r.Push) {
				p.Skip()
			}
		}
	default:
		p.filter(name, r.List)
	}
}

func (p *parser) filter(name string, list *a2a.ListTasksRequest) {
	switch folded := enumName(name, ""); {
	case list == nil:
		p.Skip()
	case folded == "contextid":
		list.ContextID = p.Text()
	case folded == "pagesize":
		list.PageSize = p.integer(name)
	case folded == "includeartifacts":
		list.IncludeArtifacts = p.Bool()
	case folded == "status":
		written := p.Text()
		if list.Status = ParseState(written); list.Status == a2a.TaskStateUnspecified && enumName(written, "taskstate") != "unspecified" {
			list.Status = a2a.TaskState(written) // for the agent to refuse
		}
	case folded == "statustimestampafter":
		if list.StatusTimestampAfter = parseTime(p.Text()); list.StatusTimestampAfter == nil {
			p.Fail(fmt.Errorf("expected %s to be a time in RFC 3339", name))
		}
	default:
		p.Skip()
	}
}

func (p *parser) integer(name string) int {
	n, err := strconv.ParseFloat(p.Text(), 64)
	if err != nil || n != float64(int32(n)) {
		p.Fail(fmt.Errorf("expected %s to be an integer of 32 bits", name))
	}
	return int(n)
}
