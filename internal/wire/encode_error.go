package wire

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// EncodeError writes an error as an agent answers with it: as the "error" member of a JSON-RPC
// reply or, with rest, of a google.rpc.Status, whose HTTP status it returns too.
func EncodeError(e *a2a.Error, rest bool, dialect Dialect) (member []byte, status int) {
	code, name := -32603, "INTERNAL"
	status = http.StatusInternalServerError
	for _, k := range kinds {
		if errors.Is(e.Err, k.err) {
			code, status, name = k.code, k.http, k.status
		}
	}
	e.ErrorInfo() // which adds one if there is none
	written := map[string]any{"code": code, "message": e.Error(), "data": e.TypedDetails}
	if rest {
		written = map[string]any{"code": status, "status": name, "message": e.Error(), "details": e.TypedDetails}
	} else {
		status = http.StatusOK
	}
	if dialect == JSONRPC03 { // where a2a-go's client takes only an object
		if written["data"] = e.Details; len(e.Details) == 0 {
			delete(written, "data")
		}
	}
	member, _ = json.Marshal(written) // details hold only JSON values
	return member, status
}
