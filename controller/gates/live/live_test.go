package live

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

const twoHosts = "a private=of-a\nb private=of-b\n"

// playOf returns a playbook of one play for all hosts, with further keywords.
func playOf(keywords string) string { return "- {hosts: all, gather_facts: false, " + keywords + "}\n" }

var pings = playOf("tasks: [ping: , ping: ]")

func ended(status event.Status) gate.News {
	return gate.News{Events: []event.Event{{Result: &event.Result{Status: status}}}}
}

// set returns values in which each name holds a template, as if the author had written it.
func set(names ...string) *gate.Values {
	vars := value.NewDict()
	for _, name := range names {
		vars.Set(name, value.String{Text: "{{ 1 }}", Origin: &diag.Pos{File: "/site.yml"}})
	}
	return &gate.Values{Set: vars}
}

func wantExit(t *testing.T, s *testRun, code int) {
	t.Helper()
	result, err := s.finish()
	if err != nil || result.ExitCode != code {
		t.Fatalf("the run ended with %+v and %v, want the exit code %d", result, err, code)
	}
}

func TestHostsGoInStepAndPrintInInventoryOrder(t *testing.T) {
	s := start(t, twoHosts, pings, "a")
	a, b := s.enter("a"), s.enter("b")
	b.reach(1, gate.RunTask{}, gate.News{}).expectNothing()
	a.reach(1, gate.RunTask{}, gate.News{}).expect(gate.Go)
	b.expect(gate.Go)
	b.reach(2, gate.RunTask{}, ended(event.Changed)).expectNothing()
	a.reach(2, gate.RunTask{}, ended(event.OK)).expect(gate.Go)
	b.expect(gate.Go)
	a.leave(gate.LeavePlay{})
	b.leave(gate.LeavePlay{})
	wantExit(t, s, 0)
	want := []string{fmt.Sprint("a ", event.OK), fmt.Sprint("b ", event.Changed)}
	if !slices.Equal(s.printed, want) {
		t.Errorf("it printed %q, want %q", s.printed, want)
	}
}

func TestTheNextBatchWaitsAndSeesWhoHasFailed(t *testing.T) {
	s := start(t, "a\nb\nc\n", playOf("serial: 2, tasks: [ping: ]"))
	a, b, c := s.enter("a"), s.enter("b"), s.join("c")
	a.leave(gate.LeavePlay{Failed: true})
	c.expectNothing()
	b.leave(gate.LeavePlay{})
	view := c.expect(gate.Go).View
	if got := fmt.Sprint(view.All, view.Batch, view.Out); got != "[a b c] [c] [a]" {
		t.Errorf("c sees %s", got)
	}
	c.leave(gate.LeavePlay{})
	wantExit(t, s, 2)
}

func TestABatchThatLosesAllItsHostsEndsTheRun(t *testing.T) {
	s := start(t, twoHosts, playOf("serial: 1, tasks: [ping: ]"))
	a, b := s.enter("a"), s.join("b")
	a.leave(gate.LeavePlay{Failed: true})
	b.expect(gate.EndRun)
	wantExit(t, s, 2)
}

func TestAHostThatIsGoneIsUnreachableAndTheOthersGoOn(t *testing.T) {
	s := start(t, twoHosts, pings, "a")
	a, b := s.enter("a"), s.enter("b")
	b.reach(1, gate.RunTask{}, gate.News{})
	a.vanish()
	if out := b.expect(gate.Go).View.Out; !slices.Equal(out, []string{"a"}) {
		t.Errorf("b sees %v as out", out)
	}
	b.leave(gate.LeavePlay{})
	wantExit(t, s, 4)
}

func TestAnInterruptStopsEachHostAtItsNextTask(t *testing.T) {
	s := start(t, "a\n", pings)
	a := s.enter("a")
	a.reach(1, gate.RunTask{}, gate.News{}).expect(gate.Go)
	s.interrupt <- struct{}{}
	a.reach(2, gate.RunTask{}, gate.News{}).expect(gate.EndRun)
	wantExit(t, s, 99)
}

func TestAnAbortEndsTheRunWithItsError(t *testing.T) {
	s := start(t, twoHosts, pings)
	a, b := s.enter("a"), s.enter("b")
	b.reach(1, gate.RunTask{}, gate.News{})
	a.ask(&gate.Abort{Err: diag.Errorf(diag.Pos{}, "no such handler")}).expect(gate.EndRun)
	b.expect(gate.EndRun)
	if _, err := s.finish(); err == nil || err.Error() != "no such handler" {
		t.Errorf("the run ended with %v", err)
	}
}

func TestAnEnrolledHostReadsOnlyWhatThePlaysShare(t *testing.T) {
	s := start(t, twoHosts, playOf(`tasks: [debug: {msg: "{{ hostvars.b.port }}"}]`), "a")
	a, b := s.enter("a"), s.enter("b")
	b.send(gate.Request{News: gate.News{Values: map[string]*gate.Values{"b": set("port", "password")}}}).expect(gate.Go)
	peer := a.ask(&gate.ReadPeer{Host: "b"}).expect(gate.Go).Peers["b"]
	if vars := peer.Values.Set; !vars.Has("port") || vars.Has("password") || value.HasTemplate(vars) || peer.Inventory != nil {
		t.Errorf("a reads %s and %v", value.Repr(vars), peer.Inventory)
	}
	if loaded := a.ask(&gate.Load{Vaulted: "/etc/hostname"}).expect(gate.Go).Loaded; loaded.Err == nil || loaded.Text != nil {
		t.Errorf("a has loaded %+v", loaded)
	}
	if peer := b.ask(&gate.ReadPeer{Host: "a"}).expect(gate.Go).Peers["a"]; !peer.Inventory.Has("private") {
		t.Error("a temporary agent lacks its peer's inventory variables")
	}
	wantExit(t, s, 4)
}

func TestAnEnrolledHostSetsOnOthersOnlyWhatThePlayDoes(t *testing.T) {
	s := start(t, twoHosts, playOf("tasks: [{set_fact: {token: 1}, run_once: true}, ping: ]"), "a")
	a, b := s.enter("a"), s.enter("b")
	b.reach(1, gate.RunTask{Once: true}, gate.News{})
	a.reach(1, gate.RunTask{Once: true}, gate.News{}).expect(gate.Go)
	outcome := &gate.Outcome{
		ForAll: &gate.Effect{Values: set("token", "private"), EndPlay: true},
		For:    map[string]*gate.Values{"b": set("token")},
	}
	a.reach(2, gate.RunTask{}, gate.News{Outcome: outcome})
	var got []string
	for _, effect := range b.expect(gate.Skip).Effects {
		if effect.Values != nil {
			got = append(got, value.Repr(effect.Values.Set))
		}
	}
	if !slices.Equal(got, []string{"{'token': '{{ 1 }}'}"}) {
		t.Errorf("b is given %q", got)
	}
	wantExit(t, s, 4)
}

func TestAnEnrolledHostThatOverstepsIsPutOut(t *testing.T) {
	for reason, question := range map[string]gate.Question{
		"it changes the inventory":            &gate.InventoryChange{Host: "b", Vars: set("private").Set},
		"it delegates what the play does not": &gate.Delegation{To: "b", Task: 9999},
	} {
		t.Run(reason, func(t *testing.T) {
			s := start(t, twoHosts, pings, "a")
			a, b := s.enter("a"), s.enter("b")
			if got := a.ask(question).expect(gate.Hold).Reason; !strings.Contains(got, reason) {
				t.Errorf("a is told %q", got)
			}
			b.leave(gate.LeavePlay{})
			wantExit(t, s, 4)
		})
	}
}

// startDelegation has the enrolled host a delegate its task to b, which is in no play.
func startDelegation(t *testing.T) (s *testRun, a, b *agent, handed *gate.Delegation) {
	s = start(t, twoHosts, "- {hosts: a, gather_facts: false, tasks: [{ping: , delegate_to: b, register: pong}]}\n", "a")
	a, b = s.enter("a"), s.join("b")
	b.expectNothing()
	tasks := s.project.Playbook.Plays[0].Tasks()
	ping := tasks[slices.IndexFunc(tasks, func(task *play.Task) bool { return task.Kind == play.Module })]
	a.ask(&gate.Delegation{To: "b", From: "b", Task: ping.ID, Inventory: set("private").Set})
	return s, a, b, b.expect(gate.Go).Serve
}

func TestADelegatedTaskGoesToItsDelegateAndBack(t *testing.T) {
	s, a, b, handed := startDelegation(t)
	private, _ := handed.Inventory.Get("private")
	if handed.From != "a" || value.Text(private) != "of-a" || !handed.Grant.Has("pong") || handed.Grant.Has("private") {
		t.Errorf("b is handed %+v", handed)
	}
	result := &gate.DelegationResult{ID: handed.ID, Result: &module.Result{Changed: true}}
	b.send(gate.Request{Served: result, Question: &gate.EnterPlay{}})
	if served := a.expect(gate.Go).Served; !served.Result.Changed {
		t.Errorf("a gets %+v", served)
	}
	a.leave(gate.LeavePlay{})
	b.expect(gate.EndRun)
	wantExit(t, s, 0)
}

func TestARequesterHearsThatItsDelegateIsGone(t *testing.T) {
	s, a, b, _ := startDelegation(t)
	b.vanish()
	if got := a.expect(gate.Go).Served.Unreachable; got != "it fell silent" {
		t.Errorf("a is told %q", got)
	}
	a.leave(gate.LeavePlay{Unreachable: true})
	wantExit(t, s, 4)
}

func TestHostsThatIncludeTheSameFileShareALine(t *testing.T) {
	s := start(t, twoHosts, pings)
	a, b := s.enter("a"), s.enter("b")
	x, y := &event.Included{Name: "x.yml"}, &event.Included{Name: "y.yml"}
	b.ask(&gate.RankIncludes{Keys: []string{"y", "x"}, Told: []*event.Included{y, x}})
	a.ask(&gate.RankIncludes{Keys: []string{"x"}, Told: []*event.Included{x}}).expect(gate.Go)
	b.expect(gate.Go)
	a.leave(gate.LeavePlay{})
	b.leave(gate.LeavePlay{})
	wantExit(t, s, 0)
	if want := []string{"x.yml for a,b", "y.yml for b"}; !slices.Equal(s.printed, want) {
		t.Errorf("it printed %q, want %q", s.printed, want)
	}
}
