package fleet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	agentcli "krikri/agent/cli"
	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/controller/cli"
	"krikri/controller/cli/connect"
	"krikri/controller/fleet/keyring"
	"krikri/controller/fleet/statedir"
	"krikri/controller/publish"
	"krikri/controller/server"
	"krikri/internal/terminal/command"
	"krikri/protocol/operator"
	"krikri/protocol/release"
)

// asAgent makes the test binary a krikri-agent with the scripted runner.
const asAgent = "scripted-agent"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "temporary" || os.Args[1] == asAgent) {
		if os.Args[1] == asAgent {
			os.Args = os.Args[1:]
		}
		together := func() (job.Func, func()) { return runScript, func() {} }
		os.Exit(command.Main(agentcli.New(cycle.Runner{Run: runScript, Together: together, Saved: savedScript}, "")))
	}
	code := m.Run()
	removeBinaries()
	postgres.Stop()
	os.Exit(code)
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// eventually awaits a condition.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(30 * time.Second)
	tick := time.Tick(5 * time.Millisecond)
	for !holds() {
		select {
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		case <-tick:
		}
	}
}

// output is a buffer that one goroutine may read while another writes.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// result is how a command ended.
type result struct {
	t    testing.TB
	code int
	text string // both streams
}

// want checks the exit code, and that each of texts was printed. Runs of white
// space count as one, since messages are wrapped and tables padded.
func (r result) want(code int, texts ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("the exit code is %d, want %d; the output:\n%s", r.code, code, r.text)
	}
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.text), " "), text) {
			r.t.Fatalf("the output lacks %q:\n%s", text, r.text)
		}
	}
	return r
}

func (r result) without(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.text, text) {
			r.t.Fatalf("the output has %q:\n%s", text, r.text)
		}
	}
	return r
}

func (r result) line() string {
	r.t.Helper()
	lines := strings.Split(strings.TrimSpace(r.want(0).text), "\n")
	return lines[len(lines)-1]
}

func decode[T any](r result) (v T) {
	r.t.Helper()
	check(r.t, json.Unmarshal([]byte(r.want(0).text), &v))
	return v
}

// fleet is a controller in the test's process, with a clock that can be put on.
type fleet struct {
	t        testing.TB
	dir      string
	database string // its URL, if the store is in PostgreSQL
	address  string
	ahead    atomic.Int64
	server   *server.Server
	state    *statedir.State
	stop     func()
}

func newFleet(t testing.TB) *fleet {
	f := &fleet{t: t, dir: t.TempDir(), address: "127.0.0.1:0"}
	f.database = chooseStore(t, f.dir)
	return f.started()
}

func (f *fleet) started() *fleet {
	f.start()
	f.t.Cleanup(func() { f.stop() })
	return f
}

func (f *fleet) now() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }

// pass puts the clock of the controller and its agents on.
func (f *fleet) pass(d time.Duration) {
	f.ahead.Add(int64(d))
	check(f.t, f.server.Fleet.Upkeep.Tick())
}

// listenAgain waits out a connection of another test that has borrowed the port.
func listenAgain(t testing.TB, address string) (listener net.Listener) {
	eventually(t, address+" is free", func() bool {
		listener, _ = net.Listen("tcp", address)
		return listener != nil
	})
	return listener
}

func (f *fleet) start() {
	t := f.t
	f.state = must(statedir.Open(f.dir, "", true))(t)
	claim := must(statedir.Claim(f.dir))(t)
	listener := listenAgain(t, f.address)
	f.address = listener.Addr().String()
	f.server = server.New(server.Options{Store: f.state.Store, Ring: f.state.Ring, StateDir: f.dir, Now: f.now})
	ctx, cancel := context.WithCancel(context.Background())
	wait := must(f.server.Start(ctx, server.Listeners{HTTPS: listener, URL: f.url(), Local: must(connect.Listen(f.dir))(t)}))(t)
	f.stop = sync.OnceFunc(func() {
		cancel()
		check(t, wait())
		check(t, errors.Join(f.state.Close(), claim.Close()))
	})
}

func (f *fleet) url() string { return "https://" + f.address }

// do runs a command of krikri-controller.
func (f *fleet) do(args ...string) result {
	var out output
	root := cli.New("")
	root.SetOut(&out)
	root.SetErr(&out)
	code := command.Execute(context.Background(), root, append([]string{"--state-dir", f.dir}, args...))
	return result{f.t, code, out.String()}
}

func (f *fleet) signingKey() release.SigningKey {
	return must(keyring.LoadSigningKey(keyring.SigningPath(f.dir)))(f.t)
}

func (f *fleet) tryPublish(content *publish.Content, options publish.Options) (*operator.Published, error) {
	c := must(connect.Open(connect.Options{StateDir: f.dir}, false))(f.t)
	defer c.Close()
	publisher, err := publish.New(context.Background(), c.Client, f.signingKey())
	if err != nil {
		return nil, err
	}
	return publisher.Publish(context.Background(), content, options)
}

func (f *fleet) publishWith(content *publish.Content, options publish.Options) *operator.Published {
	f.t.Helper()
	return must(f.tryPublish(content, options))(f.t)
}

func (f *fleet) publish(content *publish.Content) *operator.Published {
	f.t.Helper()
	return f.publishWith(content, publish.Options{})
}

// site is a release that gives each host the same script, and its name as its share.
func site(script string, hosts ...string) *publish.Content {
	content := &publish.Content{Name: "site", Playbook: "site.yml", Bundles: []publish.Bundle{{Document: scriptDocument(script)}}, Inventory: hosts}
	for _, host := range hosts {
		group := strings.TrimRight(host, "0123456789")
		content.Shares = append(content.Shares, publish.Share{Host: host, Groups: []string{group}, Document: shareDocument("vars of " + host), Bundles: []int{0}})
	}
	return content
}

// states returns each host's state, as "a=converged b=failed".
func (f *fleet) states() string {
	f.t.Helper()
	var states []string
	for _, host := range decode[operator.Hosts](f.do("hosts", "--json")).Hosts {
		states = append(states, host.Name+"="+string(host.State))
	}
	return strings.Join(states, " ")
}

// host is an agent in the test's process, with the scripted runner.
type host struct {
	f *fleet
	cycle.Agent
}

func (f *fleet) newHost() *host {
	return &host{f, cycle.Agent{Runner: cycle.Runner{Run: runScript, Saved: savedScript}, Dir: filepath.Join(f.t.TempDir(), "agent"), Version: "1.0", Now: f.now}}
}

func (h *host) enroll(token string, options cycle.EnrollOptions) error {
	h.Out = new(output)
	h.Err = new(output)
	_, err := h.Enroll(context.Background(), token, options)
	return err
}

func (f *fleet) enroll(name string) *host {
	f.t.Helper()
	h := f.newHost()
	check(f.t, h.enroll(f.do("token", name).line(), cycle.EnrollOptions{}))
	return h
}

func (h *host) capture(run func(*cycle.Agent) (int, error)) result {
	var out output
	agent := h.Agent
	agent.Out = &out
	agent.Err = &out
	code, err := run(&agent)
	if err != nil {
		return result{h.f.t, code, out.String() + err.Error()}
	}
	return result{h.f.t, code, out.String()}
}

func (h *host) run() result {
	return h.capture(func(a *cycle.Agent) (int, error) { return a.Run(context.Background()) })
}

// start runs the agent in the background.
func (h *host) start() (wait func() result) {
	done := make(chan result, 1)
	go func() { done <- h.run() }()
	return func() result { return <-done }
}

// watch keeps the agent watching until the test ends.
func (h *host) watch(options cycle.WatchOptions) *output {
	out := new(output)
	agent := h.Agent
	agent.Out = out
	agent.Err = out
	if options.Interval == 0 {
		options.Interval = time.Hour
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- agent.Watch(ctx, options) }()
	h.f.t.Cleanup(func() {
		cancel()
		check(h.f.t, <-done)
	})
	return out
}

// do runs a command of krikri-agent.
func (h *host) do(args ...string) result {
	var out output
	root := agentcli.New(h.Runner, "")
	root.SetOut(&out)
	root.SetErr(&out)
	code := command.Execute(context.Background(), root, append([]string{"--state-dir", h.Dir}, args...))
	return result{h.f.t, code, out.String()}
}

func (h *host) path(names ...string) string {
	return filepath.Join(append([]string{h.Dir}, names...)...)
}

func awaitOutput(t testing.TB, out *output, text string, times int) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the output so far:\n%s", out)
		}
	}()
	eventually(t, "the output has "+text, func() bool { return strings.Count(out.String(), text) >= times })
}
