package customers_test

import (
	"encoding/json"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// refused is what a step expects where it must end in an error.
const refused = "error: "

// script is what every customer does. Each step names what it must see, in words that both versions share.
func (v *visit) script() {
	text := func(text string) *a2a.SendMessageRequest { return v.message("", a2a.NewTextPart(text)) }
	reply := func(id a2a.TaskID) *a2a.SendMessageRequest { return v.message(id, a2a.NewTextPart("North")) }
	hold := func(name string) a2a.TaskID {
		request := text("hold")
		request.Config.ReturnImmediately = true
		return v.step(name, "send", request, "working")
	}

	first := text("naïve 日本語 🙂 <\u2028>")
	first.Metadata, first.Message.Metadata = map[string]any{"trace": "a"}, map[string]any{"trace": "b"}
	first.Message.ContextID = a2a.NewContextID()
	done := v.step("send", "send", first, "completed", "naïve 日本語 🙂")
	v.step("get", "get", &a2a.GetTaskRequest{ID: done}, "completed", "naïve 日本語 🙂")
	v.step("list", "list", &a2a.ListTasksRequest{ContextID: first.Message.ContextID, PageSize: 5}, "completed")
	v.step("list with artifacts", "list", &a2a.ListTasksRequest{ContextID: first.Message.ContextID, IncludeArtifacts: true}, `"answer"`)
	v.step("stream", "stream", text("chunks"), "one ", "two ", "three", "completed")
	v.step("direct reply", "send", text("reply"), "At once.")
	v.step("streamed direct reply", "stream", text("reply"), "At once.")
	brief := text("brief")
	brief.Config.HistoryLength = new(0)
	v.step("send with no history", "send", brief, "completed", "brief")

	for _, op := range []string{"send", "stream"} {
		asked := v.step("question by "+op, op, text("ask"), "required", "What else?")
		v.step("get the question by "+op, "get", &a2a.GetTaskRequest{ID: asked}, "required", "What else?")
		v.step("reply by "+op, op, reply(asked), "North", "completed")
		v.step("get a message of history by "+op, "get", &a2a.GetTaskRequest{ID: asked, HistoryLength: new(1)}, "North", "completed")
		v.step("get no history by "+op, "get", &a2a.GetTaskRequest{ID: asked, HistoryLength: new(0)}, "North", "completed")
	}

	held := hold("start a task to cancel")
	v.step("cancel", "cancel", &a2a.CancelTaskRequest{ID: held}, "cancel")
	if !v.server.subscribesSilently || v.versions[0] == a2a.Version {
		held = hold("start a task to follow")
		v.onceOpen = func() { v.step("release", "send", text("release "+string(held)), "completed") }
		v.step("subscribe", "subscribe", &a2a.SubscribeToTaskRequest{ID: held}, "working", `"answer"`, "completed")
	}

	hook := &a2a.PushConfig{TaskID: done, ID: "hook", URL: v.webhook, Token: "t0ken"}
	hook.Auth = &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "s"}
	v.step("set a push configuration", "setPush", hook, "t0ken")
	v.step("get it", "getPush", &a2a.GetTaskPushConfigRequest{TaskID: done, ID: hook.ID}, "t0ken")
	v.step("list them", "listPush", &a2a.ListTaskPushConfigRequest{TaskID: done}, "t0ken")
	v.step("delete it", "deletePush", &a2a.DeleteTaskPushConfigRequest{TaskID: done, ID: hook.ID})
	v.step("list none", "listPush", &a2a.ListTaskPushConfigRequest{TaskID: done})
	pushed := text("pushed")
	pushed.Config.PushConfig = &a2a.PushConfig{ID: "inline", URL: v.webhook, Token: "t0ken"}
	notified := v.step("send with a push configuration", "send", pushed, "completed")
	v.step("list that", "listPush", &a2a.ListTaskPushConfigRequest{TaskID: notified}, "t0ken")

	v.step("extended card", "extendedCard", &a2a.GetExtendedAgentCardRequest{}, "For customers only.")
	files := []*a2a.Part{
		a2a.NewTextPart("files"),
		{Content: a2a.Raw{0, 255, 254, 62, 63}, Filename: "ü.bin", MediaType: "application/octet-stream"},
		{Content: a2a.URL("https://files.invalid/a.pdf"), Filename: "a.pdf", MediaType: "application/pdf"},
		a2a.NewDataPart(map[string]any{"none": []any{}, "n": 0.1}),
	}
	huge := []*a2a.Part{a2a.NewTextPart("huge"), a2a.NewDataPart(map[string]any{"n": json.Number("9007199254740993123")})}
	for _, op := range []string{"send", "stream"} {
		v.step("files by "+op, op, v.message("", files...), "AP/+Pj8=", "https://files.invalid/a.pdf", "0.1", "completed")
		v.step("a huge integer by "+op, op, v.message("", huge...), "007199254740993", "completed")
		v.step("failure by "+op, op, text("fail"), "failed", "Failed, as asked.")
		v.step("crash by "+op, op, text("crash"), refused+"|failed")
		v.step("reply to no task by "+op, op, reply(a2a.NewTaskID()), refused)
		v.step("reply to an ended task by "+op, op, reply(done), refused)
		v.authorization = ""
		v.step("no credentials by "+op, op, text("hello"), refused)
		v.authorization = authorization
	}
	v.step("get no task", "get", &a2a.GetTaskRequest{ID: a2a.NewTaskID()}, refused, "not found|NotFound")
	v.step("cancel no task", "cancel", &a2a.CancelTaskRequest{ID: a2a.NewTaskID()}, refused)
	v.step("cancel an ended task", "cancel", &a2a.CancelTaskRequest{ID: done}, refused)
	v.step("subscribe to no task", "subscribe", &a2a.SubscribeToTaskRequest{ID: a2a.NewTaskID()}, refused)
	v.step("subscribe to an ended task", "subscribe", &a2a.SubscribeToTaskRequest{ID: done}, refused+"|completed")
	v.step("delegate", "delegate", []string{"hello", "chunks", "ask", "fail"}, "hello", "three", "What else?", "Failed, as asked.")
}

func (v *visit) message(task a2a.TaskID, parts ...*a2a.Part) *a2a.SendMessageRequest {
	message := a2a.NewMessage(a2a.MessageRoleUser, parts...)
	message.TaskID = task
	return &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{}}
}
