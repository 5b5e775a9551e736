package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func newChoice(value string, allowed ...string) *choice { return &choice{value, allowed} }

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("expected %s", strings.Join(c.allowed, " or "))
	}
	c.value = value
	return nil
}

// span is a flag that takes a duration such as 90s or 14d, or a number of seconds.
type span time.Duration

func (s *span) Type() string { return "duration" }

func (s *span) String() string {
	if *s == 0 {
		return "0" // which pflag leaves out of the help
	}
	return time.Duration(*s).String()
}

func (s *span) Set(value string) error {
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s"
	} else if days, err := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); err == nil {
		value = fmt.Sprintf("%dh", 24*days)
	}
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return errors.New("expected a duration such as 500ms, 30s or 2h")
	}
	*s = span(d)
	return nil
}

// size is a flag that takes a number of bytes, such as 4096 or 64MiB.
type size int64

func (s *size) Type() string { return "size" }

func (s *size) String() string {
	if *s > 0 && *s%(1<<20) == 0 {
		return fmt.Sprintf("%dMiB", *s>>20)
	}
	return strconv.FormatInt(int64(*s), 10)
}

func (s *size) Set(value string) error {
	digits := strings.TrimRightFunc(value, unicode.IsLetter)
	units := map[string]int64{"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30}
	unit := units[strings.ToLower(value[len(digits):])]
	n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	if err != nil || n <= 0 || unit == 0 || n > math.MaxInt64/2/unit {
		return errors.New("expected a size such as 4096, 64MiB or 1GB")
	}
	*s = size(n * unit)
	return nil
}

// count is a flag that takes a whole number from least up. A2A's are 32 bits wide.
type count struct {
	n     *int
	least int
}

func (c count) Type() string   { return "n" }
func (c count) String() string { return strconv.Itoa(*c.n) }

func (c count) Set(value string) error {
	n, err := strconv.ParseInt(value, 10, 32)
	if err != nil || int(n) < c.least {
		return fmt.Errorf("expected a whole number, %d or more", c.least)
	}
	*c.n = int(n)
	return nil
}

// bindingList is the --transport flag.
type bindingList []a2a.TransportProtocol

func (l *bindingList) Type() string { return "jsonrpc|rest|grpc" }
func (l *bindingList) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(*l), "[]"), " ", ",")
}

func (l *bindingList) Set(value string) error {
	for name := range strings.SplitSeq(strings.ToLower(value), ",") {
		switch strings.TrimSpace(name) {
		case "jsonrpc", "json-rpc":
			*l = append(*l, a2a.TransportProtocolJSONRPC)
		case "rest", "http+json", "http-json":
			*l = append(*l, a2a.TransportProtocolHTTPJSON)
		case "grpc":
			*l = append(*l, a2a.TransportProtocolGRPC)
		default:
			return errors.New("expected jsonrpc, rest or grpc")
		}
	}
	return nil
}

// addFlagGroup gives cmd flags that its help lists apart from its own, under a title.
func addFlagGroup(cmd *cobra.Command, title string, define func(*pflag.FlagSet)) {
	group := pflag.NewFlagSet(title, pflag.ContinueOnError)
	group.SortFlags = false
	define(group)
	cmd.Flags().AddFlagSet(group)
	hide := func(hidden bool) { group.VisitAll(func(f *pflag.Flag) { f.Hidden = hidden }) }
	usage := cmd.UsageFunc()
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		// Only for now: a hidden flag is not completed.
		hide(true)
		err := usage(cmd)
		hide(false)
		cmd.Printf("\n%s Flags:\n%s", title, group.FlagUsages())
		return err
	})
}

// completeChoices has a shell offer the words of a flag whose type is like "a|b".
func completeChoices(cmd *cobra.Command) {
	register := func(f *pflag.Flag) {
		if words := strings.Split(f.Value.Type(), "|"); len(words) > 1 {
			// The only error is for a flag that has its completion already.
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	cmd.Flags().VisitAll(register)
	cmd.PersistentFlags().VisitAll(register)
}

// takes is the check for a command's arguments, each of which it names.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return usagef("unexpected argument %.80q", args[len(names)])
		}
		for i, name := range names {
			if i >= len(args) || args[i] == "" {
				return usagef("expected %s as an argument", name)
			}
		}
		return nil
	}
}
