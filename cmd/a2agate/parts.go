package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/jsonval"
	"github.com/a2agate/a2agate/trust"
)

// partSource is one of the flags --text, --file and --data, as it was given.
type partSource struct{ flag, value, mediaType, metadata string }

// partList keeps the order of those flags, which is the order of the parts.
type partList []partSource

func (l *partList) addFlags(f *pflag.FlagSet) {
	for flag, usage := range map[string]string{
		"text": "add a part with this `text`; - reads standard input",
		"file": "add a file part, from a `path`, a URL (which the agent fetches) or -",
		"data": "add a data part, from a JSON `file`, JSON itself or -",
	} {
		f.Func(flag, usage, func(value string) error {
			*l = append(*l, partSource{flag: flag, value: value})
			return nil
		})
	}
	f.Func("media-type", "the media `type` of the part before it", func(value string) error {
		if len(*l) == 0 || (*l)[len(*l)-1].mediaType != "" {
			return errNoPart
		}
		if _, _, err := mime.ParseMediaType(value); err != nil || !strings.Contains(value, "/") {
			return errors.New("expected a type such as application/pdf")
		}
		(*l)[len(*l)-1].mediaType = value
		return nil
	})
	f.Func("part-metadata", "the metadata of the part before it, as a `JSON` object", func(value string) error {
		if len(*l) == 0 || (*l)[len(*l)-1].metadata != "" {
			return errNoPart
		}
		if value == "" {
			return errNotObject
		}
		(*l)[len(*l)-1].metadata = value
		return nil
	})
}

var (
	errNoPart    = errors.New("it must follow a --text, --file or --data of its own")
	errNotObject = errors.New(`expected a JSON object, such as {"k":"v"}`)
)

// parseMetadata reads the value of a flag, which gives none if it is empty.
func parseMetadata(flag, text string, maxDepth int) (map[string]any, error) {
	if text == "" {
		return nil, nil
	}
	value, err := jsonval.Parse([]byte(text), maxDepth)
	metadata, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return nil, usagef("--%s: %w", flag, cmp.Or(err, errNotObject))
	}
	return metadata, nil
}

func (l partList) read(cmd *cobra.Command, limits trust.Limits) (parts []*a2a.Part, _ error) {
	piped := false
	for _, source := range l {
		if source.value == "-" && piped {
			return nil, usagef("standard input can make only one part")
		}
		piped = piped || source.value == "-"
		part, err := untilDone(cmd.Context(), func() (*a2a.Part, error) { return source.read(cmd.InOrStdin(), limits.JSONDepth) })
		switch {
		case errors.Is(err, trust.LimitExceeded), errors.Is(err, context.Canceled):
			return nil, err
		case err != nil:
			return nil, usagef("--%s %.80q: %w", source.flag, source.value, err)
		case source.mediaType != "":
			part.MediaType = source.mediaType
		}
		if part.Metadata, err = parseMetadata("part-metadata", source.metadata, limits.JSONDepth); err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func (p partSource) read(stdin io.Reader, maxDepth int) (*a2a.Part, error) {
	if p.flag == "file" {
		return p.readFile(stdin)
	}
	content, err := []byte(p.value), error(nil)
	switch inline := strings.TrimSpace(p.value); {
	case p.value == "-":
		content, err = readAll(stdin, "standard input", client.MaxFileBytes, "the client")
	case p.flag == "data" && !strings.HasPrefix(inline, "{") && !strings.HasPrefix(inline, "["):
		content, err = readAtMost(p.value, client.MaxFileBytes, "the client")
	}
	switch content = asUTF8(content); {
	case err != nil:
		return nil, err
	case !utf8.Valid(content):
		return nil, errors.New("it is not text in UTF-8: convert it, or send its bytes with --file")
	case p.value == "-" && len(bytes.TrimSpace(content)) == 0:
		return nil, errors.New("standard input is empty")
	case p.flag == "text":
		return a2a.NewTextPart(string(content)), nil
	}
	value, err := jsonval.Parse(content, maxDepth)
	if err != nil {
		return nil, fmt.Errorf("expected one JSON value: %w", err)
	}
	return a2a.NewDataPart(value), nil
}

func (p partSource) readFile(stdin io.Reader) (*a2a.Part, error) {
	if p.value == "-" {
		return client.FileFrom(stdin, "", "")
	}
	if !strings.Contains(p.value, "://") {
		return client.File(p.value)
	}
	u, err := url.Parse(p.value)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	if u.Scheme == "file" {
		return client.File(u.Path)
	}
	mediaType, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(u.Path)), ";")
	return a2a.NewFileURLPart(a2a.URL(p.value), mediaType), nil
}
