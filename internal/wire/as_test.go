package wire_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/a2agate/a2agate/internal/wire"
)

type publicError struct {
	code int
	_    converter
}

func (*publicError) Error() string { return "public" }

type converter struct{}

func (converter) Convert(e *wire.Error, target any) bool {
	public, ok := target.(**publicError)
	if ok {
		*public = &publicError{code: e.Code}
	}
	return ok
}

func TestAnErrorBecomesOnlyATypeThatHoldsAConverter(t *testing.T) {
	err := fmt.Errorf("wrapped: %w", &wire.Error{Code: -32001})
	if public, ok := errors.AsType[*publicError](err); !ok || public.code != -32001 {
		t.Errorf("got %#v, want the error's code", public)
	}
	type wrapper struct{ *publicError }
	if errors.As(err, new(*wrapper)) || errors.As(err, new(wrapper)) || errors.As(err, new(interface{ Timeout() bool })) {
		t.Error("it became a type that holds no converter")
	}
}
