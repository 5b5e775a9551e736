package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/a2agate/a2agate/internal/limit"
	"github.com/a2agate/a2agate/trust"
)

// maxKeyFileBytes bounds a file of keys, certificates or settings.
const maxKeyFileBytes = 4 << 20

// readAtMost reads a file, unless it is past the limit that option sets.
func readAtMost(path string, most int64, option string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readAll(f, path, most, option)
}

func readAll(r io.Reader, name string, most int64, option string) ([]byte, error) {
	content, err := limit.ReadAll(r, most, option)
	if errors.As(err, new(*limit.Error)) {
		return nil, &trust.Error{Code: trust.LimitExceeded, Message: name + " is too large", Err: err}
	}
	return content, err
}

// parseFile reads the file that a flag names, if it names one.
func parseFile[T any](flag, path string, parse func([]byte) (T, error)) (parsed T, _ error) {
	if path == "" {
		return parsed, nil
	}
	file, err := readAtMost(path, maxKeyFileBytes, "a2agate")
	if err == nil {
		parsed, err = parse(asUTF8(file))
	}
	if err != nil {
		return parsed, usagef("%s %s: %w", flag, path, err)
	}
	return parsed, nil
}

// asUTF8 obeys a byte order mark, and changes nothing without one.
func asUTF8(file []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // its decoders replace what they can't read
	return text
}

// replaceFile writes all of content to path or, after any fault, nothing. A file
// that was there keeps its mode, and a link stays one. A new one is private.
func replaceFile(path string, content []byte) error {
	target, err := linkTarget(path)
	if err == nil {
		err = replaceable(target)
	}
	if err == nil {
		err = atomic.WriteFile(target, bytes.NewReader(content))
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

// linkTarget follows links to the file that path names, which need not exist yet.
func linkTarget(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return target, err
	}
	next, _ := os.Readlink(path) // empty for what is no link
	if next == "" {
		return path, nil
	}
	if !filepath.IsAbs(next) {
		dir, _ := filepath.Split(path)
		next = dir + next // not cleaned, since ".." may follow a linked folder
	}
	return linkTarget(next)
}

// replaceable refuses a folder, and a device that a rename would destroy.
func replaceable(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return nil
}

// untilDone gives up on a read that may block for ever, once ctx ends. The
// process exits soon after, and the read with it.
func untilDone[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
