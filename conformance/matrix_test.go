package conformance_test

import (
	"cmp"
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"

	"github.com/a2agate/a2agate/conformance/internal/catalogue"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/trust"
)

var updateMatrix = flag.Bool("update-matrix", false, "write the matrix in docs/evidence/conformance.md again")

const (
	matrixPage  = "../docs/evidence/conformance.md"
	matrixBegin = "<!-- matrix -->\n"
	matrixEnd   = "<!-- end of matrix -->\n"
)

// tally is one row of the matrix. The pairs count for a2agate and for a2a-go.
type tally struct {
	codes                  []string
	plays, honest, hostile int
	accepted, refused      [2]int
}

func (row *tally) add(c catalogue.Case, plays int, took [2]bool) {
	row.plays += plays
	if c.Code == "" {
		row.honest++
	} else {
		row.hostile++
		row.codes = append(row.codes, "`"+string(c.Code)+"`")
	}
	for i, took := range took {
		if c.Code == "" && took {
			row.accepted[i]++
		} else if c.Code != "" && !took {
			row.refused[i]++
		}
	}
}

func (row *tally) line(clause string) string {
	codes := strings.Join(slices.Compact(slices.Sorted(slices.Values(row.codes))), ", ")
	return fmt.Sprintf("| %s | %s | %d | %d | %d | %d | %d | %d | %d |\n", clause, codes, row.plays,
		row.honest, row.accepted[0], row.accepted[1], row.hostile, row.refused[0], row.refused[1])
}

// Each case is played once more, on JSON-RPC, to both clients.
func TestTheMatrixInTheDocsIsCurrent(t *testing.T) {
	var mu sync.Mutex
	cases, rows, total := catalogue.All(), map[string]*tally{}, new(tally)
	onStages(t, cases, func(t *testing.T, s *stage, c catalogue.Case, script *catalogue.Script) {
		var took [2]bool
		for i, ask := range []func(context.Context, *stage, *play) (a2a.TaskState, error){askA2AGate, askA2AGo} {
			ctx, cancel := context.WithTimeout(t.Context(), playTimeout)
			defer cancel()
			p := &play{script: script, site: s.site, binding: a2a.TransportProtocolJSONRPC, pace: pace{blocks: true}}
			s.current.Store(p)
			state, err := ask(ctx, s, p)
			took[i] = state == ending(script)
			t.Logf("%s: %s %v", []string{"a2agate", "a2a-go"}[i], state, err)
		}
		mu.Lock()
		defer mu.Unlock()
		rows[c.Clause] = cmp.Or(rows[c.Clause], new(tally))
		rows[c.Clause].add(c, len(cells(c, script)), took)
		total.add(c, len(cells(c, script)), took)
	})

	table := "| Clause | Codes | Plays | Honest cases | a2agate accepts | a2a-go accepts | Hostile cases | a2agate refuses | " +
		"a2a-go refuses |\n" +
		"|---|---|--:|--:|--:|--:|--:|--:|--:|\n"
	for _, c := range cases {
		if row := rows[c.Clause]; row != nil {
			table += row.line(c.Clause)
			delete(rows, c.Clause)
		}
	}
	total.codes = nil
	checkMatrix(t, table+total.line("**All**"))
}

func checkMatrix(t *testing.T, table string) {
	page, err := os.ReadFile(matrixPage)
	if err != nil {
		t.Fatal(err)
	}
	before, rest, _ := strings.Cut(string(page), matrixBegin)
	written, after, found := strings.Cut(rest, matrixEnd)
	switch {
	case !found:
		t.Fatalf("%s lacks the comments around the matrix", matrixPage)
	case *updateMatrix:
		if err := os.WriteFile(matrixPage, []byte(before+matrixBegin+table+matrixEnd+after), 0o644); err != nil {
			t.Fatal(err)
		}
	case written != table:
		t.Errorf("%s is out of date: run go test ./conformance -run TestTheMatrix -update-matrix. It should have:\n%s", matrixPage, table)
	}
}

func askA2AGate(ctx context.Context, s *stage, p *play) (a2a.TaskState, error) {
	user := &caller{stage: s, play: p}
	defer user.close()
	if err := user.connect(ctx); err != nil {
		return "", err
	}
	snapshot, err := user.run(ctx)
	return snapshot.State().A2A(), err
}

// askA2AGo gives a2a-go's client all the checking that it has: a card verifier with the right keys.
func askA2AGo(ctx context.Context, s *stage, p *play) (state a2a.TaskState, err error) {
	roots := x509.NewCertPool()
	for _, root := range s.tlsRoots {
		roots.AddCert(root)
	}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer web.CloseIdleConnections()
	resolver := agentcard.NewResolver(web)
	if p.script.Entry.Verify != trust.VerifyTransport {
		resolver.Verifier = a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: cardKeysOf(p.script)})
	}
	card, err := resolver.Resolve(ctx, p.script.CardURL)
	if err != nil {
		return "", err
	}
	stock, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web))
	if err != nil {
		return "", err
	}
	for _, message := range p.script.Sent {
		for event, err := range stock.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: message}) {
			if err != nil {
				return "", err
			}
			switch event := event.(type) {
			case *a2a.Message:
				state = a2a.TaskStateCompleted
			case *a2a.Task:
				state = event.Status.State
			case *a2a.TaskStatusUpdateEvent:
				state = event.Status.State
			}
		}
	}
	return state, nil
}

// cardKeysOf trusts the keys that the case's entry does: those pinned, or else
// those that the agent publishes under the entry's URL.
func cardKeysOf(script *catalogue.Script) a2acrypto.KeyResolver {
	return keyResolver(func(jku string) (crypto.PublicKey, error) {
		if pinned := script.Entry.CardKeys; pinned != nil {
			return pinned[0].Key, nil
		}
		if !strings.HasPrefix(cmp.Or(jku, script.Entry.URL+"/"), script.Entry.URL+"/") {
			return nil, errors.New("the jku is not the agent's")
		}
		published, err := trust.ParseCardKeys([]byte(script.Documents[cmp.Or(jku, script.Entry.URL+profile.JWKSPath)].Body))
		if err != nil {
			return nil, err
		}
		return published[0].Key, nil
	})
}

// keyResolver ignores the kid, since a case's key set has one key.
type keyResolver func(jku string) (crypto.PublicKey, error)

func (r keyResolver) ResolveKey(_ context.Context, _, jku string) (crypto.PublicKey, error) {
	return r(jku)
}
