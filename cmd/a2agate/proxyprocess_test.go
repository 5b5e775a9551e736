//go:build linux || darwin

package main

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/a2agate/a2agate/conformance/agenttest"
	"github.com/a2agate/a2agate/conformance/wiretest"
	"github.com/a2agate/a2agate/internal/binding"
	"github.com/a2agate/a2agate/internal/pgtest"
	"github.com/a2agate/a2agate/internal/pki"
	"github.com/a2agate/a2agate/internal/profile"
	"github.com/a2agate/a2agate/internal/wire"
	"github.com/a2agate/a2agate/trust/sign/keydir"
)

// site is a folder with keys, and an upstream that counts its runs, for proxies that are real processes.
type site struct {
	*testing.T
	dir      string
	upstream *agenttest.Agent
	release  chan struct{}

	mu   sync.Mutex
	runs map[string]int // by message id
}

func newSite(t *testing.T, options ...agenttest.Option) *site {
	s := &site{T: t, dir: t.TempDir(), release: make(chan struct{}), runs: map[string]int{}}
	echo := wiretest.Echo(s.release)
	counted := a2asrv.AgentExecutorFunc(func(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.runs[call.Message.ID]++
		return echo(ctx, call)
	})
	s.upstream = agenttest.Start(append([]agenttest.Option{agenttest.Unsigned(), agenttest.PlainHTTP(), agenttest.Executor(counted)},
		options...)...)
	t.Cleanup(s.upstream.Close)
	wiretest.Check(t, s.command("", "keys", "init", "--issuer", "signing.example").Run())
	return s
}

func (s *site) ran(message *a2a.Message) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[message.ID]
}

var portsTried atomic.Int32

// freeAddress is below the ports that the system hands out, so no other connection takes it while its proxy is down.
func freeAddress() string {
	for portsTried.Load() < 12_000 {
		port := 20_000 + (os.Getpid()*100+int(portsTried.Add(1)))%12_000
		if free, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			free.Close()
			return free.Addr().String()
		}
	}
	panic("no port is free")
}

// command runs a2agate after a line of shell.
func (s *site) command(first string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), "sh", append([]string{"-c", first + "\n" + `exec a2agate "$@"`, "sh"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (s *site) proxy(first string, flags ...string) *exec.Cmd {
	return s.command(first, append([]string{"proxy", "--upstream", s.upstream.URL}, flags...)...)
}

// start returns when the proxy says that it is ready.
func (s *site) start(cmd *exec.Cmd) *exec.Cmd {
	s.Helper()
	log, out := new(strings.Builder), pki.Must(cmd.StdoutPipe())
	cmd.Stderr = log
	wiretest.Check(s, cmd.Start())
	s.Cleanup(func() {
		if _ = cmd.Wait(); s.Failed() { // the test's end has killed it
			s.Logf("%.3000s", log)
		}
	})
	_, err := bufio.NewReader(out).ReadString('\n')
	wiretest.Check(s, err)
	return cmd
}

func (s *site) roots() []*x509.Certificate {
	return pki.Must(keydir.ReadCertificates(filepath.Join(s.dir, defaultKeyDir, "root.pem")))
}

func (s *site) dial(address string) *wiretest.Caller {
	return wiretest.Dial(s, "http://"+address, s.roots()[0], a2a.TransportProtocolJSONRPC)
}

func health(address string) int {
	resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 20 * time.Second}).
		Get("http://" + address + "/healthz")
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

func (s *site) until(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("it never happened that %s", what)
		}
	}
}

// sender returns a function that makes one keyed send, with no retry, and says how often it ran.
func (s *site) sender(c *wiretest.Caller) func(text string) (runs int, _ error) {
	offer := profile.OnceOf(c.Card().AgentCard().Capabilities.Extensions)
	return func(text string) (int, error) {
		send := &wire.Request{Op: wire.Send, Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))}
		send.Message.SetMeta(profile.KeyMember, offer.NewKey())
		reply, err := new(binding.JSONRPC).Call(s.Context(), c.Endpoint, send)
		if err == nil && reply.Event.Meta()[profile.SealKey] == nil {
			err = fmt.Errorf("the result has no seal: %+v", reply.Event)
		}
		return s.ran(send.Message), err
	}
}

// load sends until stop is called. No send may be refused, reset, lost or run twice. more waits for some to pass.
func (s *site) load(c *wiretest.Caller) (more, stop func()) {
	var callers sync.WaitGroup
	var sent atomic.Int64
	var stopped atomic.Bool
	send := s.sender(c)
	for range 16 {
		callers.Go(func() {
			for ; !stopped.Load(); sent.Add(1) {
				if runs, err := send("echo"); runs != 1 || err != nil {
					s.Errorf("a send ran %d times, and gave %v", runs, err)
					stopped.Store(true)
				}
			}
		})
	}
	more = func() {
		before := sent.Load()
		s.until("sends went on", func() bool { return stopped.Load() || sent.Load() > before+100 })
	}
	return more, func() { stopped.Store(true); callers.Wait(); s.Logf("%d sends", sent.Load()) }
}

func terminate(cmd *exec.Cmd) { _ = cmd.Process.Signal(syscall.SIGTERM) } // Wait says how it ended

func TestARestartOnOnePortAndFileLosesNothing(t *testing.T) {
	for _, newFirst := range []bool{true, false} {
		t.Run(fmt.Sprint("newFirst=", newFirst), func(t *testing.T) {
			s, address := newSite(t), freeAddress()
			start := func() *exec.Cmd { return s.start(s.proxy("", "--listen", address, "--drain", "10m")) }
			running := []*exec.Cmd{start()}
			more, stop := s.load(s.dial(address))
			defer stop()
			// Each process is still draining when its own successor is replaced.
			var held sync.WaitGroup
			var verify []func()
			for i := range 3 {
				streamer, waiter := s.dial(address), s.dial(address)
				_, rest, err := streamer.Open(t.Context(), streamer.Request(wire.SendStreaming, "hold"), 2)
				wiretest.Check(t, err)
				var answer []a2a.Event
				send := waiter.Request(wire.Send, "hold")
				held.Go(func() { answer, err = waiter.Try(send) })
				s.until("the held send ran", func() bool { return s.ran(send.Message) == 1 })
				verify = append(verify, func() {
					wiretest.Check(t, err)
					waiter.Verified(answer)
					streamer.Verified(pki.Must(rest()))
					waiter.Verified(waiter.Do(wire.GetTask, "")) // from the last process, with the record that this one wrote
				})

				if more(); !newFirst {
					terminate(running[i])
					s.until("health failed", func() bool { return health(address) == http.StatusServiceUnavailable })
					more()
				}
				running = append(running, start())
				if more(); newFirst {
					terminate(running[i])
				}
				more()
				s.until("health passed", func() bool { return health(address) == http.StatusOK })
			}
			close(s.release)
			held.Wait()
			for _, check := range verify {
				check()
			}
			for _, old := range running[:3] {
				wiretest.Check(t, old.Wait())
			}
			more()
		})
	}
}

func TestAStandbyMayLeaveAndTakesOverFromACrash(t *testing.T) {
	s, address := newSite(t), freeAddress()
	first := s.start(s.proxy("", "--listen", address))
	c := s.dial(address)
	c.Do(wire.Send, "echo")
	standby := s.start(s.proxy("", "--listen", address))
	terminate(standby)
	wiretest.Check(t, standby.Wait())
	last := s.start(s.proxy("", "--listen", address, "--drain", "1h"))
	wiretest.Check(t, first.Process.Kill())
	_ = first.Wait()
	if status := health(address); status != http.StatusOK {
		t.Fatalf("after the crash, health gave %d", status)
	}
	c.Verified(c.Do(wire.GetTask, ""))
	wiretest.Check(t, last.Process.Signal(os.Interrupt)) // which gives no notice, or it would take 12 minutes
	wiretest.Check(t, last.Wait())
}

func TestReplicasBehindRoundRobinRestartWithNoLoss(t *testing.T) {
	database := pgtest.Start(t)
	for _, checked := range []bool{true, false} {
		t.Run(fmt.Sprint("healthChecks=", checked), func(t *testing.T) {
			s, store, addresses := newSite(t), database.NewSchema(), []string{freeAddress(), freeAddress()}
			var turn atomic.Int64
			front := wiretest.Serve(t, &httputil.ReverseProxy{
				Transport: &http.Transport{MaxIdleConnsPerHost: 32},
				Rewrite: func(r *httputil.ProxyRequest) {
					i := turn.Add(1)
					if checked && health(addresses[i%2]) != http.StatusOK {
						i++
					}
					r.SetURL(&url.URL{Scheme: "http", Host: addresses[i%2]})
				},
			})
			replica := func(i int) *exec.Cmd {
				return s.start(s.proxy("", "--listen", addresses[i], "--url", front, "--store", store, "--notice", "1s"))
			}
			replicas := []*exec.Cmd{replica(0), replica(1)}
			more, stop := s.load(s.dial(strings.TrimPrefix(front, "http://")))
			defer stop()
			for i, old := range replicas {
				if more(); checked {
					terminate(old)
					wiretest.Check(t, old.Wait())
					more()
					replica(i)
				} else { // the balancer goes on using the port, so it must never close
					replica(i)
					terminate(old)
					wiretest.Check(t, old.Wait())
				}
			}
			more()
		})
	}
}

func TestASocketFromSystemdQueuesBetweenProcesses(t *testing.T) {
	s, listener := newSite(t), pki.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	for range 2 {
		status := make(chan int)
		go func() { status <- health(listener.Addr().String()) }()
		cmd := s.proxy("export LISTEN_PID=$$ LISTEN_FDS=1", "--notice", "0")
		cmd.ExtraFiles = []*os.File{pki.Must(listener.(*net.TCPListener).File())}
		if s.start(cmd); <-status != http.StatusOK {
			t.Fatal("a connection from before the start wasn't answered")
		}
		terminate(cmd)
		wiretest.Check(t, errors.Join(cmd.Wait(), cmd.ExtraFiles[0].Close()))
	}
}

func TestStalledBodiesDoNotTakeEveryDescriptor(t *testing.T) {
	s, address := newSite(t), freeAddress()
	s.start(s.proxy("ulimit -n 1024", "--listen", address))
	c := s.dial(address)
	path := pki.Must(url.Parse(c.Endpoint.URL)).RequestURI()
	for range 1100 {
		conn := pki.Must(net.Dial("tcp", address))
		defer conn.Close()
		pki.Must(io.WriteString(conn,
			"POST "+path+" HTTP/1.1\r\nHost: a\r\nA2A-Version: 1.0\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"))
	}
	began := time.Now()
	if status := health(address); status != http.StatusOK { // whose timeout is shorter than that of a body
		t.Fatalf("health gave %d", status)
	}
	t.Logf("health took %v", time.Since(began))
	c = s.dial(address)
	c.Verified(c.Do(wire.Send, "echo"))
	t.Logf("with the card and a send, %v", time.Since(began))
}

func TestNoSendRunsThatAFullStoreCannotRecord(t *testing.T) {
	s, address := newSite(t), freeAddress()
	s.start(s.proxy("ulimit -f 3072", "--listen", address)) // in blocks of 512 or 1024 bytes
	send := s.sender(s.dial(address))
	var callers sync.WaitGroup
	var sealed, refused atomic.Int32
	for range 100 {
		callers.Go(func() {
			for range 9 {
				switch runs, err := send("echo"); {
				case runs == 1 && err == nil:
					sealed.Add(1)
				case runs == 0 && err != nil:
					refused.Add(1)
				default:
					t.Errorf("a send ran %d times, and gave %v", runs, err)
				}
			}
		})
	}
	if callers.Wait(); sealed.Load() == 0 || refused.Load() == 0 {
		t.Error("the store didn't fill up")
	}
	t.Logf("%d sends were sealed, and %d turned away", sealed.Load(), refused.Load())
}
