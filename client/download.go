package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

// DownloadOptions adjust [Agent.Download]. The zero value is the strict one.
type DownloadOptions struct {
	// MaxBytes bounds the file, decompressed. The default is Limits.TaskBytes.
	MaxBytes int64
	// AllowUnchecked takes a signing agent's URL part that has no sha256. A seal
	// covers only the URL of such a part, so whoever serves it chooses the bytes.
	AllowUnchecked bool
	// Progress, unless nil, is called as a URL part's bytes arrive, with a total
	// of -1 where that is unknown. It counts from zero again on a retry.
	Progress func(received, total int64)
}

// Downloaded describes a file that was written whole.
type Downloaded struct {
	Size int64
	// SHA256 is that of the bytes written, in hex.
	SHA256 string
	// Checked reports that the part held these bytes, or their sha256, so that
	// they deserve as much trust as the part does.
	Checked bool
}

const maxBytesOption = "DownloadOptions.MaxBytes"

// Download writes the content of one of the agent's URL or raw parts to w. It
// writes nothing until it has all of it and has compared it with the sha256 in
// the part's metadata: a difference is DIGEST_MISMATCH. Meanwhile the content
// waits in a temporary file.
//
// Redirects are followed, but never from https to http. Credentials and headers
// go only to the origins that the agent's policy entry names. Any other origin
// must have a public address, unless the agent itself has a private one.
func (a *Agent) Download(ctx context.Context, part *a2a.Part, w io.Writer, options DownloadOptions) (Downloaded, error) {
	if part == nil {
		return Downloaded{}, errors.New("expected a URL or raw part to download, found nil")
	}
	file, err := a.download(ctx, part, w, options)
	if err != nil {
		return Downloaded{}, fmt.Errorf("downloading %.200q: %w", cmp.Or(part.Filename, "file"), typed(err, ""))
	}
	return file, nil
}

func (a *Agent) download(ctx context.Context, part *a2a.Part, w io.Writer, options DownloadOptions) (file Downloaded, err error) {
	if options.MaxBytes < 0 {
		return file, errors.New(maxBytesOption + " is negative: leave it zero for its default")
	}
	options.MaxBytes = cmp.Or(options.MaxBytes, a.conn.scope.client.limits.TaskBytes)
	want, err := a.declaredSum(part)
	if err != nil {
		return file, err
	}
	var content io.Reader
	switch source := part.Content.(type) {
	case a2a.Raw:
		file, err = measure(io.Discard, bytes.NewReader(source), options.MaxBytes)
		content, file.Checked = bytes.NewReader(source), true
	case a2a.URL:
		if want == "" && !options.AllowUnchecked && a.assurance() == trust.VerifyArtifacts {
			return file, &trust.Error{
				Code: trust.AssuranceTooLow, Agent: a.URL(), Message: "the part has no sha256, so the seal covers its URL and not its content",
				Option: "DownloadOptions.AllowUnchecked", Hint: "ask the vendor to add one, or set DownloadOptions.AllowUnchecked",
			}
		}
		var spool *os.File
		if spool, err = os.CreateTemp("", "a2agate-download-"); err != nil {
			return file, err
		}
		defer os.Remove(spool.Name())
		defer spool.Close()
		file, err = a.fetch(ctx, string(source), spool, options)
		content, file.Checked = io.NewSectionReader(spool, 0, file.Size), want != ""
	default:
		err = fmt.Errorf("expected a URL or raw part, found %T", source)
	}
	if err != nil {
		return file, err
	}
	if want != "" && want != file.SHA256 {
		return file, &trust.Error{
			Code: trust.DigestMismatch, Agent: a.URL(), Message: "the content is not what the part's sha256 names",
			Expected: want, Found: file.SHA256, Hint: "the file has changed since the agent named it: tell the vendor",
		}
	}
	_, err = io.Copy(w, content)
	return file, err
}

// declaredSum returns the part's sha256 in lower case, or "" if it has none.
func (a *Agent) declaredSum(part *a2a.Part) (string, error) {
	declared := part.Metadata["sha256"]
	if declared == nil {
		return "", nil
	}
	text, _ := declared.(string)
	sum, err := hex.DecodeString(text)
	if err != nil || len(sum) != sha256.Size {
		return "", &trust.Error{
			Code: trust.DigestMismatch, Agent: a.URL(), Message: "no content can match the part's sha256",
			Expected: "64 hex digits", Found: fmt.Sprintf("%.80q", fmt.Sprint(declared)), Hint: "tell the vendor",
		}
	}
	return hex.EncodeToString(sum), nil
}

// fetch writes what target serves at the start of spool.
func (a *Agent) fetch(ctx context.Context, target string, spool io.WriterAt, options DownloadOptions) (file Downloaded, err error) {
	selected, err := a.conn.current(ctx)
	if err != nil {
		return file, err
	}
	ctx, release := a.conn.scope.client.untilClosed(ctx)
	defer release()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return file, errors.New("the part's URL is malformed") // err would repeat its query
	}
	hops := &fileHops{conn: a.conn, selection: selected}
	defer hops.close()
	web, most := &http.Client{Transport: hops, CheckRedirect: followToStorage}, options.MaxBytes
	get := func(ctx context.Context) error {
		return selected.remote.retry.Get(web, req.WithContext(ctx), func(resp *http.Response) (err error) {
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				// The body is left unread, since storage services quote the signed URL in it.
				answer := new(wire.Error)
				answer.Attach(resp)
				return answer
			}
			if resp.ContentLength > most {
				return &limit.Error{Option: maxBytesOption, Max: most}
			}
			var w io.Writer = io.NewOffsetWriter(spool, 0)
			if options.Progress != nil {
				w = io.MultiWriter(w, &meter{total: resp.ContentLength, report: options.Progress})
			}
			file, err = measure(w, resp.Body, most)
			return err
		})
	}
	err = a.conn.refreshing(ctx, get, func(error) bool { return hops.vouched })
	if err != nil && hops.origin != "" {
		err = fmt.Errorf("from %.200q: %w", hops.origin, err)
	}
	return file, err
}

func measure(w io.Writer, r io.Reader, most int64) (Downloaded, error) {
	hash := sha256.New()
	n, err := io.Copy(io.MultiWriter(w, hash), io.LimitReader(r, max(most, most+1)))
	if n > most {
		err = &limit.Error{Option: maxBytesOption, Max: most}
	}
	return Downloaded{Size: n, SHA256: hex.EncodeToString(hash.Sum(nil))}, err
}

type meter struct {
	received, total int64
	report          func(received, total int64)
}

func (m *meter) Write(p []byte) (int, error) {
	m.received += int64(len(p))
	m.report(m.received, m.total)
	return len(p), nil
}
