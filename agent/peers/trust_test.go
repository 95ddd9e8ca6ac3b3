package peers_test

import (
	"testing"

	"krikri/agent/peers"
	"krikri/e2e/inprocess"
	"krikri/protocol/gate"
)

// A way is a way for a host to take part in a run.
type way struct {
	name    string
	trusted bool
	join    func(host *inprocess.Host, link *inprocess.Link, view *gate.View)
}

// ways has the enrolled policy twice, since it must hold under play as it does in a standing run.
var ways = []way{
	{name: "standing", join: func(host *inprocess.Host, link *inprocess.Link, view *gate.View) {
		answer := link.Answer
		link.Answer = func(request *gate.Request) *gate.Reply {
			if gate.Asks[*gate.Begin](request) {
				return &gate.Reply{View: view}
			}
			return answer(request)
		}
		host.Standing(link, &peers.Cache{})
	}},
	{name: "live", join: func(host *inprocess.Host, link *inprocess.Link, view *gate.View) {
		host.Live(asOperator(link, view))
	}},
	{name: "temporary", trusted: true, join: func(host *inprocess.Host, link *inprocess.Link, view *gate.View) {
		host.Temporary(asOperator(link, view))
	}},
}

// run runs a play on web1, which is sent an inventory in which its colour is green.
func (w way) run(t *testing.T, play string, link *inprocess.Link) *inprocess.Host {
	t.Helper()
	host := publishPlay(t, play).Host("web1")
	w.join(host, link, &gate.View{Inventory: variables("colour", "green", "ansible_connection", "local")})
	host.Run()
	return host
}

// atRunOnce returns a controller that gives one reply at each run_once task.
func atRunOnce(reply *gate.Reply) *inprocess.Link {
	return &inprocess.Link{Answer: func(request *gate.Request) *gate.Reply {
		if question, ok := request.Question.(*gate.RunTask); ok && question.Once {
			return reply
		}
		return nil
	}}
}

func TestWhatAHostTakesFromOthers(t *testing.T) {
	const afterRunOnce = `
vars: {program: signed}
tasks:
- {set_fact: {token: own}, run_once: true}
- command: `
	const readsState = `
tasks:
- set_fact: {state: own}
- command: `
	for name, c := range map[string]struct {
		play string
		link func() *inprocess.Link
		// enrolled and temporary are the command that runs under each policy.
		enrolled, temporary string
	}{
		"a variable that no run_once task sets": {
			play: afterRunOnce + `"{{ token }} {{ program }}"`,
			link: func() *inprocess.Link {
				return atRunOnce(ranElsewhere(variables("token", "theirs", "program", "forged")))
			},
			enrolled: "theirs signed", temporary: "theirs forged",
		},
		"a template that a peer sets": {
			play:     afterRunOnce + `"{{ token }}"`,
			link:     func() *inprocess.Link { return atRunOnce(ranElsewhere(variables("token", "{{ 6 * 7 }}"))) },
			enrolled: "{{ 6 * 7 }}", temporary: "42",
		},
		"a template that a peer shares": {
			play: readsState + `"{{ hostvars.web2.state }}"`,
			link: func() *inprocess.Link {
				return answering[*gate.ReadPeer](sharedByWeb2(variables("state", "{{ 6 * 7 }}")))
			},
			enrolled: "{{ 6 * 7 }}", temporary: "42",
		},
		"its own inventory variables": {
			play:     afterRunOnce + `"{{ colour }}"`,
			link:     func() *inprocess.Link { return atRunOnce(nil) },
			enrolled: "red", temporary: "green",
		},
		"a peer's inventory variables": {
			play: readsState + `"{{ hostvars.web2.state }} {{ hostvars.web2.colour }}"`,
			link: func() *inprocess.Link {
				reply := sharedByWeb2(variables("state", "theirs"))
				reply.Peers["web2"].Inventory = variables("colour", "green")
				return answering[*gate.ReadPeer](reply)
			},
			enrolled: "theirs blue", temporary: "theirs green",
		},
		"a new host, though no task adds one": {
			play: afterRunOnce + `"{{ groups.all | join('+') }}"`,
			link: func() *inprocess.Link {
				return atRunOnce(&gate.Reply{Changes: []gate.InventoryChange{{Host: "stranger"}}})
			},
			enrolled: "web1+web2", temporary: "web1+web2",
		},
	} {
		for _, way := range ways {
			t.Run(name+"/"+way.name, func(t *testing.T) {
				host := way.run(t, c.play, c.link())

				if way.trusted {
					host.WantCommands(c.temporary)
				} else {
					host.WantCommands(c.enrolled)
				}
			})
		}
	}
}

func TestAnEnrolledHostWarnsOfAVariableThatItIgnores(t *testing.T) {
	link := atRunOnce(ranElsewhere(variables("token", "theirs", "program", "forged")))
	host := publishPlay(t, runsOnce).Host("web1").Standing(link, &peers.Cache{})

	host.Run()

	inprocess.Contains(t, "the warnings", host.Warnings(), `Another host sent the variable "program"`)
}

func TestAnEnrolledHostSendsOnlyWhatTheReleaseReads(t *testing.T) {
	const play = `
tasks:
- set_fact: {state: own, private: own}
- command: "{{ hostvars.web2.state }}"`
	for _, way := range ways {
		t.Run(way.name, func(t *testing.T) {
			link := answering[*gate.ReadPeer](sharedByWeb2(variables("state", "theirs")))

			way.run(t, play, link)

			sent := &gate.Values{}
			for _, request := range link.Requests() {
				sent.Apply(valuesIn(request))
			}
			inprocess.Same(t, "whether state is sent", sent.Set.Has("state"), true)
			inprocess.Same(t, "whether private is sent", sent.Set.Has("private"), way.trusted)
		})
	}
}

func TestATemporaryAgentRunsNoModuleForARemoteHost(t *testing.T) {
	view := &gate.View{Inventory: variables("ansible_connection", "ssh")}
	host := publishPlay(t, "tasks: [command: task]").Host("web1").Temporary(asOperator(&inprocess.Link{}, view))

	host.Run()

	host.WantCommands("")
	host.WantFailure("web1 has no agent")
}
