package live

import (
	"krikri/controller/gates"
	"krikri/protocol/event"
	"krikri/protocol/gate"
)

// host is what the run knows of one inventory host and its agent.
type host struct {
	name string
	// pool is the inventory host that it is a member of, if it is.
	pool string

	invited   bool
	temporary bool
	// came is set once its agent has asked anything.
	came bool
	// explained is set once the operator has been told when its agent is expected.
	explained bool
	// idle is set while it waits for a play, and entered once it has been let into the current one.
	idle, entered bool
	dismissed     bool
	// gone says why its agent will say no more.
	gone string

	failed, unreachable bool
	stats               event.Stats
	values              gates.Values
	// reported holds, for a host outside the limit, its last facts once they have been read.
	reported *gate.Values
	// member is its place in the current batch, if it has one.
	member *gates.Member

	conversation gates.Conversation
	// reply sends the reply to its open request.
	reply func([]byte)
	// awaitedDelegation is the ID of the delegation whose result it waits for, or zero.
	awaitedDelegation uint64
	// task is the banner of its latest task, and prompt what it waits to ask the operator there.
	task   event.Task
	prompt *gate.Prompt
	// effects holds what delegate_facts has done to it since its last reply.
	effects []*gate.Effect
	told    told
}

// told is how much a host's agent has been told, so that it hears of each change once.
type told struct {
	viewVersion, inventoryVersion int
	// changes counts the changes to the inventory.
	changes int
	// units holds, for each play, the compiler's mark of the units that a temporary agent has.
	units map[int]int
}

// inPlay reports whether the host is a member of the current batch, and has not left.
func (h *host) inPlay() bool { return h.member != nil && h.member.Phase != gates.Left }

// hostTable holds hosts by name.
type hostTable map[string]*host

// get returns the host of a name, and adds it if it is new.
func (t hostTable) get(name string) *host {
	if t[name] == nil {
		t[name] = &host{name: name}
	}
	return t[name]
}

// isOut reports whether a host has failed or was unreachable in an earlier batch or play.
func (t hostTable) isOut(name string) bool {
	h := t.get(name)
	return h.failed || h.unreachable
}

// enrolledAreGone reports whether every enrolled agent that has come has also gone.
func (t hostTable) enrolledAreGone() bool {
	for _, h := range t {
		if h.came && !h.temporary && h.gone == "" {
			return false
		}
	}
	return true
}
