package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/controller/cli/connect"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/fleet/store"
	"krikri/controller/fleet/store/pgtest"
	"krikri/controller/gates/relay"
	"krikri/controller/publish"
	"krikri/protocol/operator"
)

// pair returns two controllers of one fleet. A host enrolled by one knows only that one.
func pair(t *testing.T) (a, b *fleet) {
	a = &fleet{t: t, dir: t.TempDir(), address: "127.0.0.1:0", database: postgres.Database(t)}
	check(t, statedir.SetDatabase(a.dir, a.database))
	return a.started(), a.another().started()
}

// another sets up a further controller as the manual says, and does not start it.
func (f *fleet) another() *fleet {
	other := &fleet{t: f.t, dir: f.t.TempDir(), address: "127.0.0.1:0", database: f.database}
	f.copyTo(other, keyring.ServerPath(""), statedir.DatabasePath(""))
	return other
}

func (f *fleet) copyTo(other *fleet, names ...string) {
	for _, name := range names {
		check(f.t, os.MkdirAll(filepath.Dir(filepath.Join(other.dir, name)), 0o700))
		check(f.t, os.WriteFile(filepath.Join(other.dir, name), must(os.ReadFile(filepath.Join(f.dir, name)))(f.t), 0o600))
	}
}

func (f *fleet) enrollVia(name, url string) *host {
	h := f.newHost()
	check(f.t, h.enroll(f.do("token", name, "--via", url).line(), cycle.EnrollOptions{}))
	return h
}

// name does what serve --url does.
func (f *fleet) name(urls ...string) {
	check(f.t, f.state.Store.Write(func(tx *store.Tx) error {
		tx.Settings().Set(store.GivenURL, strings.Join(urls, ","))
		tx.Settings().Set(store.URL, strings.Join(urls, ","))
		return nil
	}))
}

func TestGatesAndPollsWorkAcrossControllers(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	first := a.enrollVia("first", a.url())
	second := a.enrollVia("second", b.url())
	lb := a.enrollVia("lb", b.url())
	out := lb.watch(cycle.WatchOptions{})
	awaitOutput(t, out, "Nothing is assigned", 1)
	a.publish(gated("meet", "first", "second"))
	wait := first.start()
	a.awaitAtGate(1, "first")
	second.run().want(0, "<met [first second]>")
	wait().want(0, "<met [first second]>")

	a.publish(gated("@lb begin; @first delegate lb", "lb", "first"))
	eventually(t, "lb's first run is over", func() bool { return len(a.runs("lb")) == 1 })
	first.run().want(0, `<delegated, unreachable="">`)
	awaitOutput(t, out, "<serving first>", 1)
	a.do("revoke", "lb").want(0)
	awaitOutput(t, out, "has been revoked", 1)
}

func TestHostsAndOperatorsFailOver(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	early := a.enrollVia("early", a.url())
	proxied := a.enrollVia("proxied", strings.Replace(a.url(), "127.0.0.1", "localhost", 1))
	a.name(a.url(), b.url())
	token := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(token, []byte(a.do("operator", "add", "ci", "--role", "admin").line()), 0o600))
	a.publish(site("change", "early", "proxied", "late"))
	early.run().want(0)
	proxied.run().want(0)
	a.stop()
	early.run().want(0).without("cannot")
	proxied.run().want(0, "cannot reach the controller")
	late := b.newHost()
	check(t, late.enroll(b.do("token", "late", "--token-file", token).line(), cycle.EnrollOptions{}))
	late.run().want(0)
	equal(t, "the reports", fmt.Sprint(len(b.runs("early")), len(b.runs("late"))), "2 1")

	// A host follows the list on, though the controller that enrolled it has left.
	c := b.another().started()
	b.name(b.url(), c.url())
	early.run().want(0)
	b.stop()
	early.run().want(0).without("cannot")
	equal(t, "the reports", len(c.runs("early")), 4)
}

func TestALiveSessionReachesEveryControllersHostsAndOutlivesItsOwn(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	far := a.enrollVia("far", b.url())
	leaving := a.enrollVia("leaving", b.url())
	far.watch(cycle.WatchOptions{})
	leaving.watch(cycle.WatchOptions{})
	a.name(a.url(), strings.Replace(b.url(), "127.0.0.1", "localhost", 1))
	token := a.do("operator", "add", "ci", "--role", "publish").line()
	s := must(relay.Open(context.Background(), relay.Options{Token: token, SigningKey: keyring.SigningPath(a.dir), WaitFor: 10 * time.Minute}))(t)
	defer func() { check(t, s.Close()) }()

	check(t, s.Invite(site("ask unmasked-$SHARE", "leaving"), nil))
	equal(t, "the request", string(next(t, s).Body), "unmasked-vars of leaving")
	b.do("revoke", "leaving").want(0)
	wantGone(t, next(t, s), "leaving", operator.Ended, "revoked")

	check(t, s.Invite(site("ask one; ask two; ask three", "far"), nil))
	next(t, s).Reply([]byte(strings.Repeat("unmasked-reply", 50_000)))
	request := next(t, s)
	equal(t, "the second request", string(request.Body), "two")
	a.stop()
	request.Reply([]byte("go on"))
	request = next(t, s)
	equal(t, "the third request", string(request.Body), "three")
	request.Reply(nil)
	wantGone(t, next(t, s), "far", operator.Ended, "completed")
}

// The operator's requests go to each controller in turn, as behind a balancer.
func TestASessionIsLedThroughAnyController(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	clientOf := func(f *fleet) *connect.Controller {
		c := must(connect.Open(connect.Options{StateDir: f.dir}, false))(t)
		t.Cleanup(func() { c.Close() })
		return c
	}
	owner := clientOf(a)
	other := clientOf(b)
	h := a.enrollVia("h", a.url())
	id := must(owner.OpenSession(t.Context(), operator.SessionRequest{}))(t).ID
	eventually(t, "the controllers know each other", func() bool { return other.Reply(t.Context(), id, nil) == nil })
	a.copyTo(b, keyring.SigningPath(""))
	b.publishWith(site("ask what", "h"), publish.Options{Session: id})
	wait := h.start()
	asked := must(other.Poll(t.Context(), id, 0))(t).Items[0]
	equal(t, "the request", string(asked.Body), "what")
	asked.Body = []byte("this")
	check(t, other.Reply(t.Context(), id, []operator.Relayed{asked}))
	wait().want(0)
	b.do("recap", "h").want(0, "TASK [ask what]")
	check(t, other.CloseSession(t.Context(), id))
	wantError(t, owner.Reply(t.Context(), id, nil), "no longer has this session")
}

func TestControllersOutliveTheirConnectionsToTheDatabase(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	a.enrollVia("far", b.url()).watch(cycle.WatchOptions{})
	check(t, pgtest.Exec(a.database, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`))
	s := openSession(t, a.dir)
	check(t, s.Invite(site("ask again", "far"), nil))
	next(t, s).Reply(nil)
	wantGone(t, next(t, s), "far", operator.Ended, "completed")
}

func TestEveryControllerFollowsANewAuthority(t *testing.T) {
	t.Parallel()
	a, b := pair(t)
	asleep := a.another()
	h := a.enrollVia("h", b.url())
	a.publish(site("say", "h"))
	a.do("rotate", "authority").want(0)
	pin := must(keyring.Load(a.dir))(t).Pin()
	eventually(t, "the other has saved it", func() bool { return must(keyring.Load(b.dir))(t).Pin() == pin })
	h.run().want(0)
	equal(t, "the host's pin", h.identity().Pin, pin)
	equal(t, "the pin of one that was stopped", asleep.started().state.Ring.Pin(), pin)
}

func TestAControllerJoinsOnlyWithTheFleetsKeys(t *testing.T) {
	t.Parallel()
	a, _ := pair(t)
	(&fleet{t: t, dir: t.TempDir()}).do("token", "h", "--database", a.database).want(1, "without its keys; copy keys/server.key")
	stranger := a.another()
	check(t, must(keyring.Create(t.TempDir()))(t).Save(stranger.dir))
	stranger.do("hosts").want(1, "its store is of fleet "+a.state.Ring.Fleet)
	a.another().do("hosts", "--database", postgres.Database(t)).want(1, "it is empty, and this controller's fleet is in another")
}

// The real programs. Each delegation of web1 crosses from one controller to the other.
func TestARolloutWithDelegationOutlivesAKilledController(t *testing.T) {
	t.Parallel()
	database := postgres.Database(t)
	f := newRealFleet(t, map[string]string{"inventory": "lb\n[web]\nweb1\nweb2\n", "web1.go": "", "site.yml": `- hosts: web
  serial: 1
  gather_facts: false
  tasks:
  - {shell: "echo out {{ inventory_hostname }} >>$DIR/log", delegate_to: lb}
  - wait_for: {path: "$DIR/{{ inventory_hostname }}.go"}
  - {shell: "echo in {{ inventory_hostname }} >>$DIR/log", delegate_to: lb}
`})
	stays := &fleet{t: t, dir: filepath.Join(f.dir, "state", "controller")}
	goes := &fleet{t: t, dir: t.TempDir()}
	f.write(map[string]string{"state/controller/database": database})
	f.serve()
	stays.copyTo(goes, keyring.ServerPath(""), statedir.DatabasePath(""))
	doomed, log := f.background("controller", "serve", "--listen", "127.0.0.1:0", "--state-dir", goes.dir)
	awaitOutput(t, log, "fleet=", 1)
	staying := "https://" + f.listen
	going := "https://" + regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(log.String())[1]
	f.do("controller", "publish", "-i", "inventory", "site.yml", "--every", "1ms").want(0)
	agents := map[string]*exec.Cmd{}
	for host, via := range map[string]string{"lb": staying, "web1": going, "web2": going + "," + staying} {
		f.do(host, "enroll", f.do("controller", "token", host, "--via", via).line()).want(0)
		agents[host], _ = f.background(host, "run")
	}
	check(t, agents["web1"].Wait())
	eventually(t, "web2 is in the play", func() bool { return strings.Contains(f.read("log"), "out web2") })
	f.signal(doomed, syscall.SIGKILL)
	f.write(map[string]string{"web2.go": ""})
	check(t, errors.Join(agents["web2"].Wait(), agents["lb"].Wait()))
	equal(t, "the log", f.read("log"), "out web1\nin web1\nout web2\nin web2\n")
	equal(t, "the states", stays.states(), "lb=converged web1=changed web2=changed")
}
