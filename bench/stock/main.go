// Command stock is the small a2a-go program that the benchmark holds the a2agate
// command against: stock URL TEXT [stream] prints the finished task as JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: stock URL TEXT [stream]")
	}
	if err := json.NewEncoder(os.Stdout).Encode(send(context.Background(), os.Args[1], os.Args[2], len(os.Args) > 3)); err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func send(ctx context.Context, url, text string, stream bool) a2a.SendMessageResult {
	c := must(a2aclient.NewFromCard(ctx, must(agentcard.DefaultResolver.Resolve(ctx, url))))
	request := &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))}
	request.Message.ID = text
	if !stream {
		return must(c.SendMessage(ctx, request))
	}
	// Assembled by hand, since a2a-go's own assembly takes quadratic time.
	task, artifact := new(a2a.Task), new(a2a.Artifact)
	for event, err := range c.SendStreamingMessage(ctx, request) {
		switch e := must(event, err).(type) {
		case *a2a.Task:
			task = e
		case *a2a.TaskArtifactUpdateEvent:
			artifact.ID, artifact.Parts = e.Artifact.ID, append(artifact.Parts, e.Artifact.Parts...)
		case *a2a.TaskStatusUpdateEvent:
			task.Status = e.Status
		}
	}
	task.Artifacts = []*a2a.Artifact{artifact}
	return task
}
