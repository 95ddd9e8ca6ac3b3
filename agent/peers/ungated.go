package peers

import (
	"context"
	"errors"

	"krikri/agent/actions"
	"krikri/agent/job"
	"krikri/agent/vars"
	"krikri/internal/diag"
	"krikri/protocol/gate"
)

// Ungated returns the fleet of a standing release whose plays do not tie hosts together.
func Ungated(release *job.Release, run Run) *Fleet {
	f := newStandingFleet(release, run)
	hosts := ungatedHosts{view: f.View}
	f.Gates = ungatedGates{playlist: f.playlist}
	f.Hosts = hosts
	f.Requester.Carrier = hosts
	return f
}

// ungatedGates lets the host run its plays one after another, and never makes it wait.
type ungatedGates struct{ playlist *playlist }

func (g ungatedGates) NextPlay(_ context.Context, failed bool) (Play, error) {
	g.playlist.begun = true
	for !failed && !g.playlist.atEnd() {
		p := g.playlist.open()
		g.playlist.next++
		if g.playlist.selectsHost(p) {
			return p, nil
		}
	}
	return Play{}, ErrRunOver
}

func (ungatedGates) AwaitTask(context.Context, Play, Task) (Permit, error)        { return Permit{}, nil }
func (ungatedGates) ResumeTask(func())                                            {}
func (ungatedGates) EndTask(context.Context) error                                { return nil }
func (ungatedGates) RankIncludes(context.Context, Play, []Include) ([]int, error) { return nil, nil }
func (ungatedGates) AwaitEnd(context.Context, Play, bool) (Verdict, error)        { return Go, nil }
func (ungatedGates) LeavePlay(context.Context, Play, gate.LeavePlay) error        { return nil }
func (ungatedGates) Abort(context.Context, *diag.Error)                           {}

// ungatedHosts knows other hosts by the release alone. What the host does to them stays in its own view.
type ungatedHosts struct{ view *View }

func (h ungatedHosts) Peer(name, dir string) (vars.Host, error) { return h.view.peer(name, dir), nil }

func (h ungatedHosts) SetFacts(host string, values *gate.Values) { h.view.keepFacts(host, values) }

func (h ungatedHosts) ChangeInventory(_ context.Context, change gate.InventoryChange) (bool, error) {
	// A release holds the inventory as it was published, so there is nothing to refresh.
	if change.Refresh {
		return false, nil
	}
	if err := h.view.checkAdded(change); err != nil {
		return false, err
	}
	change.Moment = gate.Moment{Play: h.view.play, At: gate.End()}
	return h.view.change(change), nil
}

func (ungatedHosts) AddTotal(gate.Total) {}

// AgentOf implements delegation.Carrier. A release in which hosts delegate to each other has gates.
func (ungatedHosts) AgentOf(host string) (string, error) {
	return "", &actions.UnreachableError{Reason: host + " is not among the hosts of this release, so it has no agent to delegate to."}
}

// Carry implements delegation.Carrier.
func (ungatedHosts) Carry(context.Context, *gate.Delegation) (*gate.DelegationResult, error) {
	return nil, errors.New("cannot delegate in a release that has no gates")
}
