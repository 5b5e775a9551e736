//go:build unix

package main

import (
	"encoding/json"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/task"
)

// Both contenders use each result, so that work that is put off isn't counted as
// work saved: they make one string of its text, take its files' bytes, and decode
// its data into a struct. Each returns how many bytes, rows and levels it found.

// data is the struct that every workload's data fits.
type data struct {
	Rows []struct {
		ID      int      `json:"id"`
		Name    string   `json:"name"`
		Density float64  `json:"density"`
		Stable  bool     `json:"stable"`
		Tags    []string `json:"tags"`
		Source  string   `json:"source"`
	} `json:"rows"`
	Towers []*tower `json:"towers"`
}

type tower struct {
	Child *tower `json:"child"`
	N     int    `json:"n"`
}

func (d *data) size() int {
	n := len(d.Rows)
	for _, t := range d.Towers {
		for ; t != nil; t = t.Child {
			n += t.N
		}
	}
	return n
}

// useResult is a2agate's use. Like any program, it knows what kind of result it has asked for.
func useResult(done *task.Completed, kind a2a.PartContent) (n int) {
	switch kind.(type) {
	case a2a.Data:
		var d data
		check(done.Decode(&d))
		return d.size()
	case a2a.Raw:
		for _, p := range done.Parts() {
			n += len(p.Raw())
		}
		return n
	}
	return len(done.Text())
}

// partUser is a2a-go's use, whose caller is given parts.
type partUser struct {
	texts []string
	other int
}

func (u *partUser) take(parts []*a2a.Part) {
	for _, p := range parts {
		switch content := p.Content.(type) {
		case a2a.Text:
			u.texts = append(u.texts, string(content))
		case a2a.Raw:
			u.other += len(content)
		case a2a.Data:
			var d data
			check(json.Unmarshal(must(json.Marshal(content.Value)), &d))
			u.other += d.size()
		}
	}
}

// finish ends one result.
func (u *partUser) finish() int {
	n := u.other + len(strings.Join(u.texts, ""))
	u.texts, u.other = u.texts[:0], 0
	return n
}
