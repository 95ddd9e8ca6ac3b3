// Package pgtest gives tests empty databases on a throw-away PostgreSQL server, and
// standbys and poolers for it. Each listens on a Unix socket only.
package pgtest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Server is started when it is first needed. Its zero value is ready.
type Server struct {
	// Durable makes commits wait for the disk, as a measurement needs.
	Durable bool

	mu        sync.Mutex
	daemon    *daemon
	databases int
}

// programs returns the folder of PostgreSQL's server programs, or "".
func programs() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		// Some installations link only a few of the programs into PATH.
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Dir(target)
		}
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	return ""
}

func program(name string) string { return filepath.Join(programs(), name) }

// need skips a test that lacks a program, or fails it if KRIKRI_TEST_POSTGRES is set.
func need(t testing.TB, name string, installed bool) {
	t.Helper()
	if installed {
		return
	}
	if os.Getenv("KRIKRI_TEST_POSTGRES") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed", name)
}

// Database returns the URL of a new, empty database. Without PostgreSQL it skips
// the test, unless KRIKRI_TEST_POSTGRES is set.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	need(t, "PostgreSQL", programs() != "")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.daemon == nil {
		if err := s.start(); err != nil {
			t.Fatalf("cannot start PostgreSQL: %v", err)
		}
	}
	s.databases++
	name := "fleet" + strconv.Itoa(s.databases)
	if err := Exec(s.daemon.url("postgres"), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.daemon.url(name)
}

// Exec runs a statement on a connection of its own.
func Exec(url, statement string, args ...any) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement, args...)
	return err
}

// Pid returns the server's process id, or 0 if it has not been started.
func (s *Server) Pid() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.daemon == nil {
		return 0
	}
	return s.daemon.process.Pid
}

func (s *Server) start() (err error) {
	s.daemon, err = newDaemon()
	if err != nil {
		return err
	}
	// Its order of text is not that of bytes, as on most servers.
	err = s.daemon.run(program("initdb"), "-D", "data", "-U", "krikri", "-A", "trust", "--no-sync", "-E", "UTF8",
		"--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en")
	if err != nil {
		return err
	}
	return s.serve()
}

// serve starts the server on the data that its folder holds.
func (s *Server) serve() error {
	return s.daemon.start(program("postgres"), "-D", "data", "-k", s.daemon.dir, "-c", "listen_addresses=", "-c", "max_connections=400",
		"-c", "dynamic_shared_memory_type=mmap", "-c", "fsync="+strconv.FormatBool(s.Durable))
}

// Stop ends the server as a crash would, if it was started, and removes its files.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.daemon != nil {
		s.daemon.stop()
	}
	s.daemon = nil
}
