package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	postponeCollection()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal ends a command in good order, and a second one kills it.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, newRoot(os.Args[1:]...), os.Args[1:]))
}

// postponeCollection lets the heap reach 64 MiB before its first collection. A
// call keeps nearly all that it allocates, so earlier ones would only cost time.
func postponeCollection() {
	usual := debug.SetGCPercent(1600) // of the runtime's least heap, 4 MiB
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

// newRoot leaves out the commands that args can't reach, since building them all is a tenth of a short run.
func newRoot(args ...string) *cobra.Command {
	root := &cobra.Command{
		Use:   "a2agate",
		Short: "Call A2A agents, and believe of them only what verifies",
		Example: `  a2agate send -a http://localhost:9999 --verify transport --text "Hello"
  a2agate trust add https://agent.example --policy trust.yaml
  a2agate send -a https://agent.example --policy trust.yaml --text "Hello" -o json`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().VarP(newChoice("text", "text", "json"), "output", "o", "output format")
	commands := map[string]func() *cobra.Command{
		"send": newSendCommand, "chat": newChatCommand, "card": newCardCommand, "task": newTaskCommand,
		"config": newConfigCommand, "trust": newTrustCommand, "doctor": newDoctorCommand, "verify": newVerifyCommand,
		"keys": newKeysCommand, "proxy": newProxyCommand, "conformance": newConformanceCommand, "mcp": newMCPCommand,
	}
	for name, build := range commands {
		if len(args) == 0 || args[0] == name || commands[args[0]] == nil {
			root.AddCommand(build())
		}
	}
	return root
}

func withSubcommands(cmd *cobra.Command, subcommands ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(subcommands...)
	return cmd
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// wantsJSON reports whether cmd was given -o json.
func wantsJSON(cmd *cobra.Command) bool { return cmd.Flag("output").Value.String() == "json" }

// execute runs one command line, reports its error, and returns its exit status.
// A command's RunE only returns errors: see [classify].
func execute(ctx context.Context, root *cobra.Command, args []string) int {
	ran := false
	root.InitDefaultCompletionCmd()
	onRun(root, func() { ran = true })
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	if !ran {
		err = usagef("%w", err)
		// Parsing may have stopped short of -o, which says how to report that.
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		flags.ParseErrorsAllowlist.UnknownFlags = true
		flags.SetOutput(io.Discard)
		flags.AddFlag(cmd.Flag("output"))
		_ = flags.Parse(args) // the first error is the one to report
	}
	f := classify(cmd, err)
	f.report(cmd)
	return f.exit
}

// onRun calls started once cobra has accepted a command line, so that its own
// errors can be told from a command's.
func onRun(cmd *cobra.Command, started func()) {
	completeChoices(cmd)
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			started()
			return run(cmd, args)
		}
	} else if !cmd.Runnable() {
		// Left alone, cobra answers a misspelt subcommand with help and success.
		cmd.Args, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
		cmd.RunE = needsSubcommand
	}
	for _, sub := range cmd.Commands() {
		onRun(sub, started)
	}
}

func needsSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		if !wantsJSON(cmd) {
			cmd.PrintErr(cmd.UsageString(), "\n")
		}
		return usagef("%s needs a command", cmd.CommandPath())
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("%s has no command %.80q: did you mean %q?", cmd.CommandPath(), args[0], near[0])
	}
	return usagef("%s has no command %.80q", cmd.CommandPath(), args[0])
}
