package live

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"krikri/controller/compile"
	"krikri/controller/gates/live/prompt"
	"krikri/controller/gates/relay"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/shares"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// patience bounds each wait for the run, so that a fault fails the test and does not hang it.
const patience = time.Minute

// testRun is a real run of a real project, whose agents the test plays.
type testRun struct {
	t         *testing.T
	project   *project.Project
	enrolled  []string
	requests  chan relay.Request
	interrupt chan struct{}
	agents    []*agent
	// shares is safe to read once the run has ended.
	shares []publish.Share
	// printed is safe to read once the run has ended.
	printed []string
	ended   chan struct{}
	result  *Result
	err     error
}

// start runs a playbook. The hosts that are not named as enrolled get temporary agents.
func start(t *testing.T, inventory, playbook string, enrolled ...string) *testRun {
	return startAt(t, nil, inventory, playbook, enrolled...)
}

// startAt is start with a terminal.
func startAt(t *testing.T, terminal prompt.Terminal, inventory, playbook string, enrolled ...string) *testRun {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{"inventory": inventory, "site.yml": playbook} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	p, err := project.Open(project.Flags{Inventory: []string{filepath.Join(dir, "inventory")}}, io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if err := p.Compile([]string{filepath.Join(dir, "site.yml")}); err != nil {
		t.Fatal(err)
	}
	s := &testRun{t: t, project: p, enrolled: enrolled}
	s.requests = make(chan relay.Request)
	s.interrupt = make(chan struct{})
	s.ended = make(chan struct{})
	config := Config{Project: p, Agents: s, Builder: shares.New(p, shares.Options{}), Printer: s, Terminal: terminal, Interrupt: s.interrupt}
	go func() {
		defer close(s.ended)
		s.result, s.err = Run(t.Context(), config)
	}()
	t.Cleanup(func() { <-s.ended })
	return s
}

func (s *testRun) Enrolled(host string) bool      { return slices.Contains(s.enrolled, host) }
func (s *testRun) Outlook(string) relay.Outlook   { return relay.Outlook{LastCall: time.Now()} }
func (s *testRun) Members(string) []string        { return nil }
func (s *testRun) Requests() <-chan relay.Request { return s.requests }

func (s *testRun) ReportedFacts(string) (*gate.Values, error) { return &gate.Values{}, nil }

func (s *testRun) Invite(content *publish.Content, _ []string) error {
	s.shares = append(s.shares, content.Shares...)
	return nil
}

func (*testRun) BeginPlaybook(string, int) {}

func (*testRun) BeginBatch(*event.Play, *compile.Schedule, []string) {}

func (*testRun) NoHostsLeft() {}

func (*testRun) EndPlaybook(map[string]event.Stats, map[string]*value.Dict) {}

func (s *testRun) Event(host string, e event.Event) {
	if e.Result != nil {
		s.printed = append(s.printed, fmt.Sprint(host, " ", e.Result.Status))
	}
}

func (s *testRun) Included(hosts []string, what *event.Included) {
	s.printed = append(s.printed, what.Name+" for "+strings.Join(hosts, ","))
}

func (s *testRun) send(request relay.Request) {
	s.t.Helper()
	select {
	case s.requests <- request:
	case <-s.ended:
	case <-time.After(patience):
		s.t.Fatal("the run takes no request")
	}
}

// finish lets every agent go, and returns how the run has ended.
func (s *testRun) finish() (*Result, error) {
	s.t.Helper()
	for _, a := range s.agents {
		a.vanish()
	}
	select {
	case <-s.ended:
	case <-time.After(patience):
		s.t.Fatal("the run does not end")
	}
	return s.result, s.err
}

// agent plays one host's side of the conversation.
type agent struct {
	s       *testRun
	name    string
	replies chan []byte
}

// join returns the agent of a host, which has asked for its first play.
func (s *testRun) join(name string) *agent {
	a := &agent{s: s, name: name, replies: make(chan []byte, 8)}
	s.agents = append(s.agents, a)
	a.ask(&gate.EnterPlay{})
	return a
}

// enter is join for a host that is let into the play at once.
func (s *testRun) enter(name string) *agent {
	s.t.Helper()
	a := s.join(name)
	a.expect(gate.Go)
	return a
}

func (a *agent) send(request gate.Request) *agent {
	body, err := gate.RequestFormat.Marshal(request)
	if err != nil {
		a.s.t.Fatal(err)
	}
	a.s.send(relay.Request{Host: a.name, Body: body, Reply: func(reply []byte) { a.replies <- reply }})
	return a
}

func (a *agent) ask(question gate.Question) *agent { return a.send(gate.Request{Question: question}) }

// reach asks to run the task at a position, with news of the task before it.
func (a *agent) reach(at int, task gate.RunTask, news gate.News) *agent {
	return a.send(gate.Request{At: gate.Position{at}, News: news, Question: &task})
}

// leave ends the host's part in the play.
func (a *agent) leave(how gate.LeavePlay) {
	a.s.t.Helper()
	a.ask(&how).expect(gate.Go)
}

func (a *agent) vanish() { a.s.send(relay.Request{Host: a.name, Gone: errors.New("it fell silent")}) }

// expect returns the next reply, which must have a verdict.
func (a *agent) expect(verdict gate.Verdict) *gate.Reply {
	t := a.s.t
	t.Helper()
	reply := &gate.Reply{}
	select {
	case body := <-a.replies:
		if err := gate.ReplyFormat.Unmarshal(body, reply); err != nil {
			t.Fatal(err)
		}
	case <-time.After(patience):
		t.Fatalf("%s gets no reply", a.name)
	}
	if reply.Verdict != verdict {
		t.Fatalf("%s got %+v, want the verdict %d", a.name, reply, verdict)
	}
	return reply
}

// expectNothing checks that the host still waits. The run takes requests in turn, so once
// it has answered a bystander it has done all that follows from the earlier ones.
func (a *agent) expectNothing() {
	a.s.t.Helper()
	bystander := &agent{s: a.s, name: "bystander", replies: make(chan []byte, 1)}
	bystander.ask(nil).expect(gate.Go)
	bystander.vanish()
	if len(a.replies) > 0 {
		a.s.t.Fatalf("%s was answered too soon", a.name)
	}
}
