package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/agentcard"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust"
)

func TestScripts(t *testing.T) {
	params := scriptParams("testdata/script")
	shared := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[stageKey{}] = &stage{
			agents: map[string]*agenttest.Agent{}, answered: make(chan struct{}, 1), parking: make(chan chan struct{}),
		}
		return shared(env)
	}
	for name, command := range map[string]func(*stage, *testscript.TestScript, []string){
		"agent": (*stage).agent, "relay": (*stage).relay, "release": (*stage).release, "close": (*stage).close,
		"lose": (*stage).lose, "late": (*stage).late, "lastkey": (*stage).lastKey, "ran": (*stage).ran,
		"secret": (*stage).secret, "records": (*stage).records, "tokens": (*stage).tokens,
		"crls": (*stage).crls, "parked": (*stage).parked, "unpark": (*stage).unpark,
		"requests": (*stage).requests, "answered": (*stage).awaitAnswer, "keypair": (*stage).keypair, "fill": (*stage).fill,
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			command(ts.Value(stageKey{}).(*stage), ts, args)
		}
	}
	params.Cmds["interrupt"] = interruptCommand
	testscript.Run(t, params)
}

type stageKey struct{}

// stage holds one script's agents.
type stage struct {
	agents   map[string]*agenttest.Agent
	entries  []trust.Entry
	answered chan struct{}
	// shown has the host of each agent that a request has brought "s3cret" to.
	shown sync.Map
	// A request that asks to be parked sends what will let it go on.
	parking    chan chan struct{}
	resume     chan struct{}
	parkedOnce sync.Map // by the value of X-Park
	gateway    gateway
}

// agent NAME [TRAIT...] starts an agent at $NAME, and adds it to trust.yaml. It
// writes NAME.card.json, NAME.root.pem and NAME.tls.pem. $NAME_ROOT is its root's
// fingerprint, and $NAME_AUTHORITY that of the last certificate in its card.
func (s *stage) agent(ts *testscript.TestScript, args []string) {
	name := args[0]
	options := []agenttest.Option{agenttest.Issuer(strings.ToLower(name) + ".example"), agenttest.Middleware(s.watch)}
	for _, trait := range args[1:] {
		switch trait {
		case "lossy":
			options = append(options, agenttest.Middleware(s.losing))
		case "expiring":
			past, started := expiring()
			defer started()
			options = append(options, past)
		default:
			options = append(options, traitOption(trait))
		}
	}
	a := agenttest.Start(options...)
	ts.Defer(a.Close)
	s.agents[name], s.entries = a, append(s.entries, a.Entry())
	pki.Must(agenttest.WritePolicy(ts.MkAbs("."), s.entries...))
	ts.Setenv(name, a.URL)
	ts.Setenv(name+"_HOST", a.URL[strings.LastIndexByte(a.URL, '/')+1:])
	for _, root := range a.Entry().Roots {
		ts.Setenv(name+"_ROOT", trust.Fingerprint(root))
	}
	if declared, _ := agentcard.Declaration(cardDocument(a)); len(declared.Keys) > 0 {
		chain := declared.Keys[0].DelegationCert
		ts.Setenv(name+"_AUTHORITY", fmt.Sprintf("%X", sha256.Sum256(pki.Must(base64.StdEncoding.DecodeString(chain[len(chain)-1])))))
	}
	save(ts, name+".card.json", a.CardJSON())
	save(ts, name+".root.pem", pki.CertificatePEM(a.Entry().Roots...))
	save(ts, name+".tls.pem", pki.CertificatePEM(a.Entry().TLSRoots...))
}

func cardDocument(a *agenttest.Agent) (card map[string]any) {
	_ = json.Unmarshal(a.CardJSON(), &card) // it stays nil for an agent whose card is malformed
	return card
}

func save(ts *testscript.TestScript, name string, content []byte) {
	ts.Check(os.WriteFile(ts.MkAbs(name), content, 0o600))
}

// traitOption takes a word that it doesn't know for a misbehaviour.
func traitOption(trait string) agenttest.Option {
	switch trait {
	case "unsigned":
		return agenttest.Unsigned()
	case "http":
		return agenttest.PlainHTTP()
	case "tenant":
		return agenttest.Tenant("acme")
	case "announcing":
		return announcing()
	case "push":
		return agenttest.Push()
	case "nostream":
		return agenttest.NoStreaming()
	case "0.3":
		return agenttest.Versions("0.3")
	case "grpc":
		return agenttest.Bindings(a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC)
	case "puppet":
		return agenttest.Executor(a2asrv.AgentExecutorFunc(puppet))
	case "results-only":
		return agenttest.ResultsOnly()
	case "curious":
		return agenttest.Executor(a2asrv.AgentExecutorFunc(askTwice))
	case "replaying":
		return agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return &replaying{RequestHandler: h} })
	case "extended":
		return agenttest.ExtendedCard(func(c *a2a.AgentCard) {
			c.Skills = append(c.Skills, a2a.AgentSkill{ID: "secret-skill", Name: "Secret"})
		})
	case "nameless":
		return agenttest.Card(func(c *a2a.AgentCard) { c.Name, c.Description = "", "\x1b[2Jloud" })
	case "demanding":
		return agenttest.Card(func(c *a2a.AgentCard) {
			c.Capabilities.Extensions = append(c.Capabilities.Extensions, a2a.AgentExtension{URI: "urn:example:needed", Required: true})
		})
	case "turncoat": // serves no card once it has had a message
		var sent atomic.Bool
		return agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet && sent.Load() {
					fmt.Fprint(w, "no card")
					return
				}
				sent.Store(sent.Load() || r.Method == http.MethodPost)
				next.ServeHTTP(w, r)
			})
		})
	case "meddled": // a gateway turns "cheap" into "steep" on the way to the agent
		return agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body) // the agent rejects one that is cut short
				r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("cheap"), []byte("steep"))))
				next.ServeHTTP(w, r)
			})
		})
	case "fickle": // the first result that is read says "steep" for "cheap"
		var lied atomic.Bool
		return rewriting(func(body []byte) []byte {
			if bytes.Contains(body, []byte("TASK_STATE_COMPLETED")) && !lied.Swap(true) {
				return bytes.ReplaceAll(body, []byte("cheap"), []byte("steep"))
			}
			return body
		})
	case "forgetful": // every task has the id "one", and the text that began it says how it ends
		var state atomic.Value
		return agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodPost {
					next.ServeHTTP(w, r)
					return
				}
				body, _ := io.ReadAll(r.Body)
				if said := regexp.MustCompile(`TASK_STATE_\w+`).Find(body); said != nil {
					state.Store(said)
				}
				result := fmt.Sprintf(`{"id":"one","contextId":"c","status":{"state":"%s"}}`, state.Load())
				if bytes.Contains(body, []byte("SendMessage")) {
					result = `{"task":` + result + `}`
				}
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"result":%s}`, result)
			})
		})
	case "replicated": // every read reaches a replica that doesn't have the task
		return agenttest.WrapHandler(func(h a2asrv.RequestHandler) a2asrv.RequestHandler { return otherReplica{h} })
	case "slow": // a call takes longer than the client's Start outlasts its context
		return agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					time.Sleep(2500 * time.Millisecond)
				}
				next.ServeHTTP(w, r)
			})
		})
	case "locked", "dropping", "stuck", "rude", "files", "mislabelled":
		return agenttest.Middleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(trait, next, w, r) })
		})
	}
	return agenttest.Misbehave(agenttest.Misbehavior(trait))
}

type otherReplica struct{ a2asrv.RequestHandler }

func (otherReplica) GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error) {
	return nil, a2a.ErrTaskNotFound
}

// rewriting changes answers on their way from the agent.
func rewriting(change func([]byte) []byte) agenttest.Option {
	return agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = w.Write(change(answer.Body.Bytes())) // the client may have left
		})
	})
}

func intercept(trait string, next http.Handler, w http.ResponseWriter, r *http.Request) {
	given := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Gate")
	switch {
	case trait == "locked" && strings.TrimPrefix(given, "Bearer ") != "s3cret":
		http.Error(w, "not accepted: "+given, http.StatusUnauthorized)
	case trait == "mislabelled" && r.Method == http.MethodPost: // its card says 1.0
		w.Header().Set("Content-Type", "application/json")
		if r.Header.Get("A2A-Version") == "1.0" {
			fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no such method"}}`)
			return
		}
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"result":{"kind":"task","id":"t1","status":{"state":"completed"}}}`)
	case trait == "dropping" && r.Method == http.MethodPost:
		panic(http.ErrAbortHandler)
	case trait == "stuck" && r.Method == http.MethodPost:
		_, _ = io.Copy(io.Discard, r.Body) // until then, the server can't notice the client leave
		<-r.Context().Done()
	case trait == "rude" && r.Method == http.MethodPost:
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32603,"message":"out of cheese","data":"redo from start"}}`)
	case trait == "files" && r.URL.Path == "/files/abc.bin":
		fmt.Fprint(w, "abc")
	default:
		next.ServeHTTP(w, r)
	}
}

// puppet emits the events that its request holds, one a line.
func puppet(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		script := call.Message.Parts[0].Text()
		submitted := a2a.NewSubmittedTask(call, call.Message)
		submitted.History = nil // or the script would show in what is printed
		if !strings.HasPrefix(script, `{"message"`) && !yield(submitted, nil) {
			return
		}
		for line := range strings.Lines(script) {
			reply, err := wire.Decoder{MaxDepth: 32}.Decode([]byte(line))
			switch e := reply.Event.(type) {
			case *a2a.Message:
				e.TaskID, e.ContextID = call.TaskID, call.ContextID
			case *a2a.TaskStatusUpdateEvent:
				e.TaskID, e.ContextID = call.TaskID, call.ContextID
			case *a2a.TaskArtifactUpdateEvent:
				e.TaskID, e.ContextID = call.TaskID, call.ContextID
			}
			if !yield(reply.Event, err) {
				return
			}
		}
	}
}

// relay NAME serves the agent's card again at $RELAY. relayed/trust.yaml allows
// that, and mistaken/trust.yaml takes the relay for the agent.
func (s *stage) relay(ts *testscript.TestScript, args []string) {
	relay := s.agents[args[0]].Relay(time.Minute)
	ts.Defer(relay.Close)
	ts.Setenv("RELAY", relay.URL)
	ts.Setenv("RELAY_ORIGIN", relay.Origin)
	for dir, entry := range map[string]trust.Entry{"relayed": relay.Allow(time.Hour), "mistaken": relay.AsAgent()} {
		ts.Check(os.Mkdir(ts.MkAbs(dir), 0o700))
		pki.Must(agenttest.WritePolicy(ts.MkAbs(dir), entry))
	}
}

// crls NAME writes lapsed.crl and current.crl, from the agent's root.
func (s *stage) crls(ts *testscript.TestScript, args []string) {
	now := time.Now()
	save(ts, "lapsed.crl", s.agents[args[0]].CRL(now.AddDate(0, 0, -2), now.AddDate(0, 0, -1)))
	save(ts, "current.crl", s.agents[args[0]].CRL(now.Add(-time.Hour), now.AddDate(0, 0, 1)))
}

// release NAME ID lets a held task complete.
func (s *stage) release(_ *testscript.TestScript, args []string) {
	s.agents[args[0]].Release(a2a.TaskID(args[1]))
}

// close NAME stops an agent.
func (s *stage) close(_ *testscript.TestScript, args []string) { s.agents[args[0]].Close() }

// requests NAME OPERATION N wants the agent to have had just so many.
func (s *stage) requests(ts *testscript.TestScript, args []string) {
	if n := s.agents[args[0]].Requests(agenttest.Operation(args[1])); strconv.Itoa(n) != args[2] {
		ts.Fatalf("%d requests of %s, want %s", n, args[1], args[2])
	}
}

// secret NAME sent|withheld says whether the agent has had "s3cret" in a header
// since this was last asked.
func (s *stage) secret(ts *testscript.TestScript, args []string) {
	if _, sent := s.shown.LoadAndDelete(ts.Getenv(args[0] + "_HOST")); sent != (args[1] == "sent") {
		ts.Fatalf("the secret was not %s", args[1])
	}
}

func (s *stage) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(fmt.Sprint(r.Header), "s3cret") {
			s.shown.Store(r.Host, true)
		}
		if name := r.Header.Get("X-Park"); name != "" && r.Method == http.MethodPost {
			if _, again := s.parkedOnce.LoadOrStore(name, true); !again {
				resume := make(chan struct{})
				s.parking <- resume
				<-resume
			}
		}
		next.ServeHTTP(w, r)
		select {
		case s.answered <- struct{}{}:
		default:
		}
	})
}

// parked waits until a command that sends the header X-Park has made its first
// call, which reaches the agent only after unpark.
func (s *stage) parked(ts *testscript.TestScript, _ []string) {
	select {
	case s.resume = <-s.parking:
		resume := s.resume
		ts.Defer(func() { close(resume) })
	case <-time.After(time.Minute):
		ts.Fatalf("no request was parked")
	}
}

func (s *stage) unpark(*testscript.TestScript, []string) { s.resume <- struct{}{} }

// interrupt [until-exit] signals the command in the background, once or until it has gone.
func interruptCommand(ts *testscript.TestScript, _ bool, args []string) {
	process := ts.BackgroundCmds()[0].Process
	ts.Check(process.Signal(os.Interrupt))
	for len(args) > 0 && process.Signal(os.Interrupt) == nil {
		time.Sleep(10 * time.Millisecond) // signals that are sent together may arrive as one
	}
}

// answered NAME OPERATION waits until the agent has had such a request.
func (s *stage) awaitAnswer(ts *testscript.TestScript, args []string) {
	for s.agents[args[0]].Requests(agenttest.Operation(args[1])) == 0 {
		select {
		case <-s.answered:
		case <-time.After(time.Minute):
			ts.Fatalf("no %s came", args[1])
		}
	}
}

// records N wants just so many tasks on record, and sets $RECORD to the file of
// one and $SHARD to its folder.
func (*stage) records(ts *testscript.TestScript, args []string) {
	files := pki.Must(filepath.Glob(filepath.Join(ts.Getenv("XDG_STATE_HOME"), "a2agate", "tasks", "*", "*.json")))
	if strconv.Itoa(len(files)) != args[0] {
		ts.Fatalf("%d records, want %s", len(files), args[0])
	}
	for _, file := range files {
		ts.Setenv("RECORD", file)
		ts.Setenv("SHARD", filepath.Dir(file))
	}
}

// keypair NAME writes NAME.key and NAME.pub.
func (*stage) keypair(ts *testscript.TestScript, args []string) {
	key := pki.Must(pki.NewKey(pki.ES256))
	save(ts, args[0]+".key", pki.Must(pki.KeyPEM(key)))
	save(ts, args[0]+".pub", pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: pki.Must(x509.MarshalPKIXPublicKey(key.Public()))}))
}

// fill FILE [OLD NEW] expands the variables in a file or, given two words, replaces
// the first by the second, which may hold Go's escapes.
func (*stage) fill(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if len(args) == 1 {
		save(ts, args[0], []byte(os.Expand(text, ts.Getenv)))
		return
	}
	old, replacement := pki.Must(strconv.Unquote(`"`+args[1]+`"`)), pki.Must(strconv.Unquote(`"`+args[2]+`"`))
	if !strings.Contains(text, old) {
		ts.Fatalf("%s lacks %q", args[0], old)
	}
	save(ts, args[0], []byte(strings.ReplaceAll(text, old, replacement)))
}
