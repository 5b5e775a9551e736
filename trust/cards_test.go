package trust_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/internal/origin"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/trust/resolver"
	"github.com/a2agate/a2agate/trust"
)

type signedCard struct {
	File     string
	Form     []string
	Unsigned []string
}

func signedCards(t testing.TB) []signedCard {
	var manifest struct{ Cards []signedCard }
	if err := json.Unmarshal(must(os.ReadFile("testdata/signed-cards/manifest.json")), &manifest); err != nil || len(manifest.Cards) != 32 {
		t.Fatal(len(manifest.Cards), err)
	}
	return manifest.Cards
}

func (c signedCard) bytes() []byte { return must(os.ReadFile("testdata/signed-cards/" + c.File)) }

func admitSigned(t testing.TB, card []byte) (*resolver.Card, error) {
	const agent = "https://agent.vendor.example"
	s := newSite(t, trust.Entry{URL: agent, Verify: trust.VerifyCard, AllowUndatedCard: true})
	s.serve(agent+profile.CardPath, card)
	s.serve(agent+profile.JWKSPath, must(os.ReadFile("testdata/signed-cards/jwks.json")))
	return s.admit()
}

// eachLeaf changes each string, number and bool below v in turn, and calls visit
// while it is changed.
func eachLeaf(v any, path string, set func(any), visit func(path string)) {
	switch v := v.(type) {
	case object:
		for name, member := range v {
			eachLeaf(member, path+"."+name, func(x any) { v[name] = x }, visit)
		}
		return
	case []any:
		for i, element := range v {
			eachLeaf(element, fmt.Sprintf("%s[%d]", path, i), func(x any) { v[i] = x }, visit)
		}
		return
	case string:
		set(v + "x")
	case float64:
		set(v*2 + 1)
	case bool:
		set(!v)
	default:
		return
	}
	visit(path)
	set(v)
}

func TestCardsSignedByTheOfficialSDKsAreAdmittedUntilChanged(t *testing.T) {
	for _, c := range signedCards(t) {
		t.Run(c.File, func(t *testing.T) {
			admitted, err := admitSigned(t, c.bytes())
			wantCode(t, err, ok)
			card := decode(c.bytes())
			schemes, _ := card["securitySchemes"].(object)
			requirements, _ := card["securityRequirements"].([]any)
			if got := admitted.AgentCard(); len(got.SecuritySchemes) != len(schemes) ||
				len(got.SecurityRequirements) != len(requirements) || strings.Contains(string(encode(got)), "unknown type") {
				t.Errorf("its security was lost: %s", encode(got))
			}
			changed := 0
			eachLeaf(card, "$", nil, func(path string) {
				if slices.ContainsFunc(append(c.Unsigned, "$.signatures"), func(unsigned string) bool { return strings.HasPrefix(path, unsigned) }) {
					return
				}
				changed++
				if _, err := admitSigned(t, encode(card)); !errors.Is(err, trust.CardSignatureInvalid) && !errors.Is(err, trust.CardRelayed) {
					t.Errorf("with %s changed: %v", path, err)
				}
			})
			if changed < 10 {
				t.Errorf("only %d members were changed", changed)
			}
		})
	}
}

func TestPublishedCardsYieldAnInterfaceOrNameTheCause(t *testing.T) {
	dir := filepath.Join("..", "..", "shared", "real-cards")
	table, err := os.ReadFile(filepath.Join(dir, "expect.tsv"))
	if err != nil {
		t.Skip("the published cards belong to their authors, and are not in this checkout")
	}
	causes := map[string]string{"009.json": "binding", "010.json": "not an http or https URL", "018.json": "stdio",
		"023.json": "not an http or https URL"}
	usable := 0
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		row := strings.Split(line, "\t")
		file, url, binding, version := row[0], row[3], row[4], row[5]
		served := must(os.ReadFile(filepath.Join(dir, file)))
		if card := decode(served); url == "" {
			url, _ = card["url"].(string)
			if listed, _ := card["supportedInterfaces"].([]any); url == "" && len(listed) > 0 {
				url = listed[0].(object)["url"].(string)
			}
		}
		site, _ := origin.Parse(url)
		s := newSite(t, trust.Entry{URL: cmp.Or(site, home), Verify: trust.VerifyTransport, AllowPlaintext: true})
		s.serve(s.lookup().Route.URL+profile.CardPath, served)
		card, err := s.admit()
		if err == nil {
			err = card.Uncallable()
		}
		if cause, expected := causes[file]; expected || err != nil {
			if err == nil || !expected || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: %v", file, err)
			}
			continue
		}
		usable++
		if first := card.Interfaces()[0]; binding != "" && (first.URL != strings.Replace(url, ":80/", "/", 1) ||
			string(first.Binding) != binding || string(first.Version) != version) {
			t.Errorf("%s: want %s %s %s, got %+v", file, url, binding, version, first)
		}
		if err := json.Unmarshal(encode(card.AgentCard()), new(a2a.AgentCard)); err != nil {
			t.Errorf("%s: a2a-go can't read the 1.0 shape: %v", file, err)
		}
	}
	if usable != 56 {
		t.Errorf("%d usable cards", usable)
	}
}
