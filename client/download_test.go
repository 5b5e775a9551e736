package client_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/a2agate/a2agate/client"
	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/retry"
	"github.com/a2agate/a2agate/trust"
)

const (
	fileAgent   = "https://agent.example.com"
	fileStorage = "https://storage.example.com"
	fileContent = "the report"
	signedQuery = "?signature=SIGNED"
)

var fileSum = fmt.Sprintf("%x", sha256.Sum256([]byte(fileContent)))

// fileWeb is a made-up internet. Its resolver is a table, and its dialer takes
// every address to one of the test's two servers.
type fileWeb struct {
	*testing.T
	secure, plain *httptest.Server
	hosts         map[string]string // any other is public
	impostor      string            // an address at which the agent does not answer

	mu       sync.Mutex
	dialled  []string
	requests []*http.Request
}

func newFileWeb(t *testing.T) *fileWeb {
	w := &fileWeb{T: t}
	w.secure, w.plain = httptest.NewUnstartedServer(w), httptest.NewServer(w)
	w.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.secure.StartTLS()
	t.Cleanup(w.secure.Close)
	t.Cleanup(w.plain.Close)
	return w
}

func (f *fileWeb) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "agent-card.json") {
		fmt.Fprintf(w, `{"name":"a","supportedInterfaces":[{"url":%q,"protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`, fileAgent)
		return
	}
	f.mu.Lock()
	f.requests = append(f.requests, r)
	first := len(f.requests) == 1
	f.mu.Unlock()
	switch to := r.URL.Query().Get("to"); {
	case to != "":
		w.Header().Set("Location", to)
		w.WriteHeader(http.StatusFound)
	case r.URL.Path == "/loop":
		http.Redirect(w, r, r.URL.String(), http.StatusFound)
	case r.URL.Path == "/expired":
		http.Error(w, "expired: "+r.URL.RawQuery, http.StatusForbidden)
	case r.URL.Path == "/private" && r.Header.Get("Authorization") != "token-1":
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/bomb":
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = packed.Write(make([]byte, 1<<20))
		_ = packed.Close()
	case r.URL.Path == "/short" || r.URL.Path == "/flaky" && first:
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "more than the file holds")
	default:
		fmt.Fprint(w, fileContent)
	}
}

func (f *fileWeb) client(policy *trust.Policy, allow ...netip.Prefix) *client.Client {
	transport := f.secure.Client().Transport.(*http.Transport).Clone()
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, _ := net.SplitHostPort(address)
		f.mu.Lock()
		f.dialled = append(f.dialled, host)
		f.mu.Unlock()
		server := f.secure
		if port == "80" || host == f.impostor {
			server = f.plain
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	lookup := func(_ context.Context, _, host string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(cmp.Or(f.hosts[host], "203.0.113.7"))}, nil
	}
	return newClient(f.T, policy, client.WithTransport(transport), client.WithAddressGuard(client.AddressGuard{Lookup: lookup, Allow: allow}),
		client.WithRetry(retry.Config{MinWait: time.Millisecond, MaxWait: time.Millisecond}))
}

func (f *fileWeb) policy() *trust.Policy {
	return policyOf(f.T, trust.Entry{URL: fileAgent, Verify: trust.VerifyTransport, Endpoints: []string{"https://api.example.com"}})
}

func (f *fileWeb) agent(options ...client.CallOption) *client.Agent {
	return admit(f.T, f.client(f.policy()), fileAgent, options...)
}

func filePart(url string, sum any) *a2a.Part {
	return &a2a.Part{Content: a2a.URL(url), Filename: "report.txt", Metadata: map[string]any{"sha256": sum}}
}

// downloadPart checks what holds of every download: all of the file or none of
// it, and no signed query in an error.
func downloadPart(t *testing.T, agent *client.Agent, part *a2a.Part, options client.DownloadOptions) (client.Downloaded, error) {
	t.Helper()
	var got bytes.Buffer
	file, err := agent.Download(t.Context(), part, &got, options)
	switch {
	case err == nil && (got.String() != fileContent || file.SHA256 != fileSum || file.Size != int64(got.Len())):
		t.Errorf("wrote %q, and described it as %+v", got.String(), file)
	case err != nil && (got.Len() > 0 || file != client.Downloaded{} || strings.Contains(err.Error(), "SIGNED")):
		t.Errorf("wrote %q and returned %+v, with the error %v", got.String(), file, err)
	}
	return file, err
}

func TestADownloadIsWholeAndMatchesItsDigestOrWritesNothing(t *testing.T) {
	spool := t.TempDir()
	t.Setenv("TMPDIR", spool)
	other := strings.Repeat("0", 64)
	for name, c := range map[string]struct {
		part    *a2a.Part
		most    int64
		checked bool
		failure string
	}{
		"a matching digest":      {part: filePart(fileStorage+signedQuery, fileSum), checked: true},
		"a digest in capitals":   {part: filePart(fileStorage, strings.ToUpper(fileSum)), checked: true},
		"no digest":              {part: filePart(fileStorage, nil)},
		"a first try that broke": {part: filePart(fileStorage+"/flaky", fileSum), checked: true},
		"a file at the limit":    {part: filePart(fileStorage, nil), most: int64(len(fileContent))},
		"raw bytes":              {part: a2a.NewRawPart([]byte(fileContent)), checked: true},
		"another file's digest":  {part: filePart(fileStorage+signedQuery, other), failure: "DIGEST_MISMATCH"},
		"a digest cut short":     {part: filePart(fileStorage, fileSum[:8]), failure: "64 hex digits"},
		"a digest that is empty": {part: filePart(fileStorage, ""), failure: "64 hex digits"},
		"a number for a digest":  {part: filePart(fileStorage, 7.0), failure: "64 hex digits"},
		"raw bytes that differ": {part: &a2a.Part{Content: a2a.Raw(fileContent), Metadata: map[string]any{"sha256": other}},
			failure: "DIGEST_MISMATCH"},
		"a file past the limit":   {part: filePart(fileStorage+signedQuery, nil), most: 9, failure: "LIMIT_EXCEEDED"},
		"a compressed one":        {part: filePart(fileStorage+"/bomb", nil), most: 1 << 16, failure: "DownloadOptions.MaxBytes"},
		"a negative limit":        {part: filePart(fileStorage, nil), most: -1, failure: "negative"},
		"a body that breaks off":  {part: filePart(fileStorage+"/short"+signedQuery, nil), failure: "unexpected EOF"},
		"an expired link":         {part: filePart(fileStorage+"/expired"+signedQuery, nil), failure: "HTTP 403"},
		"a malformed URL":         {part: filePart(fileStorage+"/%zz"+signedQuery, nil), failure: "malformed"},
		"a malformed redirect":    {part: filePart(fileStorage+"?to=/%25zz"+signedQuery, nil), failure: "malformed"},
		"endless redirects":       {part: filePart(fileStorage+"/loop"+signedQuery, nil), failure: "10 times"},
		"another scheme":          {part: filePart("gs://bucket/report"+signedQuery, nil), failure: `"gs"`},
		"plaintext":               {part: filePart("http://storage.example.com"+signedQuery, fileSum), failure: "allowPlaintext"},
		"a redirect to plaintext": {part: filePart(fileAgent+"?to=http://agent.example.com"+signedQuery, fileSum), failure: "https to http"},
		"a text part":             {part: a2a.NewTextPart(fileStorage), failure: "a URL or raw part"},
		"no part":                 {failure: "a URL or raw part"},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := downloadPart(t, newFileWeb(t).agent(), c.part, client.DownloadOptions{MaxBytes: c.most})
			if (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) || file.Checked != c.checked {
				t.Errorf("got %+v, %v; want checked %t and the error %q", file, err, c.checked, c.failure)
			}
		})
	}
	if left, err := os.ReadDir(spool); err != nil || len(left) > 0 {
		t.Errorf("temporary files were left: %v, %v", left, err)
	}
}

func TestProgressStartsAgainWithEachTry(t *testing.T) {
	var reports []string
	note := func(received, total int64) { reports = append(reports, fmt.Sprint(received, " of ", total)) }
	_, err := downloadPart(t, newFileWeb(t).agent(), filePart(fileStorage+"/flaky", fileSum), client.DownloadOptions{Progress: note})
	if want := []string{"24 of 100", "10 of 10"}; err != nil || !slices.Equal(reports, want) {
		t.Errorf("got %q, %v; want %q", reports, err, want)
	}
}

func TestASigningAgentsFileNeedsADigestUnlessThatIsWaived(t *testing.T) {
	files := &fileWeb{T: t}
	vendor := agenttest.Start(agenttest.Middleware(func(next http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("/", next)
		mux.Handle("/report", files)
		return mux
	}))
	defer vendor.Close()
	c := newClient(t, vendor.Policy())
	agent, url := admit(t, c, vendor.URL), vendor.URL+"/report"

	if _, err := downloadPart(t, agent, filePart(url, nil), client.DownloadOptions{}); !errors.Is(err, trust.AssuranceTooLow) ||
		len(files.requests) > 0 {
		t.Errorf("with no digest: %v, after %d requests", err, len(files.requests))
	}
	if file, err := downloadPart(t, agent, filePart(url, nil), client.DownloadOptions{AllowUnchecked: true}); err != nil || file.Checked {
		t.Errorf("waived: %+v, %v", file, err)
	}
	if file, err := downloadPart(t, agent, filePart(url, fileSum), client.DownloadOptions{}); err != nil || !file.Checked {
		t.Errorf("with a digest: %+v, %v", file, err)
	}
	c.SetPolicy(nil)
	if _, err := downloadPart(t, agent, filePart(url, fileSum), client.DownloadOptions{}); !errors.Is(err, trust.AgentUnknown) {
		t.Errorf("once the policy has dropped the agent: %v", err)
	}
}

func TestADownloadShowsHeadersOnlyToOriginsThatThePolicyNames(t *testing.T) {
	for url, want := range map[string][]string{
		fileAgent:                          {"agent.example.com key session"},
		"https://api.example.com":          {"api.example.com key session"},
		fileStorage:                        {"storage.example.com"},
		"https://agent.example.com:8443":   {"agent.example.com:8443"},
		fileAgent + "?to=" + fileStorage:   {"agent.example.com key session", "storage.example.com"},
		fileAgent + "?to=/report":          {"agent.example.com key session", "agent.example.com key session"},
		fileStorage + "?to=" + fileStorage: {"storage.example.com", "storage.example.com"},
	} {
		t.Run(url, func(t *testing.T) {
			web := newFileWeb(t)
			agent := web.agent(client.WithHeader("X-Key", "key"), client.WithSessionHeader("X-Session", "session"))
			if _, err := downloadPart(t, agent, filePart(url, fileSum), client.DownloadOptions{}); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, r := range web.requests {
				got = append(got, strings.TrimSpace(strings.Join([]string{r.Host, r.Header.Get("X-Key"), r.Header.Get("X-Session"), r.Referer()}, " ")))
			}
			if !slices.Equal(got, want) {
				t.Errorf("the servers got %q, want %q", got, want)
			}
		})
	}
}

func TestADownloadReachesAPrivateAddressOnlyForAnAgentOnOne(t *testing.T) {
	const public, linkLocal = "203.0.113.9", "169.254.7.7"
	for name, c := range map[string]struct {
		agent, storage          string
		impostor, scoped, taken bool
		allow                   []netip.Prefix
	}{
		"public to public":     {agent: public, storage: public, taken: true},
		"public to private":    {agent: public, storage: "10.0.0.2"},
		"public to loopback":   {agent: public, storage: "127.0.0.2"},
		"public to link-local": {agent: public, storage: linkLocal},
		"public to an allowed range": {agent: public, storage: "10.0.0.2",
			allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}, taken: true},
		"private to private":           {agent: "10.0.0.1", storage: "192.168.0.2", taken: true},
		"private to public":            {agent: "10.0.0.1", storage: public, taken: true},
		"private to loopback":          {agent: "10.0.0.1", storage: "127.0.0.2"},
		"private to link-local":        {agent: "10.0.0.1", storage: linkLocal},
		"unique-local to unique-local": {agent: "fd12::1", storage: "fd12::2", taken: true},
		"loopback to loopback":         {agent: "127.0.0.3", storage: "127.0.0.2", taken: true},
		"private only by its own DNS":  {agent: "10.0.0.1", storage: "10.0.0.2", impostor: true},
		"private to private within a scope": {agent: "10.0.0.1", storage: "10.0.0.2", scoped: true,
			allow: []netip.Prefix{netip.MustParsePrefix("10.0.0.1/32")}},
	} {
		for _, url := range []string{fileStorage, fileAgent + "?to=" + fileStorage} {
			t.Run(name, func(t *testing.T) {
				web := newFileWeb(t)
				web.hosts = map[string]string{"agent.example.com": c.agent, "storage.example.com": c.storage}
				if c.impostor {
					web.impostor = c.agent
				}
				root := web.client(web.policy(), c.allow...)
				agent := admit(t, root, fileAgent)
				if c.scoped {
					agent = admit(t, root.NewScope("customer", web.policy()), fileAgent)
				}
				_, err := downloadPart(t, agent, filePart(url, fileSum), client.DownloadOptions{})
				if (err == nil) != c.taken || slices.Contains(web.dialled, c.storage) != c.taken ||
					err != nil && !strings.Contains(err.Error(), "AddressGuard.Allow") {
					t.Errorf("%s: got %v after dialling %q; want taken: %t", url, err, web.dialled, c.taken)
				}
			})
		}
	}
}

// rotating is a credential that is stale until it is refreshed.
type rotating struct{ refreshes int }

func (r *rotating) Apply(req *http.Request, _ client.Audience) ([]string, error) {
	req.Header.Set("Authorization", fmt.Sprint("token-", r.refreshes))
	return nil, nil
}
func (r *rotating) Refresh([]string) bool         { r.refreshes++; return true }
func (r *rotating) Certificate() *tls.Certificate { return nil }

func TestOnlyTheAgentsOwn401RefreshesItsCredentials(t *testing.T) {
	for host, refreshes := range map[string]int{fileAgent: 1, fileStorage: 0} {
		var credentials rotating
		_, err := downloadPart(t, newFileWeb(t).agent(client.WithCredentials(&credentials)), filePart(host+"/private", fileSum),
			client.DownloadOptions{})
		if credentials.refreshes != refreshes || errors.Is(err, a2a.ErrUnauthenticated) != (refreshes == 0) {
			t.Errorf("%s: %d refreshes, and then %v", host, credentials.refreshes, err)
		}
	}
}
