package live

import (
	"cmp"
	"slices"

	"krikri/controller/gates"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// host is what the run knows of one inventory host and its agent.
type host struct {
	name, pool          string
	invited, temporary  bool
	came, dismissed     bool
	gone                string // why its agent will say no more
	failed, unreachable bool
	stats               event.Stats
	values              gate.Values

	line  gates.Conversation
	reply func([]byte) // for the open request
	// idle is set while it waits for a play, and entered once it has been let into the current one.
	idle, entered bool
	member        *gates.Member
	orders        []*gate.Effect

	// What its agent has been told.
	viewVersion, inventoryVersion, changes int
	marks                                  map[int]int // by play, of the compiler's units
}

func (h *host) out() bool { return h.failed || h.unreachable }

func (r *run) host(name string) *host {
	if r.hosts[name] == nil {
		r.hosts[name] = &host{name: name}
	}
	return r.hosts[name]
}

func (r *run) inventoryOf(name string) (*value.Dict, error) {
	return r.HostVars(cmp.Or(r.host(name).pool, name), r.play)
}

// standsIn reports whether a host gets a temporary agent on this machine.
func (r *run) standsIn(name string) bool {
	h := r.host(name)
	return h.temporary || (!h.invited && !r.Agents.Enrolled(name))
}

// invite calls the agents of those hosts that have not been called.
func (r *run) invite(names []string) error {
	var temporary []string
	enrolled := map[string]string{}
	for _, name := range names {
		if h := r.host(name); !h.invited {
			if h.temporary = r.standsIn(name); h.temporary {
				temporary = append(temporary, name)
			} else {
				enrolled[name] = h.pool
			}
			h.invited = true
		}
	}
	if len(temporary)+len(enrolled) == 0 {
		return nil
	}
	content, err := r.Builder.Live(enrolled, temporary)
	if err != nil {
		return err
	}
	for _, name := range temporary {
		r.host(name).marks = map[int]int{}
		for _, p := range r.Playbook.Plays {
			r.host(name).marks[p.Index] = p.Mark()
		}
	}
	return r.Agents.Invite(content, temporary)
}

// admit lets a member of the batch into the play, once its agent asks.
func (r *run) admit(h *host) {
	switch {
	case h.member == nil || h.entered:
	case h.gone != "":
		r.lose(h)
	case h.idle:
		h.idle, h.entered = false, true
		r.answer(h, &gate.Reply{Play: r.play.Index})
	}
}

// answer gives a host the reply to the request at which it waits.
func (r *run) answer(h *host, reply *gate.Reply) {
	h.line.Answer = reply
	r.deliver(h)
}

func (r *run) deliver(h *host) {
	if reply := h.line.Next(); reply != nil {
		r.inform(h, reply)
		r.send(h.reply, reply)
	}
}

func (r *run) send(to func([]byte), reply *gate.Reply) {
	body, err := gate.ReplyFormat.Marshal(reply)
	if err != nil {
		r.failure = err
		return
	}
	to(body)
}

// inform adds to a reply what has changed since the host's last one.
func (r *run) inform(h *host, reply *gate.Reply) {
	if reply.Verdict == gate.EndRun || r.play == nil {
		return
	}
	reply.Effects, h.orders = slices.Concat(h.orders, reply.Effects), nil
	view := &gate.View{}
	if h.viewVersion != r.viewVersion && reply.Serve == nil {
		h.viewVersion, view.All, view.Batch, view.Out = r.viewVersion, r.view.All, r.view.Batch, r.view.Out
		reply.View = view
	}
	if h.inventoryVersion == r.inventoryVersion {
		return
	}
	h.inventoryVersion, reply.View, view.Graph = r.inventoryVersion, view, r.Inventory.Graph()
	for _, other := range r.hosts {
		if other.pool != "" {
			if reply.Members == nil {
				reply.Members = map[string][]string{}
			}
			reply.Members[other.pool] = r.Agents.Members(other.pool)
		}
	}
	if !h.temporary {
		reply.Changes, h.changes = r.changes[h.changes:], len(r.changes)
		return
	}
	var err error
	if view.Inventory, err = r.inventoryOf(h.name); err != nil {
		r.failure = err
	}
}

// lose makes a member whose agent is gone unreachable.
func (r *run) lose(h *host) {
	m := h.member
	if m.Phase == gates.Left {
		return
	}
	if m.Phase != gates.Running {
		r.print(h, event.Event{Task: r.absence()})
	}
	fields := value.NewDict().Set("changed", value.Bool(false)).Set("msg", value.Str(h.gone)).Set("unreachable", value.Bool(true))
	r.show(h, []event.Event{{Result: &event.Result{Status: event.Unreachable, Fields: fields}}})
	h.stats.Unreachable++
	m.Phase, m.Unreachable, m.Outcome = gates.Left, true, &gate.Outcome{Fatal: m.Task.Once || r.Builder.Fatal(r.play)}
	r.leaveView(h)
}

func (r *run) leaveView(h *host) {
	if !slices.Contains(r.view.Out, h.name) {
		r.view.Out = append(slices.Clip(r.view.Out), h.name)
		r.viewVersion++
	}
}

// remind says which agents the run waits for, unless they are at work.
func (r *run) remind() {
	var names []string
	for name, h := range r.hosts {
		needed := (h.member != nil && h.member.Phase != gates.Left) || len(h.line.Delegations) > 0
		if needed && !h.temporary && !h.line.Open && h.gone == "" && (!h.came || r.reminded) {
			names = append(names, name)
		}
	}
	r.reminded = true
	if slices.Sort(names); len(names) > 0 {
		r.Console.Waiting(names)
	}
}

func protocolError(h *host, err error) error {
	return diag.Wrap(err, diag.Pos{}, "cannot understand the agent of %s", h.name)
}
