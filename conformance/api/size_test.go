package api_test

import (
	"go/types"
	"strings"
	"testing"
)

func TestTheCorePackagesStaySmall(t *testing.T) {
	t.Parallel()
	const mostNames, mostWithMethods = 170, 260
	names, methods := 0, map[types.Object]bool{} // a promoted method counts once
	for _, e := range exports(t) {
		if _, isFunc := e.Object.(*types.Func); !e.member {
			names++
		} else if isFunc {
			methods[e.Object] = true
		}
	}
	t.Logf("%d names, %d with methods", names, names+len(methods))
	if names > mostNames || names+len(methods) > mostWithMethods {
		t.Errorf("expected at most %d names, and %d with methods", mostNames, mostWithMethods)
	}
}

// An alias hides its type's fields and methods from godoc.
func TestNoExportIsAnAliasOfAnInternalType(t *testing.T) {
	t.Parallel()
	for _, e := range exports(t) {
		if name, ok := e.Object.(*types.TypeName); ok && name.IsAlias() {
			if target := types.Unalias(name.Type()).String(); strings.Contains(target, "/internal/") {
				t.Errorf("%s is an alias of %s", e.name, target)
			}
		}
	}
}
