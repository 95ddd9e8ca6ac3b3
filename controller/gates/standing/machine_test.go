package standing

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
	"krikri/protocol/report"
)

const waitFor = 15 * time.Minute

// An agent is a model of the executor: it walks a script of requests.
type agent struct {
	name   string
	run    int
	script []*gate.Request
	// asking is set while it waits, and reply holds what it has yet to read.
	asking bool
	reply  *gate.Reply
	// away is when it comes back from an absence. One that is gone never does.
	away  time.Time
	ended bool
	fails bool
	// retries is set if its run began while its failure halted the release.
	retries bool
	// isWanted is set for a service that has been called on.
	isWanted bool
	ran      int // how many runs it has ended
	seen     time.Time
	news     *gate.Outcome
}

// world is a fleet, a clock and the stored state. Two controllers take the steps at
// random, and each must do just what one does that has only now read the store.
type world struct {
	t      testing.TB
	random *rand.Rand
	plan   *Plan
	roster *Roster
	parts  Parts
	gates  [2]*Machine
	unread [2]Parts // what the other has stored since
	now    time.Time
	wake   time.Time
	halted bool
	// stopped is set once an operator has halted the release, and retries names the hosts that may run all the same.
	stopped bool
	retries []string
	agents  []*agent

	inPlay, throttled map[string]bool
	onceRuns          map[string]int // in the rollout, by batch
	batchOf           map[string]string
	served            map[uint64]int
	size              int
}

func (w *world) Shared(string) []byte { return nil }
func (w *world) Facts(string) []byte  { return nil }

func (w *world) PutShared(string, []byte) {}
func (w *world) WasWell(string) bool      { return false }
func (w *world) HasRun(string) bool       { return false }
func (w *world) NoteChanges()             {}
func (w *world) WhyAway(string) string    { return "" }

func (w *world) LastChanges() map[string][]gate.InventoryChange { return nil }

func (w *world) HasNewer(string) bool      { return true }
func (w *world) HasTakenNewer(string) bool { return false }
func (w *world) HaltedTwin() uint64        { return 0 }
func (w *world) LeasesElsewhere() []Lease  { return nil }
func (w *world) Seen(host string) time.Time {
	if a := w.agent(host); a != nil {
		return a.seen
	}
	return time.Time{}
}

func (w *world) agent(name string) *agent {
	if i := slices.IndexFunc(w.agents, func(a *agent) bool { return a.name == name }); i >= 0 {
		return w.agents[i]
	}
	return nil
}

func (w *world) open(parts Parts) *Machine {
	plan, _ := PlanFormat.Marshal(w.plan)
	machine, err := Open(plan)
	if err := errors.Join(err, machine.Load(parts)); err != nil {
		w.t.Fatal(err)
	}
	return machine
}

func (w *world) step(in Input) {
	w.t.Helper()
	in.Now = w.now
	in.WaitFor = waitFor
	in.Halted = w.halted
	in.Hosts = w
	in.Roster = w.roster
	restarted, which := w.open(w.parts), w.random.IntN(8)/7
	want, err := restarted.Step(in)
	if len(w.unread[which]) > 0 {
		err = errors.Join(err, w.gates[which].Load(w.unread[which]))
		clear(w.unread[which])
	}
	out, stepErr := w.gates[which].Step(in)
	if err := errors.Join(err, stepErr); err != nil {
		w.t.Fatal(err)
	}
	// A restarted controller knows less of when hosts called, so it may wake at another time.
	w.wake = out.WakeAt
	want.WakeAt = out.WakeAt
	if !reflect.DeepEqual(out, want) {
		w.t.Fatalf("a controller that kept running gives\n%v\nand a restarted one\n%v", out, want)
	}
	// Looking at every host finds nothing that the heads of the queues did not.
	for _, h := range restarted.hosts {
		restarted.decideFor(h)
		if restarted.progressed {
			w.t.Fatalf("%s was left waiting", h.name)
		}
	}
	maps.Copy(w.parts, out.Changed)
	maps.Copy(w.unread[1-which], out.Changed)
	blank, _ := hostFormat.Marshal(record{Plays: make([]playRecord, 1)})
	for name, h := range w.gates[which].hosts {
		if got, _ := hostFormat.Marshal(&h.record); !bytes.Equal(got, w.parts[name]) && (w.parts[name] != nil || !bytes.Equal(got, blank)) {
			w.t.Fatalf("a change to %s was not stored", name)
		}
	}
	for _, r := range out.Replies {
		a, reply := w.agent(r.Host), &gate.Reply{}
		if err := gate.ReplyFormat.Unmarshal(r.Body, reply); err != nil || !a.asking {
			w.t.Fatalf("%s got a reply that it did not ask for: %v", r.Host, err)
		}
		a.asking, a.reply = false, reply
		w.check(a, reply, w.halted || out.Halt != "")
	}
	w.halted = (w.halted && !out.Recovered) || out.Halt != ""
	if out.Retries != nil {
		w.retries = *out.Retries
	}
	if out.Recovered && w.stopped {
		w.t.Fatal("a host has ended an operator's halt")
	}
	if service := w.agent(ServiceOf("lb")); slices.Contains(out.Summon, service.name) {
		service.isWanted = true
	}
}

// check holds each decision against the invariants.
func (w *world) check(a *agent, reply *gate.Reply, halted bool) {
	asked := a.script[0]
	if reply.Serve != nil {
		w.served[reply.Serve.ID]++
		if w.served[reply.Serve.ID] > 1 {
			w.t.Fatalf("delegation %d was handed out twice", reply.Serve.ID)
		}
	}
	if reply.Serve != nil || reply.Verdict != gate.Go {
		return
	}
	enters := gate.Asks[*gate.EnterPlay](asked)
	task, _ := asked.Question.(*gate.RunTask)
	isLetGoOn := !w.stopped && (task != nil || a.retries)
	if halted && w.halted && (enters || task != nil) && !isLetGoOn {
		w.t.Fatalf("%s was admitted after a halt", a.name)
	}
	switch {
	case enters:
		w.batchOf[a.name] = fmt.Sprint(reply.View.Batch)
		w.inPlay[a.name] = true
		if len(w.inPlay) > w.size {
			w.t.Fatalf("%v are in a play whose batch is %d", w.inPlay, w.size)
		}
	case task != nil && task.Once && a.ran == 0 && a.run == 1:
		w.onceRuns[w.batchOf[a.name]]++
		if w.onceRuns[w.batchOf[a.name]] > 1 {
			w.t.Fatalf("run_once ran twice in the batch %s", w.batchOf[a.name])
		}
		a.news = &gate.Outcome{ForAll: &gate.Effect{Values: &gate.Values{Set: value.NewDict().Set("by", value.Str(a.name))}}}
	case task != nil && task.Throttle > 0:
		w.throttled[a.name] = true
		if len(w.throttled) > task.Throttle {
			w.t.Fatalf("%v hold a throttle of %d", w.throttled, task.Throttle)
		}
	}
}

func (w *world) start(a *agent) {
	a.run++
	a.ended, a.asking = false, false
	a.reply, a.news = nil, nil
	if a.name == ServiceOf("lb") {
		a.isWanted = false
		a.script = []*gate.Request{{Question: &gate.Attend{}}}
		return
	}
	a.script = []*gate.Request{{Question: &gate.Begin{}}}
	if a.name != "lb" {
		at := func(n int) gate.Position { return gate.Position{0, n} }
		a.script = append(a.script,
			&gate.Request{Question: &gate.EnterPlay{}},
			&gate.Request{At: at(1), Question: &gate.RunTask{Task: 1, Once: true}}, &gate.Request{At: at(1)},
			&gate.Request{At: at(1), Question: &gate.CatchUp{Wants: play.ReadsPlayHosts}},
			&gate.Request{At: at(2), Question: &gate.ReadPeer{Host: w.agents[w.random.IntN(len(w.agents))].name}},
			&gate.Request{At: at(3), Question: &gate.Delegation{To: "lb"}},
			&gate.Request{At: at(4), Question: &gate.RunTask{Task: 4, Throttle: 1}}, &gate.Request{At: at(4)},
			&gate.Request{At: gate.End(), Question: &gate.LeavePlay{Failed: a.fails}})
	}
	a.script = append(a.script, &gate.Request{Question: &gate.Finish{}, Play: 1})
}

func (w *world) end(a *agent, how report.State) {
	a.ended, a.asking = true, false
	delete(w.throttled, a.name)
	if how != report.Held {
		a.ran++
		delete(w.inPlay, a.name)
	}
	w.step(Input{Host: a.name, Run: fmt.Sprint(a.run), Ended: how})
}

// act lets an agent take its next step, and reports whether it had one.
func (w *world) act(a *agent) bool {
	if a.ended || w.now.Before(a.away) {
		return false
	}
	a.seen = w.now
	if a.asking {
		w.step(Input{})
		if !a.asking {
			w.t.Fatalf("%s was answered only by a tick that was not asked for", a.name)
		}
		return false
	}
	request := *a.script[0]
	if reply := a.reply; reply != nil {
		a.reply = nil
		switch {
		case reply.Serve != nil:
			request.Served = &gate.DelegationResult{ID: reply.Serve.ID}
		case reply.Verdict == gate.Hold:
			w.end(a, report.Held)
			return true
		case a.name == ServiceOf("lb"):
			a.ended = true
			return true
		case len(a.script) == 1:
			w.end(a, map[bool]report.State{false: report.Completed, true: report.Failed}[a.fails])
			return true
		default:
			a.script = a.script[1:]
			request = *a.script[0]
			request.Outcome, a.news = a.news, nil
			delete(w.throttled, a.name)
			if gate.Asks[*gate.LeavePlay](&request) {
				delete(w.inPlay, a.name)
			}
		}
	}
	body, _ := gate.RequestFormat.Marshal(request)
	if gate.Asks[*gate.Begin](&request) {
		a.retries = slices.Contains(w.retries, a.name)
	}
	a.asking = true
	w.step(Input{Host: a.name, Run: fmt.Sprint(a.run), Body: body})
	return true
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), inPlay: map[string]bool{}, throttled: map[string]bool{},
		onceRuns: map[string]int{}, batchOf: map[string]string{}, served: map[uint64]int{}}
	w.size = 1 + w.random.IntN(5)
	p := PlannedPlay{Name: "deploy", Gates: play.Gates{Batches: true, Leases: true, Lockstep: seed%4 == 3}, Serial: []string{fmt.Sprint(w.size)}, MaxFail: -1, Delegates: []string{"lb"}}
	for i := range 2 + w.random.IntN(5) {
		p.Hosts = append(p.Hosts, fmt.Sprint("web", i))
	}
	w.random.Shuffle(len(p.Hosts), func(i, j int) { p.Hosts[i], p.Hosts[j] = p.Hosts[j], p.Hosts[i] })
	w.roster = &Roster{Admitted: append(slices.Clone(p.Hosts), "lb"), Wave: map[string]int{}}
	for _, name := range w.roster.Admitted {
		w.roster.Wave[name] = 0
		a := &agent{name: name, fails: w.random.IntN(8) == 0 && name != "lb"}
		if w.random.IntN(5) == 0 {
			a.away = w.now.Add(time.Duration(w.random.IntN(60)) * time.Minute)
		}
		w.agents = append(w.agents, a)
		w.start(a)
	}
	w.agents = append(w.agents, &agent{name: ServiceOf("lb"), ended: true, ran: 1})
	w.plan, w.parts, w.unread = &Plan{Plays: []PlannedPlay{p}, Marked: true}, Parts{}, [2]Parts{{}, {}}
	w.gates = [2]*Machine{w.open(nil), w.open(nil)}
	return w
}

// TestRandomSchedules plays hosts that come late, fail, lose replies, stop in the
// middle and run again, in seeded random order.
func TestRandomSchedules(t *testing.T) {
	halts, completions := 0, 0
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for steps := 0; slices.ContainsFunc(w.agents, func(a *agent) bool { return !a.ended }); steps++ {
				if steps > 5000 {
					t.Fatal("the schedule does not end")
				}
				w.moveOn(steps)
			}
			if w.halted {
				halts++
			} else if !slices.ContainsFunc(w.agents, func(a *agent) bool { return a.ran == 0 }) {
				completions++
			}
		})
	}
	if halts < 10 || completions < 40 {
		t.Errorf("the schedules are too alike: %d halted and %d completed", halts, completions)
	}
}

func (w *world) moveOn(steps int) {
	if service := w.agent(ServiceOf("lb")); service.isWanted && service.ended {
		w.start(service)
	}
	a := w.agents[w.random.IntN(len(w.agents))]
	switch dice := w.random.IntN(400); {
	case steps > 300:
	case dice == 0:
		w.halted = true
		w.stopped = true
		w.step(Input{Stopped: true})
	case dice < 3 && !a.ended: // it reboots, for a while or for longer than is waited
		a.away = w.now.Add(time.Duration(w.random.IntN(30)) * time.Minute)
		if w.now.Add(waitFor).Before(a.away.Add(2 * time.Minute)) {
			delete(w.throttled, a.name) // that lease expires
		}
	case dice < 30 && a.ended && a.run < 3 && (!w.halted || slices.Contains(w.retries, a.name)) && a.name != ServiceOf("lb"):
		a.fails = w.random.IntN(12) == 0 && a.name != "lb"
		w.start(a)
	}
	if w.act(a) || slices.ContainsFunc(w.agents, func(a *agent) bool { return !a.ended && !a.asking && !w.now.Before(a.away) }) {
		return
	}
	// Nobody can move, so time passes, in which those that wait go on calling.
	w.now = w.now.Add(time.Minute)
	for _, a := range w.agents {
		if !a.ended && !w.now.Before(a.away) {
			a.seen = w.now
		}
	}
	if !w.wake.IsZero() && !w.now.Before(w.wake) {
		w.step(Input{})
	}
}

func TestAHostCannotAskAboutAnothersPlay(t *testing.T) {
	plan, _ := PlanFormat.Marshal(Plan{Plays: []PlannedPlay{{Hosts: []string{"web"}, Gates: play.Gates{Batches: true, Leases: true}}}})
	body, _ := gate.RequestFormat.Marshal(gate.Request{Question: &gate.EnterPlay{}})
	machine, _ := Open(plan)
	_, err := machine.Step(Input{Host: "db", Run: "1", Body: body, Roster: &Roster{Wave: map[string]int{"web": 0, "db": 0}}, Hosts: &world{}})
	if _, refused := errors.AsType[Refusal](err); !refused || err.Error() != "db is not a host of play 1" {
		t.Errorf("got %v", err)
	}
}

// localhostGates is a release whose first play is for localhost, and whose second delegates there.
type localhostGates struct {
	*testing.T
	machine  *Machine
	replaced bool
}

func newLocalhostGates(t *testing.T) *localhostGates {
	t.Helper()
	plays := []PlannedPlay{{Local: true}, {Hosts: []string{"web"}, Delegates: []string{"ctl"}}}
	plan, _ := PlanFormat.Marshal(Plan{Localhost: "ctl", Plays: plays})
	machine, err := Open(plan)
	if err != nil {
		t.Fatal(err)
	}
	return &localhostGates{T: t, machine: machine}
}

func (g *localhostGates) step(in Input) Output {
	g.Helper()
	in.Run = "1"
	in.Now = time.Unix(1, 0)
	in.WaitFor = waitFor
	in.Replaced = g.replaced
	in.Hosts = &world{}
	in.Roster = &Roster{Admitted: []string{"ctl", "web"}, Wave: map[string]int{"ctl": 0, "web": 0}}
	out, err := g.machine.Step(in)
	if err != nil {
		g.Fatal(err)
	}
	return out
}

func (g *localhostGates) ask(host string, play int, question gate.Question) Output {
	g.Helper()
	body, _ := gate.RequestFormat.Marshal(gate.Request{Play: play, Question: question})
	return g.step(Input{Host: host, Body: body})
}

func TestADelegateDoesNotWaitForTheHostsOfAReplacedRelease(t *testing.T) {
	g := newLocalhostGates(t)
	if out := g.ask("ctl", 2, &gate.Finish{}); len(out.Replies) > 0 {
		t.Fatal("ctl may finish before web has come")
	}
	g.replaced = true
	if out := g.step(Input{}); len(out.Replies) != 1 {
		t.Errorf("got %d replies, want the one that lets ctl finish", len(out.Replies))
	}
}

func TestADelegateIsSummonedForATaskThatCameAsItFinished(t *testing.T) {
	g := newLocalhostGates(t)
	g.replaced = true
	g.ask("ctl", 2, &gate.Finish{})
	g.ask("web", 1, &gate.Delegation{To: play.Localhost})
	if out := g.step(Input{Host: "ctl", Ended: report.Completed}); !slices.Equal(out.Summon, []string{"ctl"}) {
		t.Errorf("summoned %v, want ctl", out.Summon)
	}
}

func TestTheControlMachineServesOnlyAfterItsOwnEarlierPlays(t *testing.T) {
	g := newLocalhostGates(t)
	g.ask("web", 1, &gate.Delegation{To: play.Localhost})
	isHandedTask := func(out Output) bool {
		var reply gate.Reply
		return len(out.Replies) == 1 && gate.ReplyFormat.Unmarshal(out.Replies[0].Body, &reply) == nil && reply.Serve != nil
	}
	if isHandedTask(g.ask("ctl", 0, &gate.Begin{})) {
		t.Error("ctl is handed the task before the play for localhost")
	}
	if !isHandedTask(g.ask("ctl", 2, &gate.Finish{})) {
		t.Error("ctl is not handed the task after that play")
	}
}
