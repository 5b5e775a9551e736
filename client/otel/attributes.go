package otel

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/errcode"
	"github.com/a2agate/a2agate/internal/observe"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

// What the semantic conventions have no name for.
const (
	operationKey     = attribute.Key("a2agate.operation")
	bindingKey       = attribute.Key("a2agate.binding")
	taskIDKey        = attribute.Key("a2agate.task.id")
	stateKey         = attribute.Key("a2agate.task.state")
	assuranceKey     = attribute.Key("a2agate.assurance")
	previewKey       = attribute.Key("a2agate.preview")
	previewResultKey = attribute.Key("a2agate.preview.result")
	codeKey          = attribute.Key("a2agate.code")
)

// stepAttributes returns those with few enough values for a metric, and those
// that are for a span alone.
func stepAttributes(step observe.Step) (common, identity []attribute.KeyValue) {
	common, agent := locate(step.Agent)
	switch step.Kind {
	case observe.Task:
		common = append(common, semconv.GenAIOperationNameInvokeAgent, semconv.GenAIProviderNameKey.String("a2a"))
	case observe.Attempt:
		common = append(common, operationKey.String(step.Operation), bindingKey.String(string(step.Binding)))
	}
	if agent != "" {
		identity = append(identity, semconv.GenAIAgentID(agent))
	}
	if isName(step.Name) {
		identity = append(identity, semconv.GenAIAgentName(step.Name))
	}
	return common, identity
}

// locate returns an agent's host and port, and its URL less all that may be a secret.
func locate(agent string) (server []attribute.KeyValue, id string) {
	u, err := url.Parse(agent)
	if err != nil || u.Host == "" {
		return nil, ""
	}
	site := origin.Of(u)
	port, _ := strconv.Atoi(site[strings.LastIndexByte(site, ':')+1:])
	return []attribute.KeyValue{semconv.ServerAddress(u.Hostname()), semconv.ServerPort(port)}, u.Scheme + "://" + u.Host + u.EscapedPath()
}

// outcomeAttributes parts its results as stepAttributes does.
func outcomeAttributes(step observe.Step, outcome observe.Outcome) (ending, ids []attribute.KeyValue) {
	if outcome.State != "" {
		ending = append(ending, stateKey.String(outcome.State))
	}
	if outcome.Assurance != "" {
		ending = append(ending, assuranceKey.String(outcome.Assurance))
	}
	if outcome.HTTPStatus != 0 && step.Binding != a2a.TransportProtocolGRPC {
		ending = append(ending, semconv.HTTPResponseStatusCode(outcome.HTTPStatus))
	}
	if failure := errorType(outcome); failure != "" {
		ending = append(ending, semconv.ErrorTypeKey.String(failure))
	}
	if isID(string(outcome.TaskID)) {
		ids = append(ids, taskIDKey.String(string(outcome.TaskID)))
	}
	if isID(outcome.ContextID) {
		ids = append(ids, semconv.GenAIConversationID(outcome.ContextID))
	}
	return ending, ids
}

const maxNameBytes = 128

// isName keeps an agent from writing prose or markup to a trace, by way of the
// name and the ids that it chooses.
func isName(s string) bool {
	return s != "" && len(s) <= maxNameBytes && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" -_.:/", r)
	})
}

func isID(s string) bool { return isName(s) && !strings.Contains(s, " ") }

// errorType names a failure from a fixed set of words, and is empty for none.
func errorType(outcome observe.Outcome) string {
	err := outcome.Err
	answer, answered := errors.AsType[*client.AgentError](err)
	_, network := errors.AsType[*wire.NetworkError](err)
	switch code := client.ErrorCode(err); {
	case err == nil && outcome.HTTPStatus < 400:
		return ""
	case err == nil:
		return strconv.Itoa(outcome.HTTPStatus)
	case errors.Is(err, trust.ErrNoVerdict):
		return "NO_VERDICT"
	case errcode.Outcome(err) != "":
		return code
	case answered && answer.Code == 0 && answer.HTTPStatus >= 400:
		return strconv.Itoa(answer.HTTPStatus)
	case answered || code == errcode.InvalidResponse:
		return code
	case network || retry.Transient(err): // whichever end stopped the request
		return errcode.Network
	}
	return semconv.ErrorTypeOther.Value.AsString()
}
