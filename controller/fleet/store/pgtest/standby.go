package pgtest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Pair is a primary with one database, and a standby that streams from it.
type Pair struct {
	Primary, Standby *Server
	// PrimaryURL and StandbyURL name the database on one server each.
	PrimaryURL, StandbyURL string
}

// NewPair starts two servers, which end with the test.
func NewPair(t testing.TB) *Pair {
	t.Helper()
	p := &Pair{Primary: &Server{}, Standby: &Server{}}
	t.Cleanup(p.Primary.Stop)
	t.Cleanup(p.Standby.Stop)
	p.PrimaryURL = p.Primary.Database(t)
	if err := p.Standby.follow(p.Primary); err != nil {
		t.Fatalf("cannot start a standby: %v", err)
	}
	p.StandbyURL = strings.Replace(p.PrimaryURL, p.Primary.daemon.dir, p.Standby.daemon.dir, 1)
	return p
}

func (s *Server) follow(primary *Server) (err error) {
	s.daemon, err = newDaemon()
	if err != nil {
		return err
	}
	err = s.daemon.run(program("pg_basebackup"), "-D", "data", "-h", primary.daemon.dir, "-U", "krikri",
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	if err != nil {
		return err
	}
	return s.serve()
}

// URL names the database on both servers, the standby first.
func (p *Pair) URL() string {
	_, primary, _ := strings.Cut(p.PrimaryURL, "?host=")
	return p.StandbyURL + "," + primary
}

// CatchUp waits until the standby has all that the primary has committed.
func (p *Pair) CatchUp(t testing.TB) {
	t.Helper()
	position := Value[string](t, p.PrimaryURL, `SELECT pg_current_wal_flush_lsn()::text`)
	await(t, p.StandbyURL, `SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, position)
}

// Promote makes the standby a primary.
func (p *Pair) Promote(t testing.TB) {
	t.Helper()
	if !Value[bool](t, p.StandbyURL, `SELECT pg_promote()`) {
		t.Fatal("the standby was not promoted")
	}
}

// Configure changes a setting of the whole server at a URL, and waits until it holds.
func Configure(t testing.TB, url, name, value string) {
	t.Helper()
	if err := Exec(url, "ALTER SYSTEM SET "+name+" = '"+value+"'"); err != nil {
		t.Fatal(err)
	}
	Value[bool](t, url, `SELECT pg_reload_conf()`)
	// The server signals its sessions before it starts another.
	await(t, url, `SELECT current_setting($1) = $2`, name, value)
}

func await(t testing.TB, url, condition string, args ...any) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for !Value[bool](t, url, condition, args...) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s %v", condition, args)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Value returns what a query gives on a connection of its own.
func Value[T any](t testing.TB, url, query string, args ...any) (value T) {
	t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if err := conn.QueryRow(ctx, query, args...).Scan(&value); err != nil {
		t.Fatal(err)
	}
	return value
}
