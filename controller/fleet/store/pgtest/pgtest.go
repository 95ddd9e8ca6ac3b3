// Package pgtest gives tests empty databases on a throw-away PostgreSQL server,
// which listens on a Unix socket only.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Server is started when it is first needed. Its zero value is ready.
type Server struct {
	// Durable makes commits wait for the disk, as a measurement needs.
	Durable bool

	mu        sync.Mutex
	dir       string
	process   *os.Process
	ended     chan error
	databases int
}

// programs returns the folder of PostgreSQL's server programs, or "".
func programs() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	return ""
}

// Database returns the URL of a new, empty database. Without PostgreSQL it skips
// the test, unless KRIKRI_TEST_POSTGRES is set.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	if programs() == "" && os.Getenv("KRIKRI_TEST_POSTGRES") == "" {
		t.Skip("PostgreSQL is not installed")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		if err := s.start(); err != nil {
			t.Fatalf("cannot start PostgreSQL: %v", err)
		}
	}
	s.databases++
	name := "fleet" + strconv.Itoa(s.databases)
	if err := Exec(s.url("postgres"), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

func (s *Server) url(database string) string {
	return "postgres://krikri@/" + database + "?host=" + s.dir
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
	if s.process == nil {
		return 0
	}
	return s.process.Pid
}

// command runs as nobody in the place of root, whom PostgreSQL refuses.
func (s *Server) command(program string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(filepath.Join(programs(), program), args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() != 0 {
		return cmd, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return cmd, os.Chown(s.dir, uid, gid)
}

func (s *Server) start() (err error) {
	if s.dir, err = os.MkdirTemp("/var/tmp", "krikri-postgres-"); err != nil {
		return err
	}
	// Its order of text is not that of bytes, as on most servers.
	initdb, err := s.command("initdb", "-D", "data", "-U", "krikri", "-A", "trust", "--no-sync", "-E", "UTF8", "--locale=C.UTF-8", "--locale-provider=icu", "--icu-locale=en")
	if err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	server, err := s.command("postgres", "-D", "data", "-k", s.dir, "-c", "listen_addresses=", "-c", "max_connections=400",
		"-c", "dynamic_shared_memory_type=mmap", "-c", "fsync="+strconv.FormatBool(s.Durable))
	if err != nil {
		return err
	}
	started := make(chan error)
	s.ended = make(chan error, 1)
	go func() {
		runtime.LockOSThread() // the server is told to quit when the thread that started it ends
		err := server.Start()
		started <- err
		if err == nil {
			s.ended <- server.Wait()
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process = server.Process
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if err = Exec(s.url("postgres"), "SELECT"); err == nil {
			break
		}
	}
	return err
}

// Stop ends the server, if it was started, and removes its files.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGQUIT)
		<-s.ended
	}
	_ = os.RemoveAll(s.dir)
	s.process = nil
	s.dir = ""
}
