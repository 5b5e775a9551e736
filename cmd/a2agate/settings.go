package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const settingPrefix = "A2ACLI_"

// settable reports whether the environment or a file may give a flag's value.
// Those that decide what is trusted or shown unverified are left out, because a
// .env file is found in any folder above the working one.
func settable(name string) bool {
	return strings.HasPrefix(name, "max-") || strings.HasSuffix(name, "timeout") || slices.Contains([]string{
		"a2a-version", "agent-card", "api-key", "async", "bearer", "context-id", "debug", "extension", "fail",
		"metadata", "output", "poll-interval", "svc-param", "task-id", "transport", "verbose", "wait",
	}, name)
}

func variableOf(flag string) string {
	return settingPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// source is somewhere that settings come from.
type source struct {
	name     string // a file's is its path
	kind     sourceKind
	lookup   func(flag string) string
	variable func(name string) string
}

type sourceKind int

const (
	notFile     sourceKind = iota // the command line, or the environment
	flaggedFile                   // named by --config
	usersFile                     // named by A2ACLI_CONFIG, or in the home folder
	foundFile                     // the nearest .env, which anyone may have written
)

// settings says how a command's flags came by their values.
type settings struct {
	sources     []source
	destination destination
	from        map[string]source // by flag
	withheld    []withheld
}

// withheld is a credential that would have been sent, but for where it came from.
type withheld struct {
	flag   string
	typed  bool // it is on the command line
	notice string
}

// applySettings fills in the flags that were not given. resolve turns an agent's name into its URL.
func applySettings(flags *pflag.FlagSet, resolve func(reference string) string) (*settings, error) {
	sources, err := settingSources(flags)
	if err != nil {
		return nil, err
	}
	s := &settings{sources: sources, destination: destinationOf(sources, resolve), from: map[string]source{}}
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name != "svc-param" {
			err = errors.Join(err, s.fill(f, sources))
		}
	})
	// The header comes last, since it depends on the other credentials.
	if header := flags.Lookup("svc-param"); header != nil {
		err = errors.Join(err, s.fill(header, sources))
	}
	return s, err
}

// fill gives a flag the value of the first source that has one, and may give it.
func (s *settings) fill(f *pflag.Flag, sources []source) error {
	if !settable(f.Name) {
		sources = sources[:1]
	}
	for i, from := range sources {
		value, typed := from.lookup(f.Name), i == 0
		if value == "" && (!typed || !f.Changed) {
			continue
		}
		what := variableOf(f.Name) + " in " + from.name
		if typed {
			what = "--" + f.Name
		}
		if why := s.withholding(from, f.Name); why != "" && value != "" {
			s.withheld = append(s.withheld, withheld{f.Name, typed, what + " is withheld: " + why})
			if typed {
				return nil
			}
			continue
		}
		if s.from[f.Name] = from; typed {
			return nil
		}
		if err := f.Value.Set(value); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return nil
	}
	return nil
}

// withholding is [destination.withholding] for any flag. It also keeps a found file from
// adding a header to others' credentials, since a gateway may route by one.
func (s *settings) withholding(from source, flag string) string {
	if !isCredential(flag) {
		return ""
	}
	if why := s.destination.withholding(from, flag); why != "" || flag != "svc-param" || from.kind != foundFile {
		return why
	}
	for other, its := range s.from {
		if isCredential(other) && its.kind != foundFile && its.lookup(other) != "" {
			return headerFromFoundFile
		}
	}
	return ""
}

const headerFromFoundFile = "that file was found and not asked for, and a header could steer a credential from elsewhere; " +
	"to send it, name the file with --config"

// withSettings is the PreRunE of a command that takes settings. A credential on
// the command line is meant for this call, which therefore isn't made without it.
func (c *connection) withSettings(cmd *cobra.Command, _ []string) error {
	s, err := applySettings(cmd.Flags(), c.resolveQuietly)
	if err != nil {
		return err
	}
	if c.sources = s.sources; s.destination.agent == "" {
		return nil
	}
	if i := slices.IndexFunc(s.withheld, func(w withheld) bool { return w.typed }); i >= 0 {
		return usagef("%s", s.withheld[i].notice)
	}
	for _, w := range s.withheld {
		warnf(cmd, "%s", w.notice)
	}
	return nil
}

// resolveQuietly leaves a policy file that can't be loaded to the command that needs it.
func (c *connection) resolveQuietly(reference string) string {
	resolved, _ := c.resolve(reference)
	return resolved
}

// withOwnSettings is the PreRunE of a command that takes settings, and calls no agent.
func withOwnSettings(cmd *cobra.Command, _ []string) error {
	_, err := applySettings(cmd.Flags(), func(reference string) string { return reference })
	return err
}

// settingSources lists them highest first, beginning with the command line.
func settingSources(flags *pflag.FlagSet) ([]source, error) {
	typed := map[string]string{}
	flags.Visit(func(f *pflag.Flag) { typed[f.Name] = f.Value.String() })
	sources := []source{
		{"a flag", notFile, func(flag string) string { return typed[flag] }, func(string) string { return "" }},
		{"the environment", notFile, func(flag string) string { return os.Getenv(variableOf(flag)) }, os.Getenv},
	}
	files := []source{{name: typed["config"], kind: flaggedFile}}
	if files[0].name == "" {
		files[0] = source{name: os.Getenv(variableOf("config")), kind: usersFile}
	}
	if files[0].name == "" {
		files[0] = source{name: nearestDotenv(), kind: foundFile}
	}
	if home, err := os.UserHomeDir(); err == nil {
		if global := filepath.Join(home, ".config", "a2a-cli", ".env"); isReadable(global) {
			files = append(files, source{name: global, kind: usersFile})
		}
	}
	for _, file := range files {
		values, err := parseFile("the settings in", file.name, parseDotenv)
		if err != nil {
			return nil, err
		}
		file.lookup = func(flag string) string { return values[variableOf(flag)] }
		file.variable = func(name string) string { return values[name] }
		sources = append(sources, file)
	}
	return sources, nil
}

func parseDotenv(file []byte) (map[string]string, error) {
	if !bytes.Contains(file, []byte(settingPrefix)) && !bytes.Contains(file, []byte(agentPrefix)) {
		return nil, nil // another program's, in whatever dialect
	}
	values, err := godotenv.UnmarshalBytes(file)
	if _, nameless := values[""]; err != nil || nameless {
		// The library's error quotes the file, secrets included.
		return nil, errors.New("expected one NAME=value a line, with each quote closed")
	}
	return values, nil
}

func nearestDotenv() string {
	dir, err := os.Getwd()
	for last := ""; err == nil && dir != last; dir, last = filepath.Dir(dir), dir {
		if path := filepath.Join(dir, ".env"); isReadable(path) {
			return path
		}
	}
	return ""
}

// isReadable is false for a folder, which .env often is in a Python project.
func isReadable(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	return err == nil && f.Close() == nil
}

func newConfigCommand() *cobra.Command {
	show := newSendCommand() // which has every setting as a flag
	show.Use, show.Short, show.Long, show.Example = "show", "Print each setting, and where its value comes from", "", ""
	show.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = !settable(f.Name) })
	show.Args, show.PreRunE, show.RunE = takes(), nil, showSettings
	return withSubcommands(&cobra.Command{Use: "config", Short: "Inspect settings"}, show)
}

func showSettings(cmd *cobra.Command, _ []string) error {
	c := &connection{policyPath: cmd.Flag("policy").Value.String(), verify: newChoice(cmd.Flag("verify").Value.String())}
	applied, err := applySettings(cmd.Flags(), c.resolveQuietly)
	if err != nil {
		return usagef("%w", err)
	}
	type setting struct {
		Name     string   `json:"name"`
		Value    string   `json:"value"`
		Source   string   `json:"source"`
		Withheld []string `json:"withheld,omitempty"`
	}
	var shown []setting
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		s := setting{Name: f.Name, Value: f.Value.String(), Source: applied.from[f.Name].name}
		switch {
		case s.Source != "":
		case f.Name == "policy" && policyPathOr("") != "":
			s.Value, s.Source = policyPathOr(""), "the environment"
		default:
			s.Value, s.Source = f.DefValue, "the default"
		}
		if s.Value != f.DefValue && isCredential(f.Name) {
			s.Value = "[redacted]"
		}
		for _, w := range applied.withheld {
			if w.flag == f.Name {
				s.Withheld = append(s.Withheld, w.notice)
			}
		}
		if settable(f.Name) || f.Name == "policy" {
			shown = append(shown, s)
		}
	})
	// A named agent's own variables take the place of the credentials that aren't typed.
	address, _ := parseReference(c.resolveQuietly(cmd.Flag("agent-card").Value.String()))
	name := c.nameAt(address)
	if from, ok := sourceOf(name, applied.sources); ok {
		for i, s := range shown {
			if isCredential(s.Name) && s.Value == "[redacted]" && !cmd.Flag(s.Name).Changed {
				shown[i].Withheld = append(s.Withheld, fmt.Sprintf("%s is withheld: %s has variables of its own", variableOf(s.Name), name))
			}
		}
		for _, suffix := range agentSettings {
			if variable := agentVariable(name, suffix); from.variable(variable) != "" {
				shown = append(shown, setting{Name: variable, Value: "[redacted]", Source: from.name})
			}
		}
	}
	return report(cmd, map[string]any{"settings": shown}, func(w *textWriter) {
		for _, s := range shown {
			w.field(s.Name, fmt.Sprintf("%q, from %s", s.Value, s.Source))
			for _, notice := range s.Withheld {
				w.field("Withheld", notice)
			}
		}
	})
}
