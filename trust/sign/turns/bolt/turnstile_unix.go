//go:build unix && !aix && !solaris

package bolt

import (
	"os"
	"syscall"
)

// turnstile is nil where its file can't be made. The store then can't be shared.
type turnstile os.File

func openTurnstile(path string) *turnstile {
	file, _ := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	return (*turnstile)(file)
}

func (t *turnstile) lock(how int) bool {
	return t == nil || syscall.Flock(int((*os.File)(t).Fd()), how|syscall.LOCK_NB) != syscall.EWOULDBLOCK
}

// enter asks for the store. It is false while another process is asking.
func (t *turnstile) enter() bool { return t.lock(syscall.LOCK_EX) }

// enterQuietly keeps others from asking, and doesn't ask.
func (t *turnstile) enterQuietly() bool { return t.lock(syscall.LOCK_SH) }

func (t *turnstile) leave() { t.lock(syscall.LOCK_UN) }

func (t *turnstile) occupied() bool {
	defer t.leave()
	return !t.enterQuietly()
}

func (t *turnstile) close() error {
	if t == nil {
		return nil
	}
	return (*os.File)(t).Close()
}
