package delegation_test

import (
	"testing"

	"krikri/agent/peers"
	"krikri/controller/project"
	"krikri/controller/publish/shares"
	"krikri/e2e/inprocess"
	"krikri/protocol/gate"
	"krikri/protocol/module"
)

const inventory = `
-- inventory --
[web]
web1 port=81 balancer=lb1 drains=true
web2 port=82 balancer=lb2 drains=false
[others]
lb1
lb2
db1
`

// A fleet is a published release, whose hosts run one at a time. The test carries each
// delegation from the requester to the delegate, and can change it on the way.
type fleet struct {
	t         *testing.T
	published *inprocess.Published
}

// publish publishes tasks for the group web. They may be followed by further files.
func publish(t *testing.T, tasks string, flags project.Flags, options shares.Options) fleet {
	t.Helper()
	files := inventory + "-- site.yml --\n- hosts: web\n  vars: {program: drain}\n  tasks:" + tasks
	return fleet{t: t, published: inprocess.Publish(t, inprocess.Project{Files: files, Flags: flags, Options: options})}
}

func publishTasks(t *testing.T, tasks string) fleet {
	t.Helper()
	return publish(t, tasks, project.Flags{}, shares.Options{})
}

// request runs a requester, with carry for the controller.
func (f fleet) request(name string, carry func(*gate.Delegation) *gate.DelegationResult) *inprocess.Host {
	f.t.Helper()
	link := &inprocess.Link{Answer: func(request *gate.Request) *gate.Reply {
		delegation, ok := request.Question.(*gate.Delegation)
		if !ok {
			return nil
		}
		delegation.From = name
		return &gate.Reply{Served: carry(delegation)}
	}}
	host := f.published.Host(name).Standing(link, &peers.Cache{})
	host.Run()
	return host
}

// honestRequests returns all that a requester sends, if every delegate answers that it is done.
func (f fleet) honestRequests(name string) (requests []*gate.Delegation) {
	f.t.Helper()
	host := f.request(name, func(request *gate.Delegation) *gate.DelegationResult {
		requests = append(requests, request)
		return &gate.DelegationResult{Result: &module.Result{}}
	})
	if requests == nil {
		f.t.Fatalf("%s has delegated nothing: %s", name, host.Failures())
	}
	return requests
}

// serve hands one request to a delegate as it starts its run, which then ends.
func (f fleet) serve(name string, delegation *gate.Delegation) (*inprocess.Host, *gate.DelegationResult) {
	f.t.Helper()
	var served *gate.DelegationResult
	link := &inprocess.Link{Answer: func(request *gate.Request) *gate.Reply {
		if request.Served == nil {
			return &gate.Reply{Serve: delegation}
		}
		served = request.Served
		return &gate.Reply{Verdict: gate.EndRun}
	}}
	host := f.published.Host(name).Standing(link, &peers.Cache{})
	host.Run()
	return host, served
}

// wantRuns checks that a delegate runs one command for a request.
func (f fleet) wantRuns(name string, request *gate.Delegation, command string) {
	f.t.Helper()
	host, served := f.serve(name, request)
	if served.Err != nil {
		f.t.Errorf("%s has answered: %v", name, served.Err)
	}
	host.WantCommands(command)
}

// wantRefuses checks that a delegate refuses a request, and calls no module for it.
func (f fleet) wantRefuses(name string, request *gate.Delegation, reason string) {
	f.t.Helper()
	host, served := f.serve(name, request)
	if served.Err == nil || served.Transfer != nil || len(host.Calls) > 0 {
		f.t.Fatalf("%s has not refused: its answer is %+v, and its commands are %q", name, served, host.Commands)
	}
	inprocess.Contains(f.t, "the refusal", served.Err.Error(), reason)
}
