package delegation_test

import (
	"testing"

	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// Each test first shows that the honest request passes, and then changes one thing in it.

const drain = `
  - set_fact: {reason: upgrade}
  - {command: "{{ program }} {{ inventory_hostname }}:{{ port }} {{ reason }}", delegate_to: lb1}
`

func honestDrain(t *testing.T) (fleet, *gate.Delegation) {
	t.Helper()
	f := publishTasks(t, drain)
	request := f.honestRequests("web1")[0]
	f.wantRuns("lb1", request, "drain web1:81 upgrade")
	return f, request
}

func TestTheReleaseMustLetTheRequesterDelegateTheTask(t *testing.T) {
	const notAllowed = "the release does not let that host delegate it here"
	for name, c := range map[string]struct {
		forge  func(*gate.Delegation)
		reason string
	}{
		"a host outside the play": {func(r *gate.Delegation) { r.From = "db1" }, notAllowed},
		"no such task":            {func(r *gate.Delegation) { r.Task = 9999 }, notAllowed},
		"no such play":            {func(r *gate.Delegation) { r.Play = 7 }, "the release gives it no task of that play"},
	} {
		t.Run(name, func(t *testing.T) {
			f, request := honestDrain(t)

			c.forge(request)

			f.wantRefuses("lb1", request, c.reason)
		})
	}
}

func TestTheValuesMustBeWithinTheGrant(t *testing.T) {
	forged := value.NewDict().Set("program", value.Str("wipe"))
	for name, values := range map[string]*gate.Values{"set_fact": {Set: forged}, "include_vars": {Included: forged}} {
		t.Run(name, func(t *testing.T) {
			f, request := honestDrain(t)

			request.Values.Apply(values)

			f.wantRefuses("lb1", request, `it brings the variable "program", which no task of the release sets`)
		})
	}
}

func TestAnEnrolledDelegateIgnoresWhatOnlyTheOperatorMayAdd(t *testing.T) {
	f, request := honestDrain(t)

	request.Inventory = value.NewDict().Set("port", value.Int(22))
	request.Values.Facts = value.NewDict().Set("port", value.Int(22))

	f.wantRuns("lb1", request, "drain web1:81 upgrade")
}

func TestWhatARequesterBringsIsNeverRendered(t *testing.T) {
	f, request := honestDrain(t)

	request.Values.Set.Set("reason", value.Trusted("{{ 6 * 7 }}", diag.Pos{}))

	f.wantRuns("lb1", request, "drain web1:81 {{ 6 * 7 }}")
}

const notLed = "the release does not lead that host to it"

func TestTheChainMustLeadToTheTask(t *testing.T) {
	f := publishTasks(t, `
  - {block: [{command: "{{ program }} one", delegate_to: lb1}], vars: {program: first}}
  - {block: [{command: "{{ program }} two", delegate_to: lb1}], vars: {program: second}}
`)
	requests := f.honestRequests("web1")
	f.wantRuns("lb1", requests[0], "first one")

	for _, chain := range [][]byte{requests[1].Scopes, nil, []byte("no chain")} {
		requests[0].Scopes = chain

		f.wantRefuses("lb1", requests[0], notLed)
	}
}

func TestTheConditionOfAnIncludeOnTheChainMustHold(t *testing.T) {
	f := publishTasks(t, `
  - {include_tasks: inner.yml, when: drains | bool}
  - {ping: , delegate_to: lb1}
-- inner.yml --
- {command: drain, delegate_to: lb1}
`)
	request := f.honestRequests("web1")[0]
	f.wantRuns("lb1", request, "drain")

	request.From = "web2"

	f.wantRefuses("lb1", request, notLed)
}

func TestTagsMustSelectTheTask(t *testing.T) {
	// The delegate is in the play, so that it has the task that is left out too.
	const tasks = `
  - {command: wipe, delegate_to: web2, tags: dangerous}
  - {command: drain, delegate_to: web2}
`
	everything := publishTasks(t, tasks)
	requests := everything.honestRequests("web1")
	everything.wantRuns("web2", requests[0], "wipe")

	f := publish(t, tasks, project.Flags{SkipTags: []string{"dangerous"}}, shares.Options{})

	f.wantRuns("web2", requests[1], "drain")
	f.wantRefuses("web2", requests[0], notLed)
}

func TestTheLoopMustGiveTheItem(t *testing.T) {
	f := publishTasks(t, `
  - {command: "drain {{ item }}", loop: [http, "{{ port }}"], delegate_to: lb1}
`)
	request := f.honestRequests("web1")[1]
	f.wantRuns("lb1", request, "drain 81")

	request.Item.Set("program", value.Str("wipe"))
	f.wantRuns("lb1", request, "drain 81")

	request.Item.Set("item", value.Int(82))
	f.wantRefuses("lb1", request, "its loop does not give that item here")
}

func TestTheConditionMustHold(t *testing.T) {
	f := publishTasks(t, `
  - {command: drain, delegate_to: lb1, when: drains | bool}
  - {ping: , delegate_to: lb1}
`)
	request := f.honestRequests("web1")[0]
	f.wantRuns("lb1", request, "drain")

	request.From = "web2"

	f.wantRefuses("lb1", request, "its when does not hold here")
}

func TestDelegateToMustNameTheDelegate(t *testing.T) {
	f := publishTasks(t, `
  - {command: drain, delegate_to: "{{ balancer }}"}
  - {ping: , delegate_to: lb2}
`)
	request := f.honestRequests("web1")[0]
	f.wantRuns("lb1", request, "drain")

	request.To = "lb2"

	f.wantRefuses("lb2", request, "that task is not delegated to it")
}

func TestTheReleaseMustMarkATaskForATransfer(t *testing.T) {
	f := publish(t, `
  - {ping: , delegate_to: lb1}
  - {command: drain, delegate_to: lb1}
`, project.Flags{}, shares.Options{Localhost: "lb1"})
	request := f.honestRequests("web1")[1]
	f.wantRuns("lb1", request, "drain")

	request.Transfer = &gate.Transfer{}

	f.wantRefuses("lb1", request, "refuses to move a file for that task")
}
