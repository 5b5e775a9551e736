package wire

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"

	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/internal/platform"
)

// Error is an error that an agent, or something in front of it, answered with.
// It unwraps to an *a2a.Error, and so to one of a2a-go's sentinels. Users see it
// as a client.AgentError, which says what each exported field holds.
type Error struct {
	HTTPStatus, Code            int
	Status, Message, RetryAfter string
	Data                        any
	Header                      http.Header

	accepted bool  // the response itself was a success
	kind     error // the sentinel that the agent named, or that its binding assumed
	meaning  platform.Meaning
}

// converter is a field by which another package's struct says that an Error can become it.
type converter interface {
	// Convert is the As of errors.As, for e. It is called on the zero value.
	Convert(e *Error, target any) bool
}

// As lets errors.As make a client.AgentError, a type that this package can't import.
func (e *Error) As(target any) bool {
	wanted := reflect.TypeOf(target).Elem() // errors.As has checked that it is a pointer
	if wanted.Kind() != reflect.Pointer || wanted.Elem().Kind() != reflect.Struct {
		return false
	}
	for field := range wanted.Elem().Fields() {
		if field.Type.Implements(reflect.TypeFor[converter]()) && field.Type.Kind() == reflect.Struct {
			return reflect.Zero(field.Type).Interface().(converter).Convert(e, target)
		}
	}
	return false
}

// kinds gives each sentinel its JSON-RPC code, its statuses on HTTP+JSON, and any
// name that it has besides its ErrorInfo reason.
var kinds = []struct {
	err           error
	code, http    int
	status, alias string
}{
	{a2a.ErrParseError, -32700, 400, "INVALID_ARGUMENT", "jsonparse"},
	{a2a.ErrInvalidRequest, -32600, 400, "INVALID_ARGUMENT", ""},
	{a2a.ErrMethodNotFound, -32601, 501, "UNIMPLEMENTED", ""},
	{a2a.ErrInvalidParams, -32602, 400, "INVALID_ARGUMENT", ""},
	{a2a.ErrInternalError, -32603, 500, "INTERNAL", ""},
	{a2a.ErrServerError, -32000, 500, "INTERNAL", ""},
	{a2a.ErrTaskNotFound, -32001, 404, "NOT_FOUND", ""},
	{a2a.ErrTaskNotCancelable, -32002, 400, "FAILED_PRECONDITION", "tasknotcancellable"},
	{a2a.ErrPushNotificationNotSupported, -32003, 400, "FAILED_PRECONDITION", ""},
	{a2a.ErrUnsupportedOperation, -32004, 400, "FAILED_PRECONDITION", ""},
	{a2a.ErrUnsupportedContentType, -32005, 400, "INVALID_ARGUMENT", "unsupportedcontenttype"},
	{a2a.ErrInvalidAgentResponse, -32006, 500, "INTERNAL", ""},
	{a2a.ErrExtendedCardNotConfigured, -32007, 400, "FAILED_PRECONDITION", "authenticatedextendedcardnotconfigured"},
	{a2a.ErrExtensionSupportRequired, -32008, 400, "FAILED_PRECONDITION", ""},
	{a2a.ErrVersionNotSupported, -32009, 400, "FAILED_PRECONDITION", ""},
	{a2a.ErrUnauthenticated, -31401, 401, "UNAUTHENTICATED", ""},
	{a2a.ErrUnauthorized, -31403, 403, "PERMISSION_DENIED", "permissiondenied"},
}

// Classify names the error by its ErrorInfo reason, else by its problem type,
// else by its JSON-RPC code. Failing those, Unwrap goes by the status.
func (e *Error) Classify(problemType string) {
	names := []string{}
	for _, d := range e.details() {
		if reason, ok := d.Value["reason"].(string); ok && d.TypeURL == errordetails.ErrorInfoType {
			names = append(names, reason)
		}
	}
	for _, name := range append(names, path.Base(problemType)) {
		name = strings.TrimSuffix(enumName(name, ""), "error")
		for _, k := range kinds {
			if name != "" && (name == k.alias || name == strings.TrimSuffix(enumName(a2a.ErrorReason(k.err), ""), "error")) {
				e.kind, e.Code = k.err, cmp.Or(e.Code, k.code)
				return
			}
		}
	}
	for _, k := range kinds {
		if k.code == e.Code {
			e.kind = k.err
		}
	}
}

// Specific reports whether the agent named what was wrong, as against saying
// only that something was.
func (e *Error) Specific() bool {
	return e.kind != nil && !errors.Is(e.kind, a2a.ErrInternalError) && !errors.Is(e.kind, a2a.ErrServerError)
}

// Assume says what an error that names nothing means for the call that met it.
func (e *Error) Assume(kind error) {
	if e.kind == nil {
		e.kind = kind
	}
}

func (e *Error) sentinel() error {
	if e.kind != nil {
		return e.kind
	}
	switch e.HTTPStatus {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return a2a.ErrInvalidParams
	case http.StatusUnauthorized:
		return a2a.ErrUnauthenticated
	case http.StatusForbidden:
		return a2a.ErrUnauthorized
	case http.StatusUnsupportedMediaType:
		return a2a.ErrUnsupportedContentType
	case http.StatusNotImplemented:
		return a2a.ErrUnsupportedOperation
	case http.StatusInternalServerError:
		return a2a.ErrInternalError
	}
	if e.HTTPStatus/100 == 4 {
		return a2a.ErrInvalidRequest
	}
	return a2a.ErrServerError
}

func (e *Error) details() (details []*errordetails.Typed) {
	list, isList := e.Data.([]any)
	if !isList {
		list = []any{e.Data}
	}
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			detail := errordetails.NewFromStruct(map[string]any{})
			for name, v := range m {
				if typeURL, ok := v.(string); ok && name == "@type" {
					detail.TypeURL = typeURL
				} else {
					detail.Value[name] = v
				}
			}
			details = append(details, detail)
		}
	}
	return details
}

// Unwrap returns the error as a2a-go's client would have.
func (e *Error) Unwrap() error {
	err := &a2a.Error{Err: e.sentinel(), Message: e.Message, TypedDetails: e.details()}
	for _, d := range err.TypedDetails {
		if d.TypeURL == errordetails.StructType && err.Details == nil {
			err.Details = d.Value
		}
	}
	return err
}

// Is also matches the two statuses that mean the same under any body.
func (e *Error) Is(target error) bool {
	return e.HTTPStatus == http.StatusUnauthorized && target == a2a.ErrUnauthenticated ||
		e.HTTPStatus == http.StatusForbidden && target == a2a.ErrUnauthorized
}

func (e *Error) Error() string {
	var codes []string
	if e.Code != 0 {
		codes = append(codes, "code "+strconv.Itoa(e.Code))
	}
	if e.Status != "" {
		codes = append(codes, fmt.Sprintf("status %.40q", e.Status))
	}
	if e.HTTPStatus != 0 && e.HTTPStatus != http.StatusOK {
		codes = append(codes, strings.TrimSpace(fmt.Sprint("HTTP ", e.HTTPStatus, " ", http.StatusText(e.HTTPStatus))))
	}
	s := "the agent answered with an error"
	if e.kind != nil {
		s = e.kind.Error()
	}
	if len(codes) > 0 {
		s += " (" + strings.Join(codes, ", ") + ")"
	}
	for _, text := range e.words() {
		s += fmt.Sprintf(": %.1000q", text)
	}
	return s
}

func (e *Error) words() []string {
	data, _ := e.Data.(string)
	return slices.DeleteFunc([]string{e.Message, data}, func(s string) bool { return s == "" })
}

// Unquote puts the agent's words back as they came into a text that includes the
// error's, for an output that escapes them itself.
func (e *Error) Unquote(text string) string {
	for _, said := range e.words() {
		text = strings.Replace(text, fmt.Sprintf("%.1000q", said), fmt.Sprintf("%.1000s", said), 1)
	}
	return text
}

// Attach records the response that carried the error.
func (e *Error) Attach(resp *http.Response) {
	if e.accepted = resp.StatusCode/100 == 2; !e.accepted || e.HTTPStatus == 0 {
		e.HTTPStatus = resp.StatusCode
	}
	e.RetryAfter, e.Header = resp.Header.Get("Retry-After"), resp.Header
	if resp.Request != nil {
		e.meaning = platform.Explain(resp.Request.URL.Path, resp.StatusCode, e.Code, e.Message)
	}
	e.Redact(contextOf(resp))
}

// Accepted reports whether the error came inside a successful response. Its
// HTTPStatus is then only a number in the body, which may be another server's.
func (e *Error) Accepted() bool { return e.accepted }

const (
	maxErrorBytes = 256 << 10
	maxErrorDepth = 32
)

// HTTPError reads the body of a response whose status is not a success.
func HTTPError(resp *http.Response) *Error {
	// The status is the error; a body that breaks off only tells less about it.
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	e := ParseError(body)
	if strings.HasPrefix(e.Message, "<") { // a gateway's HTML page
		e.Message = ""
	}
	e.Attach(resp)
	return e
}

// ParseError reads a body that is known to be an error, whatever its form.
func ParseError(body []byte) *Error {
	r := jsonval.NewReader(body, false, maxErrorDepth)
	v := r.Value()
	if r.Close() != nil {
		v = strings.TrimSpace(strings.ToValidUTF8(string(body), "\uFFFD"))
	}
	if m, ok := v.(map[string]any); ok {
		if inner, ok := m["error"].(map[string]any); ok {
			v = inner
		}
	}
	return errorOf(v)
}

func (p *parser) errorMember() *Error {
	v := p.Value()
	if m, ok := v.(map[string]any); ok && len(m) == 0 || v == nil || v == false || v == "" {
		return nil
	}
	return errorOf(v)
}

// errorOf reads a JSON-RPC error, a google.rpc.Status, Problem Details, or the
// bare text that web frameworks send.
func errorOf(v any) *Error {
	m, _ := v.(map[string]any)
	text := func(v any) string { s, _ := v.(string); return s }
	e := &Error{
		Message: cmp.Or(text(v), text(m["message"]), text(m["error_description"]), text(m["error"])),
		Status:  text(m["status"]),
	}
	for _, name := range []string{"title", "detail"} {
		if more := text(m[name]); more != "" && more != e.Message {
			e.Message = strings.TrimPrefix(e.Message+": "+more, ": ")
		}
	}
	for _, name := range []string{"data", "details", "detail"} {
		if _, isText := m[name].(string); e.Data == nil && (name != "detail" || !isText) {
			e.Data = m[name]
		}
	}
	for _, name := range []string{"status", "code"} {
		switch n, _ := strconv.Atoi(fmt.Sprint(m[name])); {
		case n >= 400 && n < 600:
			e.HTTPStatus = n
		case name == "code" && (n < 0 || m["details"] == nil):
			e.Code = n
		}
	}
	e.Classify(cmp.Or(text(m["type"]), text(m["code"])))
	return e
}
