package standing

import (
	"slices"

	"krikri/internal/ansible/hosts"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

// PlanFormat is the format of a Plan.
var PlanFormat = wire.Format{Name: "gate-plan", Version: 1}

// Plan is what the controller knows of a standing release's plays.
type Plan struct {
	Plays []PlannedPlay `cbor:"1,keyasint,omitempty"`
	// Localhost is the host that stands for the control machine, if one does.
	Localhost string `cbor:"2,keyasint,omitempty"`
	// Graph is the inventory, if the hosts of a play depend on changes to it.
	Graph *hosts.Graph `cbor:"3,keyasint,omitempty"`
	// Sharing says which variables the plays read through hostvars.
	Sharing play.Sharing `cbor:"4,keyasint,omitzero"`
	// Marked is set if the tasks have their ties marked. Hosts then tell the moment of what
	// they do, ask where they read, and can serve without running the release.
	Marked bool `cbor:"5,keyasint,omitempty"`
	// Limited is set if --limit may leave out hosts that the plays are for.
	Limited bool `cbor:"6,keyasint,omitempty"`
	// CachesFacts is set if the project has a fact cache, so that facts need not be gathered to be read.
	CachesFacts bool `cbor:"7,keyasint,omitempty"`
	// Pools names the inventory's pools, also those that get no part of the release.
	Pools []string `cbor:"8,keyasint,omitempty"`
	// SetByTasks names those of the shared variables that a task can set.
	SetByTasks []string `cbor:"9,keyasint,omitempty"`
	// SecretReaders bounds who reads a peer's secrets, if GuardsSecrets is set.
	SecretReaders play.SecretReaders `cbor:"10,keyasint,omitempty"`
	GuardsSecrets bool               `cbor:"11,keyasint,omitempty"`
}

func (p *Plan) changesInventory() bool {
	return slices.ContainsFunc(p.Plays, func(planned PlannedPlay) bool { return planned.Changes })
}

// agentFor returns the host whose agent acts for an inventory name.
func (p *Plan) agentFor(name string) string {
	if hosts.IsLocalhost(name) && p.Localhost != "" {
		return p.Localhost
	}
	return name
}

// PlannedPlay is one play of a plan.
type PlannedPlay struct {
	Name string `cbor:"1,keyasint,omitempty"`
	// Hosts lists the hosts and pools that get the play, in running order. If it is
	// dynamic, those that Pattern then matches run it. Pattern is the play's hosts keyword.
	Hosts   []string   `cbor:"2,keyasint,omitempty"`
	Pattern string     `cbor:"3,keyasint,omitempty"`
	Gates   play.Gates `cbor:"4,keyasint,omitzero"`
	Serial  []string   `cbor:"5,keyasint,omitempty"`
	// MaxFail is max_fail_percentage, or negative if the play has none.
	MaxFail float64 `cbor:"6,keyasint,omitempty"`
	// Delegates lists the hosts and pools that its tasks may be delegated to.
	Delegates []string `cbor:"7,keyasint,omitempty"`
	// Local is set if it is for localhost too, and Changes if it can change the inventory.
	Local   bool   `cbor:"8,keyasint,omitempty"`
	Changes bool   `cbor:"9,keyasint,omitempty"`
	Order   string `cbor:"10,keyasint,omitempty"`
	// FactTargets lists the hosts to which its tasks may give facts.
	FactTargets []string `cbor:"11,keyasint,omitempty"`
	// Gives is set if it has a task with delegate_facts, whether or not any host runs it.
	Gives bool `cbor:"12,keyasint,omitempty"`
	// SpreadsOnce is set if a host can go past a run_once task of it that gives all hosts variables.
	SpreadsOnce bool `cbor:"14,keyasint,omitempty"`
	// ClearsErrors is set if it has a meta: clear_host_errors.
	ClearsErrors bool `cbor:"13,keyasint,omitempty"`
}
