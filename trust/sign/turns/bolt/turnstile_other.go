//go:build !unix || aix || solaris

package bolt

// turnstile is never occupied here, so a process keeps the store until it closes it.
type turnstile struct{}

func openTurnstile(string) *turnstile { return nil }
func (*turnstile) enter() bool        { return true }
func (*turnstile) enterQuietly() bool { return true }
func (*turnstile) leave()             {}
func (*turnstile) occupied() bool     { return false }
func (*turnstile) close() error       { return nil }
