package gate_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTheChecksUseNothingThatDoesIO(t *testing.T) {
	checks := strings.Fields("admission chain check gate jws policy")
	// All that these export only computes.
	pure := strings.Fields(`bytes cmp errors iter maps slices strconv strings sync unicode math/big net/netip net/url
		crypto crypto/ecdsa crypto/ed25519 crypto/rsa crypto/sha256 crypto/sha512 crypto/x509/pkix
		encoding/asn1 encoding/base64 golang.org/x/text/encoding/unicode golang.org/x/text/transform
		github.com/a2aproject/a2a-go/v2/a2a github.com/go-jose/go-jose/v4
		github.com/go-json-experiment/json github.com/go-json-experiment/json/jsontext
		internal/agentcard internal/clone internal/digest internal/jsonval internal/profile`)
	for _, name := range checks {
		pure = append(pure, "internal/trust/"+name)
	}
	// These can also reach the network, a file or the clock, so only some names may be used.
	partly := map[string]string{
		"crypto/x509": `Certificate CertPool ExtKeyUsage ExtKeyUsageAny KeyUsageCRLSign KeyUsageDigitalSignature
			NewCertPool ParseCertificate RevocationList VerifyOptions`,
		"fmt":             "Appendf Errorf Sprintf",
		"net":             "JoinHostPort SplitHostPort",
		"time":            "Duration Minute RFC3339 Second Time",
		"internal/limit":  "Error",
		"internal/option": "Errorf",
		"internal/origin": "DefaultPort Loopback Of Parse WithoutQuery",
		"internal/pki":    "FitsJWK MaxJWKBits MaxRSABits MinRSABits X5C",
	}
	for _, name := range checks {
		files, err := filepath.Glob("../" + name + "/*.go")
		if err != nil || len(files) == 0 {
			t.Fatalf("%s has no files: %v", name, err)
		}
		for _, file := range files {
			if !strings.HasSuffix(file, "_test.go") {
				wantOnly(t, file, pure, partly)
			}
		}
	}
}

func wantOnly(t *testing.T, file string, pure []string, partly map[string]string) {
	syntax, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	allowed := map[string][]string{}
	for _, spec := range syntax.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		imported = strings.TrimPrefix(imported, "github.com/a2agate/a2agate/")
		if names, ok := partly[imported]; ok && spec.Name == nil {
			allowed[path.Base(imported)] = strings.Fields(names)
		} else if !slices.Contains(pure, imported) {
			t.Errorf("%s imports %s", file, imported)
		}
	}
	for node := range ast.Preorder(syntax) {
		if use, ok := node.(*ast.SelectorExpr); ok {
			if of, ok := use.X.(*ast.Ident); ok && allowed[of.Name] != nil && !slices.Contains(allowed[of.Name], use.Sel.Name) {
				t.Errorf("%s uses %s.%s", file, of.Name, use.Sel.Name)
			}
		}
	}
}
