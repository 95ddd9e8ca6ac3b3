package peers_test

import (
	"testing"

	"krikri/agent/peers"
	"krikri/e2e/inprocess"
	"krikri/protocol/gate"
)

const (
	readsPeer = `
tasks:
- set_fact: {state: own}
- command: "{{ hostvars.web2.state | default('unknown') }}"`
	runsOnce = `
tasks:
- command: before
- {set_fact: {token: own}, run_once: true}
- command: "{{ token }}"`
	inBatches = "serial: 1\ntasks: [command: task]"
	throttled = "tasks: [command: before, {command: task, throttle: 1}]"
	delegates = "tasks: [command: before, {command: task, delegate_to: web2}]"
)

func TestAnUngatedHostKnowsItsPeersFromTheRelease(t *testing.T) {
	host := publishPlay(t, `tasks: [command: "{{ hostvars.web2.colour }} {{ ansible_play_hosts | join('+') }}"]`).Host("web1")

	host.Run()

	host.WantCommands("blue web1+web2")
}

func TestAStandingHostAsksOnlyWhereThePlayTiesHostsTogether(t *testing.T) {
	for play, want := range map[string]string{
		readsPeer: "Begin CatchUp CatchUp ReadPeer Finish",
		runsOnce:  "Begin RunTask Finish",
		throttled: "Begin RunTask Finish",
		inBatches: "Begin EnterPlay LeavePlay Finish",
	} {
		t.Run(want, func(t *testing.T) {
			link := &inprocess.Link{}

			publishPlay(t, play).Host("web1").Standing(link, &peers.Cache{}).Run()

			inprocess.Same(t, "the questions", questionsOf(link), want)
		})
	}
}

func TestAStandingHostFollowsTheVerdict(t *testing.T) {
	failedElsewhere := &gate.Reply{Verdict: gate.Skip, Effects: []*gate.Effect{{Fail: true}}}
	for name, c := range map[string]struct {
		reply    *gate.Reply
		commands string
		failed   bool
	}{
		"go":            {reply: &gate.Reply{}, commands: "before, own"},
		"skip":          {reply: ranElsewhere(variables("token", "theirs")), commands: "before, theirs"},
		"skip and fail": {reply: failedElsewhere, commands: "before", failed: true},
		"end the play":  {reply: &gate.Reply{Verdict: gate.EndPlay}, commands: "before"},
		"end the run":   {reply: &gate.Reply{Verdict: gate.EndRun}, commands: "before"},
	} {
		t.Run(name, func(t *testing.T) {
			host := publishPlay(t, runsOnce).Host("web1").Standing(answering[*gate.RunTask](c.reply), &peers.Cache{})

			summary := host.Run()

			host.WantCommands(c.commands)
			inprocess.Same(t, "whether the host has failed", summary.Failed, c.failed)
		})
	}
}

func TestInLockstepAnotherHostsFailureFailsThisOneWhereItsLastTaskEnded(t *testing.T) {
	tasksAsked := 0
	link := &inprocess.Link{Answer: func(request *gate.Request) *gate.Reply {
		if gate.Asks[*gate.EnterPlay](request) {
			return &gate.Reply{Lockstep: true}
		}
		if !gate.Asks[*gate.RunTask](request) {
			return nil
		}
		tasksAsked++
		if tasksAsked == 2 {
			return &gate.Reply{Verdict: gate.Fail}
		}
		return nil
	}}
	host := publishPlay(t, `
any_errors_fatal: true
tasks:
- {block: [command: first, command: second], always: [command: always]}
- command: after`).Host("web1").Standing(link, &peers.Cache{})

	summary := host.Run()

	host.WantCommands("first, always")
	inprocess.Same(t, "whether the host has failed", summary.Failed, true)
}

func TestAStandingHostStopsWhereTheControllerHoldsIt(t *testing.T) {
	link := answering[*gate.EnterPlay](&gate.Reply{Verdict: gate.Hold, Reason: "an earlier batch has failed"})
	host := publishPlay(t, inBatches).Host("web1").Standing(link, &peers.Cache{})

	wantHeld(t, host, "an earlier batch has failed")

	host.WantCommands("")
}

func TestEachPieceOfNewsIsSentOnce(t *testing.T) {
	link := &inprocess.Link{}

	publishPlay(t, readsPeer).Host("web1").Standing(link, &peers.Cache{}).Run()

	var sentWith []bool
	for _, request := range link.Requests() {
		sentWith = append(sentWith, valuesIn(request).Set.Has("state"))
	}
	inprocess.Same(t, "which requests have the variable", sentWith, []bool{false, false, true, false, false})
}

func TestWithNoControllerAndNoCacheAHostIsHeldAtItsFirstGate(t *testing.T) {
	for name, c := range map[string]struct{ play, commands, reason string }{
		"hostvars":    {readsPeer, "", "the variables of web2 have never been read"},
		"run_once":    {runsOnce, "before", "a run_once task has no result yet"},
		"serial":      {inBatches, "", "one batch of hosts at a time"},
		"throttle":    {throttled, "before", "needs its turn"},
		"delegate_to": {delegates, "before", "a task is delegated to web2"},
	} {
		t.Run(name, func(t *testing.T) {
			link := &inprocess.Link{Away: true}
			host := publishPlay(t, c.play).Host("web1").Standing(link, &peers.Cache{})

			wantHeld(t, host, c.reason)

			host.WantCommands(c.commands)
			// A controller that was given up is not waited for again in the same run.
			inprocess.Same(t, "the questions", questionsOf(link), "Begin")
		})
	}
}

func TestWithNoControllerTheCacheGivesTheLastAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		play     string
		link     *inprocess.Link
		commands string
	}{
		"hostvars":               {readsPeer, answering[*gate.ReadPeer](sharedByWeb2(variables("state", "theirs"))), "theirs"},
		"run_once, on this host": {runsOnce, &inprocess.Link{}, "before, own"},
		"run_once, on another":   {runsOnce, answering[*gate.RunTask](ranElsewhere(variables("token", "theirs"))), "before, theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			published := publishPlay(t, c.play)
			cache := &peers.Cache{}
			published.Host("web1").Standing(c.link, cache).Run()
			host := published.Host("web1").Standing(nil, cache)

			host.Run()

			host.WantCommands(c.commands)
		})
	}
}

func TestTheCacheNeverGivesAHostItsTurn(t *testing.T) {
	for play, reason := range map[string]string{inBatches: "one batch of hosts at a time", throttled: "needs its turn"} {
		t.Run(reason, func(t *testing.T) {
			published := publishPlay(t, play)
			cache := &peers.Cache{}
			published.Host("web1").Standing(&inprocess.Link{}, cache).Run()

			wantHeld(t, published.Host("web1").Standing(nil, cache), reason)
		})
	}
}

func TestAnAirGappedHostIsABatchOfItsOwn(t *testing.T) {
	for play, commands := range map[string]string{readsPeer: "unknown", runsOnce: "before, own", inBatches: "task", throttled: "before, task"} {
		t.Run(commands, func(t *testing.T) {
			host := publishPlay(t, play).Host("web1").AirGapped()

			host.Run()

			host.WantCommands(commands)
		})
	}
}

func TestAnAirGappedHostCannotDelegate(t *testing.T) {
	host := publishPlay(t, delegates).Host("web1").AirGapped()

	summary := host.Run()

	host.WantCommands("before")
	host.WantFailure("air-gapped, so it cannot delegate to web2")
	inprocess.Same(t, "whether the host is unreachable", summary.Unreachable, true)
}
