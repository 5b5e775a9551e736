package vendorcheck

import (
	"encoding/xml"
	"io"
	"strings"

	"github.com/a2agate/a2agate/trust"
)

// Outcome is how a check ended.
type Outcome string

// The outcomes.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	// Warn is a departure from the specification that clients work round.
	Warn Outcome = "warn"
	// Skip is a check of what the card doesn't claim, or that needs what an
	// earlier one didn't give.
	Skip Outcome = "skip"
)

// Report is what [Run] found. Its JSON form is what the command prints.
type Report struct {
	Agent string `json:"agent"`
	// Assurance is the level that the agent was checked at.
	Assurance trust.Assurance `json:"assurance"`
	Results   []Result        `json:"results"`
}

// Result is one check. Its text may hold the agent's own.
type Result struct {
	// Group is "card", a key, or an interface such as "JSONRPC 1.0".
	Group string `json:"group"`
	// ID names the check within its group, and is kept from release to release.
	ID string `json:"id"`
	// Name says what holds if it passes, and Clause who requires that.
	Name    string  `json:"name"`
	Clause  string  `json:"clause"`
	Outcome Outcome `json:"outcome"`
	// Code is the error's, where it has one.
	Code trust.Code `json:"code,omitempty"`
	// Detail is what was found, or why the check was skipped.
	Detail string `json:"detail,omitempty"`
	// Err is the error that Detail tells of, if any.
	Err error  `json:"-"`
	Fix string `json:"fix,omitempty"`
}

// Count returns how many checks had an outcome. An agent conforms if none failed.
func (r *Report) Count(outcome Outcome) (n int) {
	for _, result := range r.Results {
		if result.Outcome == outcome {
			n++
		}
	}
	return n
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	Failure *junitNote `xml:"failure"`
	Skipped *junitNote `xml:"skipped"`
	Output  string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, in which a warning is a test that
// passes and has output.
func (r *Report) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: r.Agent, Tests: len(r.Results), Failures: r.Count(Fail), Skipped: r.Count(Skip)}
	for _, result := range r.Results {
		c := junitCase{Class: result.Group, Name: result.ID + ": " + result.Name}
		text := strings.Join([]string{result.Detail, "Clause: " + result.Clause, "Fix: " + result.Fix}, "\n")
		switch result.Outcome {
		case Fail:
			c.Failure = &junitNote{result.Detail, text}
		case Warn:
			c.Output = "Warning: " + text
		case Skip:
			c.Skipped = &junitNote{Message: result.Detail}
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	}
	return err
}
