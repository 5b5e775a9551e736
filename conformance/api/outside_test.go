package api_test

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/snippets"
	"github.com/a2agate/a2agate/internal/pki"
)

const module = "github.com/a2agate/a2agate"

func TestNoWayToForgeAVerifiedCompilesInAnotherModule(t *testing.T) {
	t.Parallel()
	dir := snippets.OutsideModule(t, "../..")
	for i, c := range []struct {
		name, imports, code string
		refusal             string // what the compiler says; empty for the one program that must compile
	}{
		{"the honest way", "task", `_, _ = done.Verified()`, ""},
		{"a literal without keys", "task", `_ = task.Verified{*done}`, "unexported field"},
		{"a literal that names the embedded field", "task", `_ = task.Verified{completed: *done}`, "unexported field"},
		{"a literal that names its type", "task", `_ = task.Verified{Completed: *done}`, "unknown field"},
		{"a literal of a Completed", "task", `_ = task.Completed{nil}`, "unexported field"},
		{"a literal of a Snapshot", "task", `_ = task.Snapshot{nil}`, "unexported field"},
		{"a conversion", "task", `_ = task.Verified(*done)`, "cannot convert"},
		{"a conversion of the pointer", "task", `_ = (*task.Verified)(done)`, "cannot convert"},
		{"a conversion back, to write through", "task", `*(*task.Completed)(v) = *done`, "cannot convert"},
		{"a conversion of a look-alike", "task",
			`type completed = task.Completed; _ = task.Verified(struct{ completed }{*done})`, "cannot convert"},
		{"a conversion of a Snapshot", "task", `_ = task.Completed(task.Snapshot{})`, "cannot convert"},
		{"assigning the embedded field", "task", `v.completed = *done`, "unexported field"},
		{"assigning it by its type's name", "task", `v.Completed = *done`, `v\.Completed undefined`},
		{"a state machine of one's own", "task", `_ = task.NewMachine`, "undefined: task.NewMachine"},
		{"the follower's machine", "internal/follow/machine", ``, "use of internal package"},
		{"what a result holds", "internal/view", ``, "use of internal package"},
		{"what hides it", "internal/opaque", ``, "use of internal package"},
	} {
		t.Run(c.name, func(t *testing.T) {
			name := "attempt" + strconv.Itoa(i)
			snippets.Write(t, dir, name+"/attempt.go", `package attempt
				import "`+module+`/task"
				import _ "`+module+`/`+c.imports+`"
				func Forge(done *task.Completed, v *task.Verified) { `+c.code+` }`)
			out, err := snippets.Try(t, dir, "build", "./"+name)
			if (err == nil) != (c.refusal == "") || !regexp.MustCompile(c.refusal).MatchString(out) {
				t.Errorf("expected the compiler to say %q, found %v:\n%s", c.refusal, err, out)
			}
		})
	}
}

func TestAProgramThatEditsAllThatItIsGivenHoldsOnlySealedContent(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start()
	defer vendor.Close()
	dir := snippets.OutsideModule(t, "../..")
	pki.Must(agenttest.WritePolicy(dir, vendor.Entry()))
	snippets.Write(t, dir, "main.go", string(pki.Must(os.ReadFile("testdata/edit/main.go"))))

	// A file's bytes are shared, so an edit of them shows. Then nothing may vouch for them.
	want := regexp.MustCompile(`^no edits: sealed content
before the verdict: sealed content
before the verdict, bytes too: (sealed content|refused)
after the verdict: sealed content
after the verdict, bytes too: (sealed content|changed bytes that nothing vouches for)
$`)
	if out := snippets.Go(t, dir, "run", ".", vendor.URL); !want.MatchString(out) {
		t.Errorf("the program printed:\n%s", out)
	}
}
