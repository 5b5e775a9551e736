// Package option lets an error carry the option or policy key that its text names, so
// that the command can name its own flag instead. It imports only the standard library.
package option

import "fmt"

// Error is an error whose text names Option.
type Error struct {
	Option string
	Err    error
}

// Errorf is fmt.Errorf for a text that names an option.
func Errorf(option, format string, args ...any) error {
	return &Error{option, fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }
