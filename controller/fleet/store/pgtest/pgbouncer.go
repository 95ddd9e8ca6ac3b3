package pgtest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const poolerSettings = `[databases]
* = host=%s user=krikri
[pgbouncer]
unix_socket_dir = %s
listen_port = 5432
auth_type = any
pool_mode = %s
`

// Pooled starts a PgBouncer in a pool mode, with its defaults otherwise, and returns the
// URL of a database through it. Without PgBouncer it skips the test, unless KRIKRI_TEST_POSTGRES is set.
func Pooled(t testing.TB, url, mode string) string {
	t.Helper()
	pgbouncer, err := exec.LookPath("pgbouncer")
	if err != nil {
		pgbouncer, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	need(t, "PgBouncer", err == nil)
	pooler, err := newDaemon()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pooler.stop)
	database, serverDir, _ := strings.Cut(url, "?host=")
	path := filepath.Join(pooler.dir, "pgbouncer.ini")
	if err := os.WriteFile(path, fmt.Appendf(nil, poolerSettings, serverDir, pooler.dir, mode), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := pooler.start(pgbouncer, path); err != nil {
		t.Fatalf("cannot start PgBouncer: %v", err)
	}
	return database + "?host=" + pooler.dir
}
