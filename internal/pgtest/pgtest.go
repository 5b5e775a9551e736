//go:build unix

// Package pgtest runs a real PostgreSQL server for a test, on loopback, from the
// initdb and postgres commands on PATH.
package pgtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Password is that of the server's one user.
const Password = "SECRET-password"

// Server is one test's, and ends with it.
type Server struct {
	t         testing.TB
	dir, port string
	owner     *syscall.Credential // nil for this process's user
	stop      func()
	schemas   int
}

// Start starts a server. Without the commands it skips the test or, where
// A2AGATE_REQUIRE_PEERS is 1, fails it.
func Start(t testing.TB) *Server {
	t.Helper()
	for _, command := range []string{"initdb", "postgres"} {
		if _, err := exec.LookPath(command); err != nil && os.Getenv("A2AGATE_REQUIRE_PEERS") == "1" {
			t.Fatalf("no PostgreSQL server: %v", err)
		} else if err != nil {
			t.Skipf("no PostgreSQL server: put initdb and postgres on PATH (%v)", err)
		}
	}
	s := &Server{t: t, stop: func() {}}
	var err error
	s.dir, err = os.MkdirTemp("", "a2agate-postgres") //nolint:usetesting // another user can't enter t.TempDir's parent
	s.check(err)
	t.Cleanup(func() { s.Stop(); s.check(os.RemoveAll(s.dir)) })
	s.check(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o600))
	if os.Geteuid() == 0 { // as whom PostgreSQL won't run
		s.handOver("nobody")
	}
	if out, err := s.command("initdb", "-U", "agent", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync", "--no-locale").
		CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.check(err)
	s.port = strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	s.check(free.Close())
	s.Restart()
	return s
}

func (s *Server) handOver(name string) {
	owner, err := user.Lookup(name)
	s.check(err)
	uid, uidErr := strconv.Atoi(owner.Uid)
	gid, gidErr := strconv.Atoi(owner.Gid)
	s.check(errors.Join(uidErr, gidErr))
	s.check(errors.Join(os.Chown(s.dir, uid, gid), os.Chown(filepath.Join(s.dir, "password"), uid, gid)))
	s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)} //nolint:gosec // ids are 32 bits
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, append(args, "-D", "data")...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	return cmd
}

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	var log bytes.Buffer
	cmd, exited := s.command("postgres", "-h", "127.0.0.1", "-p", s.port, "-c", "unix_socket_directories="), make(chan struct{})
	cmd.Stderr = &log
	s.check(cmd.Start())
	go func() { _ = cmd.Wait(); close(exited) }() // its log says why
	s.stop = func() { _ = cmd.Process.Signal(syscall.SIGQUIT); <-exited }
	for deadline := time.After(time.Minute); run(s.url(), "") != nil; {
		select {
		case <-exited:
			s.t.Fatalf("postgres didn't start:\n%s", &log)
		case <-deadline:
			s.Stop()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop ends the server as a crash would, with no checkpoint.
func (s *Server) Stop() { s.stop() }

func (s *Server) url() string {
	return fmt.Sprintf("postgres://agent:%s@127.0.0.1:%s/postgres?sslmode=disable", Password, s.port)
}

// NewSchema returns the URL of a schema that is empty.
func (s *Server) NewSchema() string {
	s.schemas++
	name := fmt.Sprint("schema", s.schemas)
	s.Exec(s.url(), "CREATE SCHEMA "+name)
	return s.url() + "&search_path=" + name
}

// Exec runs SQL at one of the server's URLs.
func (s *Server) Exec(url, sql string) {
	s.t.Helper()
	s.check(run(url, sql))
}

func run(url, sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
