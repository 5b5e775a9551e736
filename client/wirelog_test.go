package client_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	grpcgo "google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/client/auth"
	"github.com/a2agate/a2agate/client/grpc"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/trust"
)

var everyBinding = []a2a.TransportProtocol{a2a.TransportProtocolJSONRPC, a2a.TransportProtocolHTTPJSON, a2a.TransportProtocolGRPC}

type wireView struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (v *wireView) Write(p []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.text.Write(p)
}

// expect wants a line for each pattern, and none of the secrets.
func (v *wireView) expect(t *testing.T, secrets []string, patterns ...string) {
	t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	text := v.text.String()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)^#\d+ ` + pattern).MatchString(text) {
			t.Errorf("no line matches %s", pattern)
		}
	}
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			t.Errorf("it shows %q", secret)
		}
	}
	for line := range strings.Lines(text) {
		if !regexp.MustCompile(`^#\d+ [<>!] [^\x00-\x08\x0a-\x1f\x7f]*\n$`).MatchString(line) {
			t.Errorf("a line is unmarked, or has a control character: %.200q", line)
		}
	}
	if t.Failed() {
		t.Logf("the log:\n%.30000s", text)
	}
}

func watched(t *testing.T, entry trust.Entry, options ...client.Option) (*client.Client, *wireView) {
	view := new(wireView)
	c := pki.Must(client.New(pki.Must(trust.NewPolicy(entry)), append(options, grpc.Option(), client.WithWireLog(view))...))
	t.Cleanup(func() { c.Close() })
	return c, view
}

func TestTheWireLogShowsEveryBindingWithoutSecrets(t *testing.T) {
	t.Parallel()
	for _, binding := range everyBinding {
		t.Run(string(binding), func(t *testing.T) {
			vendor := agenttest.Start(agenttest.Bindings(binding), agenttest.Push())
			defer vendor.Close()
			entry := vendor.Entry()
			entry.CardKeys = nil // so that they are fetched
			c, view := watched(t, entry)
			secrets := []string{"bearer/s3cret", "header<s3cret>", "s3cret\\u003e", "cookie-s3cret", "push-s3cret", "hook-s3cret", "link-s3cret"}
			secrets = append(secrets, "user-s3cret")
			credentials := auth.All(auth.Bearer(secrets[0]), auth.APIKeyCookie("sid", "cookie-s3cret"))
			var key string
			agent := pki.Must(c.Agent(t.Context(), vendor.URL, client.WithCredentials(credentials), client.WithHeader("X-Org", secrets[1]),
				client.OnCheckpoint(func(_ context.Context, c client.Checkpoint) error { key += c.Key; return nil })))

			echoed := "echo bearer/s3cret header<s3cret> cookie-s3cret \x1b[2J\u009b\u202e"
			if done := pki.Must(agent.Run(t.Context(), client.Text(echoed))); done.Text() != echoed {
				t.Errorf("the log changed the result to %q", done.Text())
			}
			secrets = append(secrets, key[:20], "\u009b", "\u202e")
			asked := pki.Must(agent.Start(t.Context(), client.Text("ask"), client.Blocking()))
			hook := pki.Must(agent.CreatePushConfig(t.Context(), a2a.PushConfig{
				TaskID: asked.ID(), URL: strings.Replace(vendor.URL, "//", "//me:user-s3cret@", 1) + "/hook?sig=link-s3cret", Token: "push-s3cret",
				Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "hook-s3cret"},
			}))
			view.expect(t, secrets, `> GET https://.*/agent-card.json$`, `< unverified: .*"name":"Test agent"`, `> GET .*jwks`,
				`> Authorization: \[redacted\]$`, `> Cookie: \[redacted\]$`, `> A2a-Version: 1.0$`, `> \{.*"text":"echo \[redacted\] `,
				`< (HTTP/2.0 200 OK|gRPC status OK) \(`, `< unverified: .*"artifactUpdate".*"text":"echo \[redacted\] \[redacted\] \[redacted\] `,
				`< unverified: .*"statusUpdate".*TASK_STATE_COMPLETED`, `> \{.*"token":"\[redacted\]"`)

			// Another process never saw the webhook's secrets.
			c, view = watched(t, entry)
			pki.Must(pki.Must(c.Agent(t.Context(), vendor.URL)).GetPushConfig(t.Context(), asked.ID(), hook.ID))
			view.expect(t, secrets, `< unverified: .*/hook\?sig=\[redacted\]"`, `< unverified: .*"credentials":"\[redacted\]"`)
		})
	}
}

func TestTheWireLogHidesMembersAndLinksAndShowsWhatFollows(t *testing.T) {
	t.Parallel()
	vendor := vendorOf(t, agenttest.Bindings(everyBinding...))
	const hidden = `"[redacted]"`
	for said, want := range map[string]string{
		`{"token":"s3cret\"s3cret\\","z":1}`:                     `{"token":` + hidden + `,"z":1}`,
		`{"credentials":{"a":"}\"]","password":"s3cret"},"z":1}`: `{"credentials":` + hidden + `,"z":1}`,
		`{"token":[["s3cret"],"s3cret"],"z":1}`:                  `{"token":` + hidden + `,"z":1}`,
		`{"a":{"token":123456},"b":{"token":""},"token":null}`:   `{"a":{"token":` + hidden + `},"b":{"token":""},"token":null}`,
		"{\"token\" :\n\t[\"s3cret\"\n]}":                        "{\"token\" :\n\t" + hidden + "}",
		`{"token":{"cut":"s3cret`:                                `{"token":` + hidden,
		`{\u0022token\u0022:\u0022s3cret\u0022,"z":1}`:           `{\u0022token\u0022:\u0022[redacted]\u0022,"z":1}`,
		"postgres://u:s3cret@db.example/x":                       "postgres://[redacted]@db.example/x",
		"https://u:p@s3cret@h.example/@me":                       "https://[redacted]@h.example/@me",
		"wss://h.example/?a=s3cret&sig=s3cret next":              "wss://h.example/?a=[redacted]&sig=[redacted] next",
		"https://h.example/?s3cret next":                         "https://h.example/?[redacted] next",
		"https://h.example/?s3cret==&s3cret next":                "https://h.example/?[redacted]&[redacted] next",
	} {
		for _, binding := range everyBinding {
			c, view := watched(t, vendor.Entry())
			agent := admit(t, c, vendor.URL, client.WithBindings(binding))
			parts := []*a2a.Part{a2a.NewTextPart(said), a2a.NewTextPart(inJSON(said))}
			if data := map[string]any(nil); json.Unmarshal([]byte(said), &data) == nil {
				parts = append(parts, a2a.NewDataPart(data))
			}
			pki.Must(agent.Run(t.Context(), client.Message(parts...)))
			shown := strings.ReplaceAll(regexp.QuoteMeta(inJSON(want)), `\\u0026`, `(&|\\u0026)`)
			view.expect(t, []string{"s3cret", ":123456"}, `> .*"text":"`+shown+`"`, `< unverified: .*"text":"`+shown+`"`)
		}
	}
}

func TestTheWireLogMarksRefusedContentAndBoundsABody(t *testing.T) {
	t.Parallel()
	for _, binding := range everyBinding {
		vendor := agenttest.Start(agenttest.Bindings(binding), agenttest.Misbehave(agenttest.TamperedArtifact))
		defer vendor.Close()
		c, view := watched(t, vendor.Entry())
		agent := pki.Must(c.Agent(t.Context(), vendor.URL, client.WithCredentials(auth.Bearer("zyxwvutsrqponmlk"))))
		if _, err := agent.Run(t.Context(), client.Text("hello")); !errors.Is(err, trust.DigestMismatch) {
			t.Fatalf("%s: got %v", binding, err)
		}
		view.expect(t, nil, `< unverified: .*`+regexp.QuoteMeta(agenttest.ForgedText))

		view.text.Reset()
		// Wherever the cut falls, it is likely to be inside the secret.
		_, _ = agent.Run(t.Context(), client.Text(strings.Repeat("zyxwvutsrqponmlk", 20_000)), client.Blocking())
		view.expect(t, []string{"]z", "\"z"}, `> \(\d+ more bytes\)$`)
		if n := view.text.Len(); n > 40<<10 {
			t.Errorf("%s: the log has %d bytes", binding, n)
		}
	}
}

func TestTheWireLogShowsATokenFetchAndADownloadWithoutSecrets(t *testing.T) {
	t.Parallel()
	others := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, inHeader, _ := r.BasicAuth()
		switch w.Header().Set("Content-Type", "application/json"); {
		case r.URL.Path == "/files/path-s3cret":
			http.Redirect(w, r, "/moved-s3cret", http.StatusFound)
		case r.URL.Path == "/moved-s3cret":
			fmt.Fprint(w, "file-s3cret")
		case inHeader != "":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"not here: %s"}`, inHeader)
		default:
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "set-s3cret"})
			fmt.Fprint(w, `{"access_token":"access-s3cret","refresh_token":"refresh-s3cret","odd":["odd-s3cret"],"token_type":"Bearer"}`)
		}
	}))
	defer others.Close()
	vendor := agenttest.Start(agenttest.Unsigned())
	defer vendor.Close()
	c, view := watched(t, vendor.Entry())
	sso := auth.ClientCredentials("me", "client+s3cret", auth.OAuth2{
		TokenURL: others.URL + "/token", Scopes: []string{"read"}, Params: map[string][]string{"assertion": {"param-s3cret"}},
	})
	both := auth.All(sso, auth.APIKeyQuery("k", "query-s3cret"))
	agent := pki.Must(c.Agent(t.Context(), vendor.URL, client.WithCredentials(both)))
	pki.Must(agent.Run(t.Context(), client.Text("access-s3cret query-s3cret")))
	link := a2a.NewFileURLPart(a2a.URL(others.URL+"/files/path-s3cret?sig=sig-s3cret"), "")
	pki.Must(agent.Download(t.Context(), link, io.Discard, client.DownloadOptions{}))
	view.expect(t, []string{"s3cret"}, `> POST http://.*/token$`, `> .*client_secret=\[redacted\]&grant_type=client_credentials&scope=read$`,
		`< HTTP/1.1 401 `, `< unverified: .*"error":"invalid_client"`, `< unverified: .*"access_token":"\[redacted\]"`,
		`< Set-Cookie: \[redacted\]$`, `> POST .*/jsonrpc\?k=\[redacted\]$`, `< unverified: \(11 bytes, not shown\)$`)
}

func TestTheWireLogTellsOfAConnectionThatFailed(t *testing.T) {
	t.Parallel()
	vendor := agenttest.Start()
	defer vendor.Close()
	entry := vendor.Entry()
	entry.TLSRoots = nil
	c, view := watched(t, entry)
	if _, err := c.Agent(t.Context(), vendor.URL); err == nil {
		t.Fatal("an unknown authority was trusted")
	}
	view.expect(t, nil, `! .*certificate`)
}

func TestAnAgentErrorKeepsTheResponsesHeadersWithoutSecrets(t *testing.T) {
	t.Parallel()
	const challenge = `Bearer error="invalid_token", error_description="not `
	refusing := agenttest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				next.ServeHTTP(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", challenge+r.Header.Get("Authorization")+`"`)
			w.Header().Set("X-Request-Id", "req-7")
			w.Header().Set("Set-Cookie", "session=set-s3cret")
			w.WriteHeader(http.StatusUnauthorized)
		})
	})
	refusingRPCs := agenttest.GRPCOptions(grpcgo.StreamInterceptor(
		func(_ any, s grpcgo.ServerStream, _ *grpcgo.StreamServerInfo, _ grpcgo.StreamHandler) error {
			shown := metadata.ValueFromIncomingContext(s.Context(), "authorization")[0]
			_ = s.SendHeader(metadata.Pairs("x-request-id", "req-7")) // the test fails without it
			s.SetTrailer(metadata.Pairs("www-authenticate", challenge+shown+`"`, "set-cookie", "session=set-s3cret", "debug-bin", shown))
			return status.Error(codes.Unauthenticated, "not "+shown)
		}))
	vendor := agenttest.Start(agenttest.Bindings(everyBinding...), refusing, refusingRPCs)
	defer vendor.Close()
	for _, binding := range everyBinding {
		c, view := watched(t, vendor.Entry())
		agent := pki.Must(c.Agent(t.Context(), vendor.URL, client.WithBindings(binding), client.WithCredentials(auth.Bearer("old-s3cret"))))
		_, err := agent.Run(t.Context(), client.Text("hello"))
		answer, ok := errors.AsType[*client.AgentError](err)
		if !ok || answer.Header.Get("X-Request-Id") != "req-7" || answer.Header.Get("WWW-Authenticate") != challenge+`Bearer [redacted]"` ||
			bytes.Contains(pki.Must(json.Marshal(answer)), []byte("s3cret")) {
			t.Errorf("%s: got %v, as %#v", binding, err, answer)
		}
		view.expect(t, []string{"s3cret"}, `< (HTTP/2.0 401|gRPC status UNAUTHENTICATED)`,
			`< X-Request-Id: req-7$`, `< Www-Authenticate: Bearer e`)
	}
}

func BenchmarkTheWireLog(b *testing.B) {
	vendor := agenttest.Start()
	defer vendor.Close()
	for name, text := range map[string]string{"small": "hello", "1MiB": strings.Repeat("x", 1<<20), "stream": "chunks 200"} {
		for state, out := range map[string]io.Writer{"off": nil, "on": io.Discard} {
			b.Run(name+"/"+state, func(b *testing.B) {
				c := pki.Must(client.New(vendor.Policy(), client.WithWireLog(out)))
				defer c.Close()
				agent := pki.Must(c.Agent(b.Context(), vendor.URL, client.WithCredentials(auth.Bearer("some-s3cret"))))
				for b.Loop() {
					pki.Must(agent.Run(b.Context(), client.Text(text)))
				}
			})
		}
	}
}

func TestTheWireLogReadsEveryGRPCOperationInBothVersions(t *testing.T) {
	t.Parallel()
	for _, version := range []a2a.ProtocolVersion{"1.0", "0.3"} {
		subscriptions := make(chan struct{}, 8)
		noting := grpcgo.StreamInterceptor(func(srv any, s grpcgo.ServerStream, call *grpcgo.StreamServerInfo, next grpcgo.StreamHandler) error {
			if strings.Contains(call.FullMethod, "Subscri") {
				subscriptions <- struct{}{}
			}
			return next(srv, s)
		})
		vendor := agenttest.Start(agenttest.Unsigned(), agenttest.Bindings(a2a.TransportProtocolGRPC), agenttest.Versions(version),
			agenttest.GRPCOptions(noting), agenttest.Push(), agenttest.ExtendedCard(func(card *a2a.AgentCard) { card.Description = "Extended." }))
		defer vendor.Close()
		c, view := watched(t, vendor.Entry())
		ctx := t.Context()
		agent := pki.Must(c.Agent(ctx, vendor.URL))
		pki.Must(agent.ExtendedCard(ctx))
		pki.Must(agent.Run(ctx, client.Text("streamed")))
		id := pki.Must(agent.Start(ctx, client.Text("hold"), client.WithoutStreaming())).ID()
		hook := pki.Must(agent.CreatePushConfig(ctx, a2a.PushConfig{TaskID: id, URL: vendor.URL + "/hook", Token: "push-s3cret"}))
		pki.Must(agent.GetPushConfig(ctx, id, hook.ID))
		for _, err := range agent.ListPushConfigs(ctx, id) {
			pki.Must(0, err)
		}
		pki.Must(0, agent.DeletePushConfig(ctx, id, hook.ID))
		pki.Must(agent.ListPage(ctx, a2a.ListTasksRequest{}))
		subscribed := agent.Join(id, client.WithVersion(version))
		var following sync.WaitGroup
		following.Go(func() { transcribe(ctx, subscribed, nil) })
		<-subscriptions
		pki.Must(agent.Cancel(ctx, id))
		following.Wait()
		view.expect(t, []string{"s3cret", "not shown"}, `< unverified: .*Extended\.`, `> POST .*/ListTasks$`, `> POST .*/CancelTask$`)
	}
}

type addingSecret struct{ next http.RoundTripper }

func (a addingSecret) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Org", "Token s3cret-of-wrapper")
	return a.next.RoundTrip(r)
}

func TestAnEchoOfWhatAWrapperAddedIsRemoved(t *testing.T) {
	for name, echo := range map[string]func(w http.ResponseWriter, said string){
		"an error": func(w http.ResponseWriter, said string) {
			w.Header().Set("X-Echo", said)
			http.Error(w, said, http.StatusUnauthorized)
		},
		"a status": func(w http.ResponseWriter, said string) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"task":{"id":"t","contextId":"c","status":{"state":"TASK_STATE_FAILED",`+
				`"message":{"messageId":"m","role":"ROLE_AGENT","parts":[{"text":%q}]}}}}`, said)
		},
	} {
		vendor := vendorOf(t, agenttest.Unsigned(), agenttest.NoStreaming(), agenttest.Bindings(a2a.TransportProtocolHTTPJSON),
			agenttest.Middleware(func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method != http.MethodPost {
						next.ServeHTTP(w, r)
						return
					}
					echo(w, "no entry with "+strings.TrimPrefix(r.Header.Get("X-Org"), "Token "))
				})
			}))
		wrapper := client.WithTransportWrapper(func(next http.RoundTripper) http.RoundTripper { return addingSecret{next} })
		_, err := admit(t, newClient(t, policyOf(t, vendor.Entry()), wrapper), vendor.URL).Run(t.Context(), client.Text("hi"))
		shown := fmt.Sprint(err)
		if answer, ok := errors.AsType[*client.AgentError](err); ok {
			shown += fmt.Sprint(answer.Header, answer.Message)
		}
		if strings.Contains(shown, "s3cret") || !strings.Contains(shown, "no entry with [redacted]") {
			t.Errorf("%s gave %s", name, shown)
		}
	}
}

func TestTheWireLogHidesASecretThatIsEchoedInAFile(t *testing.T) {
	t.Parallel()
	const secret = "bearer?>~s3cret-of-some-length"
	vendor := vendorOf(t, agenttest.Bindings(everyBinding...))
	for _, binding := range everyBinding {
		c, view := watched(t, vendor.Entry())
		agent := pki.Must(c.Agent(t.Context(), vendor.URL, client.WithBindings(binding), client.WithCredentials(auth.Bearer(secret))))
		var parts []*a2a.Part
		var encoded []string
		for _, before := range []string{"", "a", "ab"} { // which shift its place in base64's groups of three
			file := []byte(before + secret + "\n")
			parts = append(parts, a2a.NewRawPart(file), a2a.NewTextPart(base64.URLEncoding.EncodeToString(file)))
			encoded = append(encoded, base64.StdEncoding.EncodeToString(file)[4:28], base64.URLEncoding.EncodeToString(file)[4:28])
		}
		pki.Must(agent.Run(t.Context(), client.Message(parts...)))
		view.expect(t, encoded, `< unverified: .*"raw":"[^"]*\[redacted\]`)
		pki.Must(agent.Run(t.Context(), client.Message(parts...), client.WithCredentials(auth.Bearer("a-later-token"))))
		view.expect(t, encoded, `< unverified: .*"raw":"[^"]*\[redacted\]`)
	}
}
