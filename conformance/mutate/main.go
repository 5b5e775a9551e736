package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
)

func main() {
	only := flag.String("run", "", "try only the mutants whose `pattern` matches \"step: check\", such as \"gate 13\"")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, only string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-run: %w", err)
	}
	chosen := slices.DeleteFunc(allMutants(), func(m mutant) bool { return !pattern.MatchString(m.name()) })
	if len(chosen) == 0 {
		return fmt.Errorf("no mutant matches %q: conformance/mutate/mutants.go lists them", only)
	}
	root, err := os.MkdirTemp("", "a2agate-mutate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	s, err := newSuite(ctx, root, allMutants())
	if err != nil {
		return err
	}

	fmt.Fprint(out, "| Step | Check disabled | Caught by | Which saw |\n|---|---|---|---|\n")
	var faults []error
	var caught, redundant int
	for _, m := range chosen {
		found, err := s.catch(ctx, m)
		by, saw := found.summary()
		switch {
		case ctx.Err() != nil || !s.built[m.slice.dir]:
			return err
		case err != nil:
			by, saw = "**error**", ""
		case found.test != "":
			caught++
		case m.redundant != "":
			redundant++
			by, saw = "*redundant*", m.redundant
		default:
			by, saw, err = "**nothing**", "", errors.New("it survived: add a case to conformance/internal/catalogue")
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", m.name(), err))
		}
		fmt.Fprintf(out, "| %s | %s | %s | %s |\n", m.step, m.check, by, saw)
	}
	fmt.Fprintf(out, "\nOf %d mutants: %d caught, %d redundant, %d survived or in error.\n", len(chosen), caught, redundant, len(faults))
	return errors.Join(faults...)
}

var (
	otherCode = regexp.MustCompile(`^want [A-Z_]+, got .*?\b([A-Z]+_[A-Z_]+)\b`)
	// details differ from run to run.
	details = regexp.MustCompile(`(: https?://|: "|, found map).*|:$`)
)

// summary returns two cells of the table.
func (c complaint) summary() (test, saw string) {
	if test = "`" + c.test + "`"; strings.HasPrefix(c.test, catalogueTest) {
		_, play, _ := strings.Cut(c.test, "/")
		name, cell, _ := strings.Cut(play, "/")
		_, path, _ := strings.Cut(cell, "/")
		test = fmt.Sprintf("%s (`%s`)", strings.ReplaceAll(name, "_", " "), path)
	}
	if c.accepted() {
		return test, "no refusal"
	}
	if match := otherCode.FindStringSubmatch(c.message); match != nil {
		return test, "`" + match[1] + "` in its place"
	}
	return test, fmt.Sprintf("`%.90s`", strings.NewReplacer("|", `\|`, "`", "'").Replace(details.ReplaceAllString(c.message, "")))
}
