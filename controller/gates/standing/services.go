package standing

import (
	"errors"
	"strings"

	"krikri/protocol/gate"
)

// A host that is in no run of a release serves its delegations in a service. That is a
// conversation of its own, under a name that no host can have.
const serviceSuffix = "/service"

// ServiceOf returns the name of a host's service.
func ServiceOf(agent string) string { return agent + serviceSuffix }

// AgentOf returns the host to which a run or a service belongs.
func AgentOf(name string) string { return strings.TrimSuffix(name, serviceSuffix) }

func (h *host) isService() bool { return strings.HasSuffix(h.name, serviceSuffix) }

// services keeps the conversations of hosts that only serve.
type services struct{ *Machine }

var errNotServing = errors.New("a host that only serves may not ask that")

// receive takes in a request of a service. If it fails, it has changed nothing.
func (m services) receive(service *host, request *gate.Request) error {
	question, attends := request.Question.(*gate.Attend)
	if !attends {
		return errNotServing
	}
	queue := delegates(m)
	m.markChanged(service)
	if service.Run != m.in.Run {
		queue.giveUpServed(service, delegateRestarted)
		service.Run = m.in.Run
		service.Finished = m.in.Now
		service.Conversation.Answer = nil
	}
	service.Active = true
	service.Since = m.in.Now
	service.seen = m.in.Now
	if request.Served != nil {
		queue.carrier().Complete(service.name, request.Served)
	}
	service.Conversation.Open = true
	if question.Cannot != "" {
		queue.carrier().GiveUpAll(service.name, AgentOf(service.name)+" cannot serve this release: "+question.Cannot)
	}
	if question.Cannot != "" || question.Leaves {
		// The service has told of all that it has run, so it never got a task that it was handed.
		service.Conversation.Serving = false
		m.end(service)
		m.out.send(service, &gate.Reply{})
		queue.reroute(service)
		return nil
	}
	if service.Conversation.Answer == nil {
		service.Asked = &gate.Request{Play: len(m.plan.Plays), Question: &gate.Finish{}}
	}
	return nil
}

// end notes that a service is over, and no longer wanted.
func (m services) end(service *host) {
	m.markChanged(service)
	service.Active = false
	service.Asked = nil
	service.Conversation.Open = false
	service.Conversation.Answer = nil
	m.out.Dismiss = append(m.out.Dismiss, service.name)
}
