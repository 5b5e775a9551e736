package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/examples/orchestrator/vendors"
	"github.com/a2agate/a2agate/trust"
)

// demo runs the job on two honest vendors, and then stages what goes wrong with
// dishonest ones, and on the way to one. It fails if any of that is not caught.
func demo(ctx context.Context, out io.Writer, j job, dir string) error {
	b, c := vendors.StartResearch(), vendors.StartSynthesis()
	defer b.Close()
	defer c.Close()
	fmt.Fprintln(out, "Two vendors' agents are running, each with its own TLS and signing keys.")
	fmt.Fprintf(out, "    vendor B  research   %s\n    vendor C  synthesis  %s\n", b.URL, c.URL)
	fmt.Fprintln(out, "B gets the questions in parallel. C gets B's verified answers, with a brief.")
	for _, question := range j.questions {
		fmt.Fprintf(out, "    question  %q\n", question)
	}
	fmt.Fprintf(out, "    brief     %q\n", j.brief)

	policy := b.Policy(c)
	j.researchURL, j.synthesisURL = b.URL, c.URL
	files, err := runJob(ctx, out, policy, j, dir)
	if err == nil {
		err = swapReceipt(ctx, out, policy, j, files)
	}
	if err == nil {
		err = forgedResults(ctx, out, j.questions[0])
	}
	if err == nil {
		err = relayedCards(ctx, out, j.questions[0])
	}
	if err == nil {
		err = doubledApproval(ctx, out)
	}
	if err != nil {
		return err
	}

	printHeading(out, "Next")
	fmt.Fprintln(out, "Copy examples/orchestrator/orchestrator.go, or run with -h to use your own agents.")
	if dir == "" {
		fmt.Fprintln(out, "No file was written. Run with -receipts FOLDER to keep the receipts.")
		return nil
	}
	return keepPolicy(out, dir, b.Entry(), c.Entry())
}

// keepPolicy writes the policy beside the receipts, which need it to be checked:
// the vendors' roots are new on every run.
func keepPolicy(out io.Writer, receiptDir string, entries ...trust.Entry) error {
	dir := filepath.Join(receiptDir, "policy")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	path, err := agenttest.WritePolicy(dir, entries...)
	if err == nil {
		fmt.Fprintf(out, "Check the receipts again, with the vendors gone:\n    go run ./cmd/a2agate verify --policy %q %q/*.json\n", path,
			filepath.Clean(receiptDir))
	}
	return err
}

// swapReceipt passes off a second run's research as the first's. The receipt is
// genuine and its text is the same, so only the lineage can tell.
func swapReceipt(ctx context.Context, out io.Writer, policy *trust.Policy, j job, files []trust.ReceiptFile) error {
	steps, err := orchestrate(ctx, policy, j)
	if err != nil {
		return err
	}
	others, err := receipts(steps)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n%s is swapped for a genuine one from another run.\n", others[0].Name)
	_, err = trust.VerifyLineage(policy, slices.Concat(others[:1], files[1:]), trust.VerifyOptions{})
	return printRefusal(out, err, trust.LineageBroken)
}

// printRefusal prints err if it is the refusal that the demo has staged.
func printRefusal(out io.Writer, err error, staged trust.Code) error {
	refusal, ok := errors.AsType[*trust.Error](err)
	if !ok || refusal.Code != staged {
		return errors.Join(fmt.Errorf("expected the refusal %s, which did not come", string(staged)), err)
	}
	printFact(out, "refused", "%s", refusal.Code)
	printFact(out, "because", "%s", refusal.Message)
	return nil
}

func printFact(out io.Writer, label, format string, args ...any) {
	fmt.Fprintf(out, "    %-11s %s\n", label, fmt.Sprintf(format, args...))
}
