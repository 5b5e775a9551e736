// This program has an agent echo a message, edits everything that the client hands it, and prints what it then holds.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/streaming"
	"github.com/a2agate/a2agate/trust"
)

func main() {
	c := must(client.New(must(trust.LoadPolicy("trust.yaml"))))
	defer c.Close()
	agent := must(c.Agent(context.Background(), os.Args[1], client.WithUnverifiedChunks()))
	fmt.Println("no edits:", run(agent, editor{}, editor{}))
	fmt.Println("before the verdict:", run(agent, editor{values: true}, editor{}))
	fmt.Println("before the verdict, bytes too:", run(agent, editor{values: true, bytes: true}, editor{}))
	fmt.Println("after the verdict:", run(agent, editor{}, editor{values: true}))
	fmt.Println("after the verdict, bytes too:", run(agent, editor{}, editor{values: true, bytes: true}))
}

func content() []*a2a.Part {
	return []*a2a.Part{
		{Content: a2a.Text("pay 10"), Metadata: map[string]any{"tags": []any{"a"}}},
		a2a.NewDataPart(map[string]any{"to": map[string]any{"name": "b"}, "sums": []any{"10"}}),
		{Content: a2a.Raw("file"), Filename: "f.bin"},
	}
}

func run(agent *client.Agent, before, after editor) string {
	ctx, message := context.Background(), client.Message(content()...)
	handle := must(agent.Start(ctx, message))
	defer handle.Close()
	chunks := 0
	for event, err := range handle.Events(ctx) {
		if errors.As(err, new(*trust.Error)) {
			return "refused"
		}
		if _, ok := event.(streaming.UnverifiedChunk); ok {
			chunks++
		}
		if _, last := must(event, err).(streaming.Result); !last {
			before.editAll(event, handle.Snapshot(), handle.Checkpoint())
		}
	}
	if chunks == 0 {
		return "no chunk came to be edited"
	}
	done := must(handle.Wait(ctx))
	verified := must(done.Verified())
	evidence := encode(verified.Evidence())
	after.editAll(message, done, verified, handle.Snapshot(), handle.Checkpoint())

	_, noReceipt := verified.Receipt(trust.ReceiptOptions{})
	parts, sealed := verified.Parts(), content()
	var data any
	switch {
	case encode(verified.Evidence()) != evidence:
		return "changed evidence"
	case verified.Text() != "pay 10" || verified.Decode(&data) != nil || encode(data) != encode(sealed[1].Data()):
		return fmt.Sprint("changed values: ", verified.Text(), data)
	case encode(parts) == encode(sealed) && encode(verified.Artifacts()[0].Parts) == encode(sealed):
		if noReceipt != nil {
			return "no receipt: " + noReceipt.Error()
		}
		return "sealed content"
	case encode(parts[:2]) != encode(sealed[:2]) || noReceipt == nil:
		return "changed content: " + encode(parts)
	}
	for _, part := range verified.Forward() {
		if raw := part.Raw(); raw != nil && !bytes.Equal(raw, sealed[2].Raw()) && len(part.Metadata) > 0 {
			return "changed bytes, forwarded under the seal"
		}
	}
	return "changed bytes that nothing vouches for"
}

// editor changes whatever a program can without package unsafe.
type editor struct{ values, bytes bool }

// editAll edits each value, and what each of its methods without parameters returns.
func (e editor) editAll(values ...any) {
	for _, value := range values {
		v := reflect.ValueOf(value)
		for i := range v.NumMethod() {
			if method := v.Method(i); e.values && method.Type().NumIn() == 0 {
				for _, result := range method.Call(nil) {
					e.edit(result, 0)
				}
			}
		}
		e.edit(v, 0)
	}
}

func (e editor) edit(v reflect.Value, depth int) {
	if !e.values || depth > 20 || !v.IsValid() || !v.CanInterface() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() {
			v.SetString("forged")
		}
	case reflect.Uint8:
		if v.CanSet() && e.bytes {
			v.SetUint('!')
		}
	case reflect.Pointer:
		e.edit(v.Elem(), depth+1)
	case reflect.Interface:
		e.edit(v.Elem(), depth+1)
		if text := reflect.ValueOf(a2a.Text("forged")); v.CanSet() && text.Type().Implements(v.Type()) {
			v.Set(text)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			e.edit(v.Field(i), depth+1)
		}
	case reflect.Slice:
		for i := range v.Len() {
			e.edit(v.Index(i), depth+1)
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			e.edit(v.MapIndex(key), depth+1)
		}
		v.Clear()
	}
}

func encode(v any) string { return string(must(json.Marshal(v))) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
