package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/task"
	"github.com/a2agate/a2agate/trust"
)

// receiptFlags say whether to write a receipt, and what goes in it.
type receiptFlags struct {
	path, keyPath string
	options       trust.ReceiptOptions

	cleared bool   // path holds no earlier run's receipt
	earlier string // where that receipt now is, if there was one
}

func (r *receiptFlags) addFlags(f *pflag.FlagSet) {
	f.StringVar(&r.path, "receipt", "", "write a verified result's receipt to this `file`")
	f.BoolVar(&r.options.DigestsOnly, "digests-only", false, "leave the content out of the receipt")
	f.StringVar(&r.keyPath, "countersign", "", "sign the receipt with the private key in this PEM `file`")
}

// guard runs a command so that, unless it was misused, the path ends up with this
// run's receipt or with none.
func (r *receiptFlags) guard(cmd *cobra.Command, run func() error) error {
	if err := r.prepare(); err != nil {
		return err
	}
	err := run()
	if err != nil && classify(cmd, err).code != codeUsage {
		if stuck := r.clear(); stuck != nil {
			warnf(cmd, "%v", stuck)
		}
	}
	if r.earlier != "" {
		warnf(cmd, "the receipt that an earlier run left in %s is now %s", r.path, r.earlier)
	}
	return err
}

// clear moves an earlier run's receipt out of the way. It isn't deleted, since it
// may be the only proof of its result, or be what this run forwards.
func (r *receiptFlags) clear() error {
	if r.path == "" || r.cleared {
		return nil
	}
	if isReceipt(r.path) {
		var err error
		if r.earlier, err = setAside(r.path); err != nil {
			return usagef("--receipt %s holds an earlier run's receipt, which can't be moved: %w", r.path, err)
		}
	}
	r.cleared = true
	return nil
}

// setAside renames a file to the first of NAME.old, NAME.old2 and so on that is free.
func setAside(path string) (string, error) {
	path, err := linkTarget(path)
	if err != nil {
		return "", err
	}
	for n, aside := 2, path+".old"; ; n, aside = n+1, fmt.Sprint(path, ".old", n) {
		reserved, err := os.OpenFile(aside, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		if err := errors.Join(reserved.Close(), os.Rename(path, aside)); err != nil {
			return "", errors.Join(err, os.Remove(aside))
		}
		return aside, nil
	}
}

// isReceipt reports whether a file says that it is a receipt, valid or not.
func isReceipt(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var envelope struct {
		Format string `json:"format"`
	}
	// A receipt that was cut short has still said what it is.
	_ = json.UnmarshalRead(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), &envelope)
	return envelope.Format == "a2agate.receipt"
}

// prepare finds what would stop a receipt before any work is paid for.
func (r *receiptFlags) prepare() (err error) {
	if r.path == "" {
		if r.keyPath != "" || r.options.DigestsOnly {
			return usagef("--countersign and --digests-only need --receipt")
		}
		return nil
	}
	if r.options.Countersigner, err = parseFile("--countersign", r.keyPath, pki.ParseKey); err != nil {
		return err
	} else if key := r.options.Countersigner; key != nil {
		if _, err := pki.TypeOf(key.Public()); err != nil {
			return usagef("--countersign %s: %w", r.keyPath, err)
		}
	}
	trial, err := os.CreateTemp(filepath.Dir(r.path), ".receipt-")
	if err == nil {
		err = errors.Join(trial.Close(), os.Remove(trial.Name()), replaceable(r.path))
	}
	if err != nil {
		return usagef("--receipt %s can't be written: %w", r.path, err)
	}
	if info, err := os.Stat(r.path); err == nil && info.Size() > 0 && !isReceipt(r.path) {
		return usagef("--receipt %s would replace a file that is not a receipt: remove it, or name another", r.path)
	}
	return nil
}

func (r *receiptFlags) write(s task.Snapshot) error {
	if r.path == "" {
		return nil
	}
	if s.Result() == nil {
		err := fmt.Errorf("%s was not written: task %.200q is %v, and only a verified result has a receipt",
			r.path, s.ID(), s.State())
		return fail(codeNoResult, err, "")
	}
	verified, err := s.Result().Verified()
	if err != nil {
		return err
	}
	receipt, err := verified.Receipt(r.options)
	if err != nil {
		return err
	}
	if err := replaceFile(r.path, receipt); err != nil || r.earlier == "" {
		return err
	}
	// The new receipt takes the earlier one's place, and so its mode.
	earlier, err := os.Stat(r.earlier)
	if err == nil && os.Chmod(r.path, earlier.Mode()) == nil && os.Remove(r.earlier) == nil {
		r.earlier = ""
	}
	return nil
}

func readReceipt(path string, limits trust.Limits) ([]byte, error) {
	receipt, err := readAtMost(path, 2*limits.TaskBytes, "--max-task-bytes, doubled")
	if err != nil && !errors.Is(err, trust.LimitExceeded) {
		return nil, usagef("%w", err)
	}
	return receipt, err
}

// forwardedParts is [task.Verified.Forward] for a result that a receipt holds.
func forwardedParts(policy *trust.Policy, path string, limits trust.Limits) (parts []*a2a.Part, _ error) {
	receipt, err := readReceipt(path, limits)
	if err != nil {
		return nil, err
	}
	proof, err := trust.VerifyReceipt(policy, receipt, trust.VerifyOptions{Limits: limits})
	if err != nil {
		return nil, fmt.Errorf("--forward %s: %w", path, err)
	}
	if parts = proof.Forward(); len(parts) == 0 {
		return nil, usagef("--forward %s: the receipt holds no content", path)
	}
	return parts, nil
}
