package gates

import (
	"testing"

	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// waitingHosts is a fleet in which every host waits at a request.
type waitingHosts struct {
	Delegations
	conversations map[string]*Conversation
	awaited       map[string]uint64
}

func newWaitingHosts() *waitingHosts {
	w := &waitingHosts{conversations: map[string]*Conversation{}, awaited: map[string]uint64{}}
	w.Delegations = Delegations{Hosts: w, Count: new(uint64)}
	return w
}

func (w *waitingHosts) Conversation(host string) *Conversation {
	if w.conversations[host] == nil {
		w.conversations[host] = &Conversation{Open: true}
	}
	return w.conversations[host]
}

func (w *waitingHosts) Awaits(host string, id uint64) bool { return w.awaited[host] == id }

func (w *waitingHosts) Answer(host string, reply *gate.Reply) { w.Conversation(host).Answer = reply }

func (w *waitingHosts) delegate(from, to string) *gate.Delegation {
	d := &gate.Delegation{To: to}
	w.Accept(d, from)
	w.awaited[from] = d.ID
	w.Queue(d, to)
	return d
}

func (w *waitingHosts) next(host string) *gate.Reply { return w.Conversation(host).Next() }

func TestARequesterCannotFillTheControllersFields(t *testing.T) {
	d := &gate.Delegation{ID: 99, From: "admin", Inventory: value.NewDict(), Units: &play.Units{}, Grant: &play.Grant{Facts: true}}
	newWaitingHosts().Accept(d, "web")
	if d.ID != 1 || d.From != "web" || d.Inventory != nil || d.Units != nil || d.Grant != nil {
		t.Errorf("got %+v", d)
	}
}

func TestHostsThatDelegateToEachOtherBothGetAnAnswer(t *testing.T) {
	w := newWaitingHosts()
	toB, toA := w.delegate("a", "b"), w.delegate("b", "a")
	if w.next("a").Serve != toA || w.next("b").Serve != toB {
		t.Fatal("they were not handed each other's tasks")
	}
	w.Complete("a", &gate.DelegationResult{ID: toA.ID})
	if reply := w.next("b"); reply != nil {
		t.Fatalf("b was sent %+v while it served", reply)
	}
	w.Complete("b", &gate.DelegationResult{ID: toB.ID})
	if w.next("a").Served.ID != toB.ID || w.next("b").Served.ID != toA.ID {
		t.Error("they did not get their own results")
	}
}

func TestAResultCountsOnlyForTheTaskThatWasHandedOut(t *testing.T) {
	w := newWaitingHosts()
	first, second := w.delegate("a", "lb"), w.delegate("b", "lb")
	w.Complete("lb", &gate.DelegationResult{ID: first.ID})
	w.next("lb")
	w.Complete("lb", &gate.DelegationResult{ID: second.ID})
	w.Complete("other", &gate.DelegationResult{ID: first.ID})
	if w.next("a") != nil || w.next("b") != nil {
		t.Error("a requester was answered")
	}
}

func TestALateResultDoesNotAnswerALaterRequest(t *testing.T) {
	w := newWaitingHosts()
	former := w.delegate("a", "lb")
	w.next("lb")
	w.delegate("a", "db")
	w.Complete("lb", &gate.DelegationResult{ID: former.ID})
	if reply := w.next("a"); reply != nil {
		t.Errorf("a was sent %+v", reply)
	}
}

func TestEveryRequesterHearsThatItsDelegateIsGone(t *testing.T) {
	w := newWaitingHosts()
	w.delegate("a", "lb")
	w.delegate("b", "lb")
	w.next("lb")
	w.GiveUpAll("lb", "it is off")
	if w.next("a").Served.Unreachable != "it is off" || w.next("b").Served.Unreachable != "it is off" {
		t.Error("they were not told why")
	}
	if c := w.Conversation("lb"); c.Serving || len(c.Delegations) > 0 {
		t.Errorf("the delegate still has %+v", c)
	}
}

func TestOnlyATaskThatHasNotBegunIsWithdrawn(t *testing.T) {
	w := newWaitingHosts()
	begun := w.delegate("a", "lb")
	w.delegate("b", "lb")
	w.next("lb")
	c := w.Conversation("lb")
	if c.Withdraw("a") || !c.Withdraw("b") || len(c.Delegations) != 1 || c.Delegations[0] != begun {
		t.Errorf("the delegate has %+v", c.Delegations)
	}
}
