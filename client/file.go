package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/trust"
)

// MaxFileBytes bounds a file that is sent inside a message. In base64, and
// repeated in the task's history, it still fits the default Limits.ReplyBytes.
const MaxFileBytes = 32 << 20

// File returns a part that holds the file at path, with its base name and the
// media type of its extension.
func File(path string) (*a2a.Part, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return FileFrom(f, filepath.Base(path), "")
}

// FileFrom is [File] for a reader. An empty mediaType means that of name's
// extension, or application/octet-stream where that is unknown.
func FileFrom(r io.Reader, name, mediaType string) (*a2a.Part, error) {
	content, err := limit.ReadAll(r, MaxFileBytes, "client.MaxFileBytes")
	if _, past := errors.AsType[*limit.Error](err); past {
		return nil, &trust.Error{
			Code: trust.LimitExceeded, Message: fmt.Sprintf("the file %.200q is too large to send in a message", name), Err: err,
			Option: "client.MaxFileBytes", Hint: "put it where the agent can fetch it, and send a2a.NewFileURLPart",
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the file %.200q: %w", name, err)
	}
	// An extension says nothing of the charset that package mime adds to it.
	byName, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(name)), ";")
	return &a2a.Part{Content: a2a.Raw(content), Filename: name, MediaType: cmp.Or(mediaType, byName, "application/octet-stream")}, nil
}
