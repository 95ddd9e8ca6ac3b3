package live

import (
	"cmp"
	"errors"
	"path/filepath"

	"krikri/controller/compile"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/play"
)

// inventoryOf returns a host's inventory variables in the current play.
func (r *run) inventoryOf(name string) (*value.Dict, error) {
	return r.HostVars(cmp.Or(r.hosts.get(name).pool, name), r.play)
}

// peer returns what a reader may see of another host through hostvars.
func (r *run) peer(reader *host, name string) *gate.Peer {
	h := r.hosts.get(name)
	peer := &gate.Peer{Temporary: r.isTemporary(h)}
	earlier := r.Facts.Earlier(name)
	if earlier == nil {
		earlier = r.reportedFacts(h)
	}
	peer.IsWhole = earlier == nil || h.entered
	if !reader.temporary {
		shared := h.values.Shared(name, earlier, r.Builder.Sharing())
		peer.Values = shared.ForReader(r.Builder.SecretReaders(), r.Builder.ReaderName(cmp.Or(reader.pool, reader.name)), cmp.Or(h.pool, name))
		return peer
	}
	vars, err := r.inventoryOf(name)
	if err != nil {
		r.failure = err
	}
	peer.Values = h.values.Of(name, earlier)
	peer.Inventory = vars
	return peer
}

// reportedFacts returns the last facts of an enrolled host that --limit leaves out, and otherwise nil.
func (r *run) reportedFacts(h *host) *gate.Values {
	if h.reported != nil || r.Limit == "" || r.FlushCache || !r.Agents.Enrolled(h.name) {
		return h.reported
	}
	if r.inLimit == nil {
		names, err := r.QuietHosts([]string{hosts.All})
		r.failure = errors.Join(r.failure, err)
		r.inLimit = map[string]bool{}
		for _, name := range names {
			r.inLimit[name] = true
		}
	}
	if !r.inLimit[cmp.Or(h.pool, h.name)] {
		var err error
		h.reported, err = r.Agents.ReportedFacts(h.name)
		r.failure = errors.Join(r.failure, err)
	}
	return h.reported
}

// changeInventory makes a host's change, and reports whether that has changed anything.
func (r *run) changeInventory(h *host, change gate.InventoryChange) (changed bool) {
	r.fleet.inventoryVersion++
	switch {
	case change.Refresh:
		r.failure = errors.Join(r.failure, r.Inventory.Refresh())
		return false
	case change.IsGroupBy() && len(change.Groups) == 1:
		change.Host = h.name
		changed = r.Inventory.AddToGroup(h.name, change.Groups[0], change.Parents)
	default:
		if !r.Inventory.Graph().Has(change.Host) {
			r.fleet.add(change.Host)
		}
		changed = r.Inventory.AddHost(change.Host, change.Groups, change.Vars)
	}
	r.fleet.changes = append(r.fleet.changes, change)
	return changed
}

// load compiles what a temporary agent's task names. The agent shares this
// machine and its user, so it learns nothing that it could not read itself.
func (r *run) load(h *host, index int, load *gate.Load) *gate.Loaded {
	if !h.temporary || index < 0 || index >= len(r.Playbook.Plays) {
		return &gate.Loaded{Err: diag.Errorf(diag.Pos{}, "only a temporary agent may read from the project")}
	}
	p := r.Playbook.Plays[index]
	task := p.Task(load.Task)
	loaded := &gate.Loaded{}
	switch {
	case load.Vaulted != "":
		text, _, err := r.Loader.Read(load.Vaulted)
		return &gate.Loaded{Text: text, Err: diag.From(err)}
	case load.Vars != "":
		p.LoadVars(filepath.Clean(load.Vars))
	case task != nil && task.Kind == play.IncludeTasks:
		loaded.Key = p.FindTasks(task, load.Name)
	case task != nil && task.Kind == play.IncludeRole:
		loaded.Key = p.LoadRole(task, load.Name, load.From)
	}
	loaded.Units = newUnitsFor(h, p)
	return loaded
}

// newUnitsFor returns what has been compiled of a play since a temporary agent was last sent any.
func newUnitsFor(h *host, p *compile.Play) play.Units {
	units, mark := p.Since(h.told.units[p.Index])
	h.told.units[p.Index] = mark
	return units
}
