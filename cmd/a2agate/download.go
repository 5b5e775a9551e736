package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/internal/answer"
	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/task"
)

func newTaskDownload() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "download ID",
		Short: "Save a completed task's result as files",
		Long: `Save a completed task's result, once it has passed the gate: each file part as a
file, each data part as JSON, and each artifact's text as one text file.

No file is overwritten, and none is written outside the folder.`,
	}
	wait := addWaitFlag(cmd)
	dir := cmd.Flags().StringP("dir", "d", ".", "save into this `folder`, which is made if need be")
	var options client.DownloadOptions
	cmd.Flags().BoolVar(&options.AllowUnchecked, "allow-unchecked", false, "fetch a signing agent's URL even if no sha256 binds its content")
	cmd.Flags().Var((*size)(&options.MaxBytes), "max-file-bytes", "refuse a larger file (default --max-task-bytes)")
	onTask(cmd, func(p *printer) error {
		s, err := p.get(*wait)
		switch {
		case err != nil || refusalOf(s) != nil:
			return p.conclude(s, err)
		case s.Result() == nil:
			return fail(codeNoResult, fmt.Errorf("it is %v, so it has no result to save", s.State()), p.nextStep(s))
		}
		return p.download(s, *dir, options)
	})
	return cmd
}

// savedFile is one file of a download, as JSON lists it.
type savedFile struct {
	Path       string         `json:"path"`
	ArtifactID a2a.ArtifactID `json:"artifactId,omitempty"`
	MediaType  string         `json:"mediaType,omitempty"`
	Size       int64          `json:"size"`
	SHA256     string         `json:"sha256"`
	// Checked is false for content that only its URL vouches for.
	Checked bool `json:"checked"`
}

func (p *printer) download(s task.Snapshot, dir string, options client.DownloadOptions) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return usagef("--dir: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return usagef("--dir: %w", err)
	}
	defer root.Close()
	into := &folder{Root: root, taken: map[string]int{}}
	s = forPrinting(s)
	artifacts, message := s.Result().Artifacts(), s.Result().Message()
	questions, answers := answer.QuestionsBefore(message, artifacts)
	artifacts = slices.DeleteFunc(artifacts, func(a *a2a.Artifact) bool { return questions[a] })
	if message != nil && (answers || len(artifacts) == 0) {
		artifacts = append(artifacts, &a2a.Artifact{Name: "message", Parts: message.Parts})
	}
	saved := []savedFile{}
	for _, a := range artifacts {
		for _, part := range asFiles(a) {
			file, err := p.save(into, part, options)
			if err != nil {
				// Half a result must not pass for the whole.
				return errors.Join(err, into.undo())
			}
			file.ArtifactID, file.Path = a.ID, filepath.Join(dir, file.Path)
			saved = append(saved, file)
		}
	}
	if wantsJSON(p.cmd) {
		return writeJSON(p.stdout(), map[string]any{
			"taskId": s.ID(), "contextId": s.ContextID(), "state": s.State().A2A(), "files": saved, "metadata": onlyVerdict(s.A2A().Meta()),
		})
	}
	p.progress.stop()
	for _, file := range saved {
		label := "Saved"
		if !file.Checked {
			label = "Saved unchecked"
		}
		p.text.field(label, fmt.Sprintf("%s, %d bytes", file.Path, file.Size))
	}
	p.renderState(s)
	return nil
}

func (p *printer) save(into *folder, part *a2a.Part, options client.DownloadOptions) (savedFile, error) {
	f, name, err := into.create(safeName(part.Filename))
	if err != nil {
		return savedFile{}, err
	}
	p.progress.setf("downloading %s", name)
	options.Progress = func(received, total int64) {
		if total > 0 {
			p.progress.setf("%d%% of %d bytes: %s", received*100/total, total, name)
		} else {
			p.progress.setf("%d bytes: %s", received, name)
		}
	}
	got, err := p.agent.Download(p.ctx, part, f, options)
	saved := savedFile{Path: name, MediaType: part.MediaType, Size: got.Size, SHA256: got.SHA256, Checked: got.Checked}
	return saved, errors.Join(err, f.Close())
}

// asFiles returns an artifact's content as named file parts.
func asFiles(a *a2a.Artifact) (files []*a2a.Part) {
	named := func(name, extension string) string {
		if name = cmp.Or(name, a.Name, string(a.ID)); path.Ext(name) == "" {
			name += extension
		}
		return name
	}
	var text *a2a.Part
	for _, part := range a.Parts {
		if part == nil {
			continue
		}
		file := *part
		switch content := part.Content.(type) {
		case a2a.Raw:
			file.Filename = named(part.Filename, "")
		case a2a.URL:
			file.Filename = named(cmp.Or(part.Filename, a.Name, path.Base(origin.WithoutQuery(string(content)))), "")
		case a2a.Text:
			if text != nil && (part.Filename == "" || part.Filename == text.Filename) {
				text.Content = append(text.Content.(a2a.Raw), content...)
				continue
			}
			text = &file
			file = a2a.Part{Content: a2a.Raw(content), Filename: named(part.Filename, ".txt"), MediaType: cmp.Or(part.MediaType, "text/plain")}
		default:
			document := append(indented(part.Data()), '\n')
			file = a2a.Part{Content: a2a.Raw(document), Filename: named(part.Filename, ".json"), MediaType: "application/json"}
		}
		files = append(files, &file)
	}
	return files
}

// safeName makes an agent's name for a file one that any system takes as a plain
// name, and that no shell or program takes as an option or its own hidden file.
func safeName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Number) || strings.ContainsRune(" .-_+,=@()", r) {
			return r
		}
		return '_'
	}, path.Base(strings.ReplaceAll(name, `\`, "/")))
	const most = 200
	if len(name) > most {
		name = strings.ToValidUTF8(name[:most-20]+name[len(name)-20:], "")
	}
	name = cmp.Or(strings.Trim(strings.TrimRight(name, ". "), " "), "file")
	if strings.ContainsAny(name[:1], ".-") || !filepath.IsLocal(name) {
		return "_" + name
	}
	return name
}

// folder creates new files inside one folder.
type folder struct {
	*os.Root
	taken   map[string]int // how many numbers each name has used
	created []string
}

// create numbers a name that is in use: report.pdf, report-2.pdf.
func (d *folder) create(wanted string) (f *os.File, name string, err error) {
	extension := path.Ext(wanted)
	for err = fs.ErrExist; errors.Is(err, fs.ErrExist); {
		d.taken[wanted]++
		if name = wanted; d.taken[wanted] > 1 {
			name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(wanted, extension), d.taken[wanted], extension)
		}
		f, err = d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	}
	if err == nil {
		d.created = append(d.created, name)
	}
	return f, name, err
}

func (d *folder) undo() (err error) {
	for _, name := range d.created {
		err = errors.Join(err, d.Remove(name))
	}
	return err
}
