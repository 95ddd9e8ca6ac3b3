package load

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/server"
	"krikri/e2e/rig"
	"krikri/protocol/operator"
)

// bound ends any one scenario.
const bound = 10 * time.Minute

// fleet is a project, the real controllers, and the hosts that load them.
type fleet struct {
	t       testing.TB
	ctx     context.Context
	dir     string
	servers []*rig.Process
	hosts   []*host
}

// shape says what fleet to make.
type shape struct {
	hosts       int
	controllers int // on PostgreSQL; zero is one on SQLite
	// keywords and tasks go into the play.
	keywords, tasks string
	dir             string // empty for one that is removed afterwards
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFleet starts the controllers, with every host enrolled and nothing published.
func newFleet(t testing.TB, s shape) *fleet {
	ctx, cancel := context.WithTimeout(t.Context(), bound)
	t.Cleanup(cancel)
	f, database := &fleet{t: t, ctx: ctx, dir: s.dir}, ""
	if f.dir == "" {
		f.dir = rig.TempDir(t)
	}
	if s.controllers > 0 {
		database = postgres.Database(t)
	}
	rig.WriteFiles(t, filepath.Join(f.dir, "project"), project(s.hosts, s.keywords, s.tasks))
	state, err := statedir.Open(f.state(0), database, true)
	check(t, err)
	defer state.Close()
	names := make([]string, s.hosts)
	for i := range names {
		names[i] = hostName(i)
	}
	// The certificates are made as for temporary agents, which spares a token for each.
	identities, err := server.New(server.Options{Store: state.Store, Ring: state.Ring}).Fleet.Enrolment.Adopt(names, "")
	check(t, err)
	var urls []string
	for i := range max(1, s.controllers) {
		if i > 0 {
			check(t, os.MkdirAll(filepath.Dir(keyring.ServerPath(f.state(i))), 0o700))
			check(t, state.Ring.Save(f.state(i)))
		}
		serve := f.start(i, "serve", "--listen", "127.0.0.1:0", "--database", database)
		serve.AwaitOutput("fleet=")
		f.servers, urls = append(f.servers, serve), append(urls, "https://"+regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(serve.Output())[1])
	}
	quiet := outcome(0, false)
	for _, identity := range identities {
		identity.URL = strings.Join(urls, ",")
		f.hosts = append(f.hosts, &host{identity: identity, outcome: &quiet})
	}
	return f
}

func (f *fleet) state(controller int) string {
	return filepath.Join(f.dir, "controller"+strconv.Itoa(controller))
}

func (f *fleet) start(controller int, args ...string) *rig.Process {
	cmd := exec.Command(programs.Controller(), args...)
	cmd.Dir, cmd.Env = filepath.Join(f.dir, "project"), append(rig.Env(f.dir), "KRIKRI_CONFIG=/dev/null", "KRIKRI_STATE_DIR="+f.state(controller))
	return rig.Start(f.t, cmd)
}

// publish returns the command, which has ended.
func (f *fleet) publish() *rig.Process {
	f.t.Helper()
	command := f.start(0, "publish", "-i", "inventory", "site.yml")
	command.Expect(0)
	return command
}

// each calls fn for every host, n at a time.
func (f *fleet) each(n int, fn func(context.Context, *host) error) {
	f.t.Helper()
	group, ctx := errgroup.WithContext(f.ctx)
	group.SetLimit(n)
	for _, h := range f.hosts {
		group.Go(func() error { return blame(h, fn(ctx, h)) })
	}
	check(f.t, group.Wait())
}

func blame(h *host, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", h.identity.Credential.Host, err)
	}
	return nil
}

// fill has every host report a run. One in twenty changes something, and one in fifty fails.
func (f *fleet) fill() {
	f.t.Helper()
	changed, failed := outcome(3, false), outcome(0, true)
	for i, h := range f.hosts {
		if i%50 == 7 {
			h.outcome = &failed
		} else if i%20 == 3 {
			h.outcome = &changed
		}
	}
	f.each(16, func(ctx context.Context, h *host) error {
		s := h.wake()
		defer s.Close()
		if _, err := s.checkIn(ctx, false); err != nil {
			return err
		}
		return s.report(ctx)
	})
}

// wantReports fails unless the recap shows the last acknowledged report of each host.
func (f *fleet) wantReports() {
	f.t.Helper()
	var recap operator.Recap
	check(f.t, json.Unmarshal([]byte(f.start(0, "recap", "--json").Wait().Stdout), &recap))
	stored := map[string]string{}
	for _, standing := range recap.Hosts {
		if standing.Run != nil {
			stored[standing.Host] = standing.Run.ID
		}
	}
	for _, h := range f.hosts {
		if name := h.identity.Credential.Host; stored[name] != h.reported {
			f.t.Fatalf("%s reported the run %q, and the controller has %q", name, h.reported, stored[name])
		}
	}
}
