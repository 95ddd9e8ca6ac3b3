package fleet

import (
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/store/pgtest"
	"krikri/protocol/event"
	"krikri/protocol/operator"
)

var (
	postgres   pgtest.Server
	onPostgres = flag.Bool("postgres", false, "keep every fleet's store in PostgreSQL")
)

// chooseStore returns the URL of the database that a new state folder is to use, if any.
func chooseStore(t testing.TB, stateDir string) (url string) {
	if *onPostgres {
		url = postgres.Database(t)
		check(t, os.MkdirAll(stateDir, 0o700))
		check(t, statedir.SetDatabase(stateDir, url))
	}
	return url
}

// lived returns a fleet on SQLite or PostgreSQL with something of every sealed kind in
// its store, and a function that fails unless a controller of it still has all that.
func lived(t *testing.T, database string) (*fleet, func(*fleet)) {
	f := &fleet{t: t, dir: t.TempDir(), address: "127.0.0.1:0", database: database}
	if database != "" {
		check(t, statedir.SetDatabase(f.dir, database))
	}
	h := f.started().newHost()
	h.Facts = factsAre(factDocument("secret-facts"))
	check(t, h.enroll(f.do("token", "a").line(), cycle.EnrollOptions{}))
	f.publish(withFiles(gated("peer a; share secret-values; @late cat /p/f", "a", "late"), text("/p/f", "secret-file")))
	f.do("rotate", "authority").want(0)
	h.Runner.Run = func(ctx context.Context, j job.Job) job.Outcome {
		j.Events = discard{} // the script would report what it was told
		return runScript(ctx, j)
	}
	h.run().want(0, "<secret-facts/>")
	return f, func(f *fleet) {
		t.Helper()
		h.run().want(0, "<secret-facts/secret-values>").without("cannot")
		f.enroll("late").run().want(0, "<secret-file>")
		equal(t, "the runs", len(f.runs("a")), 2)
	}
}

type discard struct{}

func (discard) Emit(event.Event) {}

func TestOneCommandMovesTheStore(t *testing.T) {
	t.Parallel()
	f, wantAll := lived(t, "")
	database := postgres.Database(t)
	f.do("move-store", database).want(1, "serve is running")
	f.stop()
	f.do("hosts", "--database", database).want(1, "has a store of its own; move it with krikri-controller move-store")
	taken, _ := pair(t)
	f.do("move-store", taken.database).want(1, "another controller is serving")
	f.do("move-store", database).want(0, "krikri.db.moved")
	equal(t, "what is left of SQLite", fmt.Sprint(must(filepath.Glob(store.Path(f.dir)+"*"))(t)), "["+store.Path(f.dir)+".moved]")
	f.do("move-store", database).want(1, "in PostgreSQL already")
	f.start()
	wantAll(f)
}

func TestABackupOfPostgresGoesIntoEitherStore(t *testing.T) {
	t.Parallel()
	for _, into := range []string{"sqlite", "postgres"} {
		f, wantAll := lived(t, postgres.Database(t))
		path := filepath.Join(t.TempDir(), "backup")
		f.do("backup", "-o", path).want(0)
		f.stop()
		f.do("restore", path, "--force").want(1, "holds a fleet already")
		if into == "sqlite" {
			f.dir = t.TempDir()
			f.do("restore", path).want(0)
		} else {
			f.do("restore", path, "--force", "--database", postgres.Database(t)).want(0)
		}
		f.start()
		equal(t, "the store is shared", f.state.Store.Shared(), into == "postgres")
		wantAll(f)
	}
}

func TestAStolenDatabaseShowsNoSecret(t *testing.T) {
	t.Parallel()
	f, _ := lived(t, postgres.Database(t))
	loot := t.TempDir()
	ring := must(keyring.Load(f.dir))(t)
	check(t, f.state.Store.Snapshot(store.Path(loot)))
	wantNowhere(t, loot, "secret-", "vars of", "/p/f", string(ring.SealKey[:]), string(ring.Chain()[0]), base64.StdEncoding.EncodeToString(ring.SealKey[:])[:40])
}

func TestTheSealKeyRotates(t *testing.T) {
	t.Parallel()
	f, wantAll := lived(t, chooseStore(t, t.TempDir()))
	f.do("rotate", "seal-key").want(1, "serve is running")
	f.stop()
	path := keyring.ServerPath(f.dir)
	former := must(os.ReadFile(path))(t)
	f.do("rotate", "seal-key").want(0, "sealed under a new key")

	// As after a crash between the store's commit and the file's renaming.
	waiting := filepath.Join(t.TempDir(), "key")
	check(t, errors.Join(os.Rename(path, waiting), os.WriteFile(path, former, 0o600)))
	f.do("hosts").want(1, "the store is sealed under another key")
	check(t, os.Rename(waiting, keyring.NextPath(f.dir)))
	f.start()
	equal(t, "the key is the former", f.state.Ring.SealKey == must(keyring.Parse(former))(t).SealKey, false)
	wantAll(f)
}

func TestTheSealKeyDoesNotRotateUnderAnotherController(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.stop()
	a.do("rotate", "seal-key").want(1, "another controller is serving from the database")
	b.stop()
	a.do("rotate", "seal-key").want(0)
	b.do("hosts").want(1, "copy that file from the controller on which the seal key was rotated")
	a.copyTo(b, keyring.ServerPath(""))
	b.do("audit").want(0, "rotate seal key")
}

func TestRetentionIsSetOnServe(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, map[string]string{"inventory": "a\n", "site.yml": "- {hosts: a, gather_facts: false}\n", "settings": "keep_runs: 2\n"})
	for flag, want := range map[string]string{"--keep-runs=0": "give 1 or more", "--keep-runs-size=lots": "such as 500MiB", "--keep-members-for=1m": "or more"} {
		f.do("controller", "serve", flag).want(5, want)
	}
	_, log := f.background("controller", "serve", "--listen", f.listen, "--config", "settings")
	awaitOutput(t, log, "fleet=", 1)
	f.enroll("a")
	f.do("controller", "publish", "-i", "inventory", "site.yml").want(0)
	for range 4 {
		f.do("a", "run").want(0)
	}
	state := must(statedir.Open(filepath.Join(f.dir, "state", "controller"), "", false))(t)
	defer state.Close()
	equal(t, "the runs", len((&fleet{t: t, state: state}).runs("a")), 2)
}

func TestASilentMemberIsForgottenButNotForAnOutage(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	token := f.do("token", "p", "--pool", "--ttl", "9000h").line()
	members := map[string]*host{"dead": f.newHost(), "alive": f.newHost()}
	for name, h := range members {
		check(t, h.enroll(token, cycle.EnrollOptions{Name: name}))
	}
	f.stop()
	f.ahead.Add(int64(31 * 24 * time.Hour))
	f.start()
	check(t, f.server.Fleet.Upkeep.Prune())
	equal(t, "the states", f.states(), "alive=silent dead=silent")
	f.pass(operator.SilentAfter)
	members["alive"].run().want(0)
	check(t, f.server.Fleet.Upkeep.Prune())
	equal(t, "the states", f.states(), "alive=nothing_assigned")
	members["dead"].run().want(1, "enrol it again")
	check(t, f.newHost().enroll(token, cycle.EnrollOptions{Name: "dead"}))
}
