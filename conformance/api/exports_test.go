package api_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/a2agate/a2agate/conformance/snippets"
	"github.com/a2agate/a2agate/internal/pki"
)

var core = []string{module + "/client", module + "/streaming", module + "/task", module + "/trust", module + "/retry"}

// export is a top-level name, or a type's method or field.
type export struct {
	types.Object
	name   string
	member bool
}

// exports lists all that the core packages export. A promoted method is listed under each type that has it.
func exports(t *testing.T) (all []export) {
	files := map[string]string{}
	listing := snippets.Go(t, ".", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, core...)...)
	for line := range strings.Lines(listing) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range core {
		pkg := pki.Must(compiled.Import(path))
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			all = append(all, export{object, pkg.Name() + "." + name, false})
			if _, isType := object.(*types.TypeName); isType {
				for _, member := range members(object.Type()) {
					all = append(all, export{member, pkg.Name() + "." + name + "." + member.Name(), true})
				}
			}
		}
	}
	return all
}

// members returns a type's exported methods and fields.
func members(of types.Type) (found []types.Object) {
	if fields, ok := of.Underlying().(*types.Struct); ok {
		for field := range fields.Fields() {
			found = append(found, field)
		}
	}
	if !types.IsInterface(of) {
		of = types.NewPointer(of)
	}
	for method := range types.NewMethodSet(of).Methods() {
		found = append(found, method.Obj())
	}
	return slices.DeleteFunc(found, func(member types.Object) bool { return !member.Exported() })
}

// reaches reports whether a value of a type takes or yields one of the task package's types. It looks into the
// module's unexported and internal types, whose members a program can use without naming them.
func reaches(from types.Type, wanted *regexp.Regexp, seen map[types.Type]bool) bool {
	if seen[from] {
		return false
	}
	seen[from] = true
	var next []types.Type
	switch from := types.Unalias(from).(type) {
	case *types.Named:
		name := from.Obj()
		if name.Pkg() != nil && name.Pkg().Path() == module+"/task" && wanted.MatchString(name.Name()) {
			return true
		}
		next = slices.Collect(from.TypeArgs().Types())
		ours := name.Pkg() != nil && strings.HasPrefix(name.Pkg().Path(), module)
		if listed := ours && name.Exported() && slices.Contains(core, name.Pkg().Path()); ours && !listed {
			next = append(append(next, from.Underlying()), typesOf(members(from))...)
		}
	case *types.Signature:
		next = append(typesOf(slices.Collect(from.Params().Variables())), typesOf(slices.Collect(from.Results().Variables()))...)
	case *types.Struct, *types.Interface:
		next = typesOf(members(from))
	case *types.Map:
		next = []types.Type{from.Key(), from.Elem()}
	case interface{ Elem() types.Type }:
		next = []types.Type{from.Elem()}
	}
	return slices.ContainsFunc(next, func(inner types.Type) bool { return reaches(inner, wanted, seen) })
}

func typesOf[O types.Object](objects []O) (found []types.Type) {
	for _, object := range objects {
		found = append(found, object.Type())
	}
	return found
}

// reaching names the exports that take or yield one of the wanted types.
func reaching(all []export, wanted string) (names []string) {
	for _, e := range all {
		of := e.Type()
		if _, isType := e.Object.(*types.TypeName); isType {
			if of = of.Underlying(); types.IsInterface(of) || len(members(of)) > 0 {
				continue // its members are listed on their own
			}
		}
		if reaches(of, regexp.MustCompile("^("+wanted+")$"), map[types.Type]bool{}) {
			names = append(names, e.name)
		}
	}
	slices.Sort(names)
	return names
}

func TestOnlyCompletedVerifiedYieldsAVerified(t *testing.T) {
	t.Parallel()
	all := exports(t)
	// These are one method: the other two types embed a Completed.
	want := []string{"streaming.Result.Verified", "task.Completed.Verified", "task.Verified.Verified"}
	if got := reaching(all, "Verified"); !slices.Equal(got, want) {
		t.Errorf("expected only %v to take or yield a Verified, found %v", want, got)
	}

	// A Verified is only as good as the Completed that it came from. Each of these gets that from the gate, or passes one on.
	want = []string{
		"client.Agent.Cancel", "client.Agent.Get", "client.Agent.List", "client.Agent.Run", "client.Page.Tasks", "client.RunUnverified",
		"client.Task.Cancel", "client.Task.Get", "client.Task.Snapshot", "client.Task.Wait",
		"streaming.Result.Completed", "task.Snapshot.Result",
	}
	if got := reaching(all, "Completed|Snapshot"); !slices.Equal(got, want) {
		t.Errorf("expected only %v to take or yield a Completed or a Snapshot, found %v", want, got)
	}

	result := regexp.MustCompile(`^task\.(Completed|Verified|Snapshot)\.`)
	setter := regexp.MustCompile(`^(Set|Scan|Unmarshal|GobDecode)`)
	for _, e := range all {
		if _, isField := e.Object.(*types.Var); result.MatchString(e.name) && (isField || setter.MatchString(e.Name())) {
			t.Errorf("%s lets a program write to a result", e.name)
		}
	}
}
