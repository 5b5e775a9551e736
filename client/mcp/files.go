package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/trust"
)

const (
	taskURI = "a2agate://tasks/"
	// A result comes with at most so many of its files, of so many bytes in all.
	maxAttached      = 8
	maxAttachedBytes = 1 << 20
	// blobBytes is the most of a binary file in one message. The TypeScript client takes none over 10 MiB.
	blobBytes = 4 << 20
)

// listedFile is a file as a report lists it. A URL is left out: it may hold a secret, and what it serves must be checked.
type listedFile struct {
	Part      string `json:"part"`
	Name      string `json:"name,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	Bytes     *int   `json:"bytes,omitempty"`
	// Remote says that the content is at a URL, and has been neither fetched nor checked.
	Remote bool `json:"remote,omitempty"`
}

func filePart(index int) string { return partFiles + "/" + strconv.Itoa(index) }

func listFile(index int, p *a2a.Part, artifactName string) listedFile {
	file := listedFile{Part: filePart(index), Name: cmp.Or(p.Filename, artifactName), MediaType: p.MediaType, Remote: true}
	if raw, ok := p.Content.(a2a.Raw); ok {
		file.Bytes, file.Remote = new(len(raw)), false
	}
	return file
}

// attach adds the files that are at hand and fit, and notes the others as left out.
func (r *report) attach(o *outcome, pageBytes int) {
	room, textRoom := maxAttachedBytes, pageBytes
	for i, p := range o.files {
		raw, ok := p.Content.(a2a.Raw)
		if !ok || len(raw) > room || len(r.attached) == maxAttached || isText(raw) && len(raw) > textRoom {
			r.unattached++
			continue
		}
		if room -= len(raw); isText(raw) {
			textRoom -= len(raw)
		}
		r.attached = append(r.attached, contentOf(r.uri(filePart(i)), p, raw))
	}
}

func (r *report) uri(part string) string { return taskURI + r.Handle + "/" + part }

func isText(file []byte) bool {
	return len(file) > 0 && utf8.Valid(file) && bytes.IndexByte(file, 0) < 0
}

// contentOf returns a whole file as a block of a result. Models turn down a whole request
// for an image that isn't what it claims, so its own bytes decide whether it is one.
func contentOf(uri string, p *a2a.Part, file []byte) sdk.Content {
	if found := http.DetectContentType(file); slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, found) &&
		!isText(file) {
		return &sdk.ImageContent{Data: file, MIMEType: found}
	}
	return &sdk.EmbeddedResource{Resource: resourceOf(uri, p, file)}
}

func resourceOf(uri string, p *a2a.Part, file []byte) *sdk.ResourceContents {
	resource := &sdk.ResourceContents{URI: uri}
	if kind, _, err := mime.ParseMediaType(p.MediaType); err == nil && len(kind) <= 128 {
		resource.MIMEType = kind
	}
	if isText(file) {
		resource.Text = string(file)
	} else {
		resource.Blob = append([]byte{}, file...) // never nil, which the SDK would leave out
	}
	return resource
}

// fetchedFile is the last file that was read, kept so that its pages take one download.
type fetchedFile struct {
	part    *a2a.Part
	content []byte
	text    string // the same, if it is text
}

// file returns one of a result's files, once it has passed the checks of a download.
func (t *Tools) file(ctx context.Context, r *run, part string) (fetchedFile, error) {
	index, err := strconv.Atoi(strings.TrimPrefix(part, partFiles+"/"))
	if err != nil || index < 0 || index >= len(r.outcome.files) || part != filePart(index) {
		return fetchedFile{}, invalid(`The task has no such part. "more" and "files" name those that it has.`)
	}
	t.mu.Lock()
	file := t.lastFile
	t.mu.Unlock()
	if file.part == r.outcome.files[index] {
		return file, nil
	}
	file = fetchedFile{part: r.outcome.files[index]}
	if file.content = file.part.Raw(); file.part.URL() != "" {
		if file.content, err = t.download(ctx, r.agent, file.part); err != nil {
			return file, err
		}
	}
	if isText(file.content) {
		file.text = string(file.content)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastFile = file
	return file, nil
}

func (t *Tools) download(ctx context.Context, a *agent, p *a2a.Part) ([]byte, error) {
	var content bytes.Buffer
	agent, err := t.admit(ctx, a)
	if err == nil {
		_, err = agent.Download(ctx, p, &content, client.DownloadOptions{MaxBytes: t.config.MaxFileBytes})
	}
	if err == nil {
		return content.Bytes(), nil
	}
	t.config.Logger.Warn("a file was not fetched", "agent", a.name, "error", err.Error())
	note := "The file could not be fetched." + advice(err)
	if refused(err) {
		note = "The file can't be verified, and is withheld. Tell the user."
	} else if errors.Is(err, trust.LimitExceeded) {
		note = fmt.Sprintf("The file is past this server's limit of %d bytes, or took too long. Tell the user.", t.config.MaxFileBytes)
	}
	return nil, &misuse{client.ErrorCode(err), note}
}

// readFile gives a report one page of a file.
func (r *report) readFile(part string, file fetchedFile, offset, pageBytes int) error {
	size := len(file.content)
	if file.text != "" {
		return r.readText(part, file.text, offset, pageBytes)
	}
	if err := checkOffset(offset, size, func() bool { return true }); err != nil {
		return err
	}
	end := min(offset+blobBytes, size)
	if end < size {
		r.More = append(r.More, remainder{Part: part, Offset: end, Bytes: size})
	}
	if end-offset == size {
		r.attached = []sdk.Content{contentOf(r.uri(part), file.part, file.content)}
		return nil
	}
	piece := &sdk.ResourceContents{URI: r.uri(part), MIMEType: "application/octet-stream", Blob: file.content[offset:end]}
	r.attached = []sdk.Content{&sdk.EmbeddedResource{Resource: piece}}
	return nil
}

// readResource serves the URIs that attached files have.
func (t *Tools) readResource(ctx context.Context, req *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
	c, leave := t.enter(ctx, nil)
	defer leave()
	handle, part, _ := strings.Cut(strings.TrimPrefix(req.Params.URI, taskURI), "/")
	r, err := t.known(c, handle, toKnow)
	var file fetchedFile
	if err == nil && c.await(r) {
		file, err = t.file(c.ctx, r, part)
	}
	switch known, ok := errors.AsType[*misuse](err); {
	case ok && (known == errUnknownHandle || known.code == codeInvalid):
		return nil, sdk.ResourceNotFoundError(req.Params.URI)
	case err != nil:
		return nil, t.explain(err)
	case file.part == nil:
		return nil, errors.New("the task has no result yet")
	case len(file.content) > blobBytes || len(file.text) > maxAttachedBytes:
		return nil, errors.New("the file is too large for one message: the tool read_result gives it in pages")
	}
	return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{resourceOf(req.Params.URI, file.part, file.content)}}, nil
}
