package client_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/trust"
)

func TestAFileComesBackFromASigningAgentAsItWasSent(t *testing.T) {
	vendor := agenttest.Start()
	defer vendor.Close()
	agent := admit(t, newClient(t, vendor.Policy()), vendor.URL)
	for _, c := range []struct{ name, content, mediaType string }{
		{"report.pdf", "%PDF\x00\xff", "application/pdf"},
		{"résumé final.HTML", "\ufeff<p>\r\n", "text/html"},
		{"no-extension", "", "application/octet-stream"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), c.name)
			if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
				t.Fatal(err)
			}
			part, err := client.File(path)
			if err != nil {
				t.Fatal(err)
			}
			done, err := agent.Run(t.Context(), client.Message(part))
			if err != nil {
				t.Fatal(err)
			}
			var content bytes.Buffer
			echo := done.Parts()[0]
			file, err := agent.Download(t.Context(), echo, &content, client.DownloadOptions{})
			if err != nil || !file.Checked || content.String() != c.content || echo.Filename != c.name || echo.MediaType != c.mediaType {
				t.Errorf("got %q named %q of type %q, %+v, %v", content.String(), echo.Filename, echo.MediaType, file, err)
			}
		})
	}
}

func TestFileFromTakesTheCallersMediaTypeOverTheExtensions(t *testing.T) {
	part, err := client.FileFrom(strings.NewReader("{}"), "a.json", "application/geo+json")
	if err != nil || part.MediaType != "application/geo+json" {
		t.Errorf("got %+v, %v", part, err)
	}
}

func TestAFileThatCannotBeSentNamesTheCause(t *testing.T) {
	if _, err := client.File(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	if _, err := client.File(t.TempDir()); err == nil || !strings.Contains(err.Error(), "directory") {
		t.Errorf("a folder: %v", err)
	}
	if _, err := client.FileFrom(rand.Reader, "endless", ""); !errors.Is(err, trust.LimitExceeded) ||
		!strings.Contains(err.Error(), "MaxFileBytes") {
		t.Errorf("an endless reader: %v", err)
	}
	if _, err := client.FileFrom(io.LimitReader(rand.Reader, client.MaxFileBytes), "largest", ""); err != nil {
		t.Errorf("a file at the limit: %v", err)
	}
}
