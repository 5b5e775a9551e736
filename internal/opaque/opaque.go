// Package opaque lets one of this module's packages hand another a value that no
// program outside it can use.
package opaque

// Value holds a T that only [Open] gets out.
type Value[T any] struct{ v T }

// Wrap hides v.
func Wrap[T any](v T) Value[T] { return Value[T]{v} }

func (v Value[T]) open() T { return v.v }

// Open returns what v has hidden.
func Open[T any](v Value[T]) T { return v.v }

// OpenEmbedded is [Open] for a struct that embeds a Value.
func OpenEmbedded[T any](v interface{ open() T }) T { return v.open() }
