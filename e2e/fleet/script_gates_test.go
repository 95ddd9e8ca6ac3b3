package fleet

import (
	"fmt"

	"krikri/agent/job"
	"krikri/controller/gates/standing"
	"krikri/controller/publish"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// gated is site with gates. Its plan has one play, in which any host may use group_by,
// delegate to any other, and read the variables "fact" and "result" of its peers.
func gated(script string, hosts ...string) *publish.Content {
	return gatedWith(standing.PlannedPlay{}, script, hosts...)
}

// gatedWith is gated for a play with further terms, such as serial.
func gatedWith(p standing.PlannedPlay, script string, hosts ...string) *publish.Content {
	p.Name = "the-secret-play"
	p.Hosts = hosts
	p.Delegates = hosts
	p.Changes = true
	p.MaxFail = -1
	plan := standing.Plan{Plays: []standing.PlannedPlay{p}, Sharing: play.Sharing{Names: []string{"fact", "result"}}}
	content := site(script, hosts...)
	content.Plan = encoded(standing.PlanFormat, plan)
	return content
}

func dictOf(name, text string) *value.Dict {
	dict := value.NewDict()
	dict.Set(name, value.Str(text))
	return dict
}

// factDocument is the facts of a host whose only fact, named "fact", is text.
func factDocument(text string) string {
	return string(encoded(gate.SharedFormat, map[string]*gate.Values{"": {Facts: dictOf("fact", text)}}))
}

// share leaves text for the host's peers, as its variable "result".
func (s *script) share(text string) {
	s.outcome.Shared = encoded(gate.SharedFormat, map[string]*gate.Values{s.Host: {Set: dictOf("result", text)}})
}

// gateStep asks the real gates one question, and shows the part of the reply that is about it.
func (s *script) gateStep(verb, argument string) error {
	if s.Link == nil {
		s.end(job.Held, "no controller", 4)
		return nil
	}
	request, err := gateRequest(verb, argument)
	if err != nil {
		return err
	}
	reply, err := s.askGates(request)
	if err != nil {
		return err
	}
	if reply.Verdict == gate.Hold {
		s.end(job.Held, reply.Reason, 4)
		fmt.Fprintf(s.out, "<held: %s>\n", reply.Reason)
		return nil
	}
	fmt.Fprintf(s.out, "<%s>\n", describeReply(verb, argument, reply))
	return nil
}

func gateRequest(verb, argument string) (*gate.Request, error) {
	switch verb {
	case "begin":
		return &gate.Request{Question: &gate.Begin{}}, nil
	case "enter":
		return &gate.Request{Question: &gate.EnterPlay{}}, nil
	case "trespass":
		return &gate.Request{Play: 7, Question: &gate.EnterPlay{}}, nil
	case "meet": // As group_by does, it waits in a rollout until the other hosts have come as far.
		change := &gate.InventoryChange{Groups: []string{"the-secret-group"}, Parents: []string{"all"}}
		return &gate.Request{At: gate.Position{0, 1}, Question: change}, nil
	case "peer":
		return &gate.Request{Question: &gate.ReadPeer{Host: argument}}, nil
	case "delegate":
		return &gate.Request{Question: &gate.Delegation{To: argument}}, nil
	}
	return nil, fmt.Errorf("unknown step %q", verb)
}

// askGates sends a request, and serves the tasks that other hosts delegate while it waits.
func (s *script) askGates(request *gate.Request) (*gate.Reply, error) {
	for {
		body, err := s.Link.Exchange(s.ctx, encoded(gate.RequestFormat, request))
		if err != nil {
			return nil, err
		}
		reply := &gate.Reply{}
		if err := gate.ReplyFormat.Unmarshal(body, reply); err != nil {
			return nil, err
		}
		if reply.Serve == nil {
			return reply, nil
		}
		fmt.Fprintf(s.out, "<serving %s>\n", reply.Serve.From)
		request.Served = &gate.DelegationResult{ID: reply.Serve.ID}
	}
}

func describeReply(verb, argument string, reply *gate.Reply) string {
	switch verb {
	case "begin":
		return fmt.Sprint("pools ", reply.Members)
	case "meet":
		// Each time that the gates hear a host's request, they add a change in its name.
		var changers []string
		for _, change := range reply.Changes {
			changers = append(changers, change.Host)
		}
		return fmt.Sprint("met ", changers)
	case "peer":
		values := reply.Peers[argument].Values
		return textIn(values.Facts, "fact") + "/" + textIn(values.Set, "result")
	case "delegate":
		return fmt.Sprintf("delegated, unreachable=%q", reply.Served.Unreachable)
	}
	if reply.View == nil {
		return "entered with no batch"
	}
	return fmt.Sprint("entered with ", reply.View.Batch)
}

func textIn(dict *value.Dict, name string) string {
	if v, found := dict.Get(name); found {
		return value.Text(v)
	}
	return ""
}
