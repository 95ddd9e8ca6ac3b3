package needs

import (
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// DerivedFromOnce lists the run_once set_fact tasks that work something out from the results of
// run_once tasks, and from nothing in which the play's hosts differ.
func (a *Analysis) DerivedFromOnce() (derived []*ReachedTask) {
	isForAll := map[string]bool{}
	tellsOfChange := map[string]bool{}
	for _, task := range a.Tasks {
		for _, name := range task.Sets.Names {
			wasForAll, isKnown := isForAll[name]
			isForAll[name] = task.May(play.RunOnce) && (wasForAll || !isKnown)
		}
		if name := task.Keywords.Get(play.Register); name != nil && task.May(play.RunOnce) {
			tellsOfChange[value.Text(name)] = true
		}
	}
	mayDiffer := func(name string) bool { return !isForAll[name] && a.analyser.mayDiffer(name) }
	for count := -1; count < len(derived); {
		count = len(derived)
		for _, task := range a.Tasks {
			if slices.Contains(derived, task) || !isPlainOnceSetter(task) {
				continue
			}
			reads := task.readsWithConditions()
			if slices.ContainsFunc(reads, func(name string) bool { return tellsOfChange[name] }) && !slices.ContainsFunc(reads, mayDiffer) {
				derived = append(derived, task)
				for _, name := range task.Sets.Names {
					tellsOfChange[name] = true
				}
			}
		}
	}
	return derived
}

func isPlainOnceSetter(task *ReachedTask) bool {
	runsOnce, _ := value.ParseBool(task.Keyword(play.RunOnce))
	asksOutside := task.Varies || task.leavesProject || task.readsEnvironment || task.readsAnything
	hasMore := task.Handler || task.Keyword(play.DelegateTo) != nil || task.Keywords.Get(play.Register) != nil
	return runsOnce && task.Traits().Store == catalog.AsSet && !asksOutside && !hasMore
}

// readsWithConditions names what a task reads, with what the blocks and imports around it do.
func (t *ReachedTask) readsWithConditions() []string {
	reads := t.reads
	for at := t.Outer; at != nil && at.Outer != nil; at = at.Outer {
		if at.Include == nil {
			reads = slices.Concat(reads, at.reads)
		}
	}
	// Every task is taken to read those that say how a module runs.
	return slices.DeleteFunc(slices.Clone(reads), func(name string) bool {
		return slices.Contains(magic.Implicit(), name) || slices.Contains(magic.AddressVars(), name)
	})
}

// mayDiffer reports whether a variable can have other values on two of the play's hosts.
func (a *analyser) mayDiffer(name string) bool {
	if variable := magic.Find(name); variable != nil {
		return variable.PerHost || variable.Known == magic.InRun
	}
	setsIt := func(earlier *analyser) bool { return earlier.variables.settable[name] }
	if strings.HasPrefix(name, "ansible_") || a.variables.settable[name] || slices.ContainsFunc(a.files.analysed, setsIt) {
		return true
	}
	return a.variables.inInventory[name] && slices.ContainsFunc(a.hosts, func(host string) bool {
		first := get(a.variables.inventory[a.hosts[0]], name)
		return a.gains.values[host][name] != nil || !value.Equal(first, get(a.variables.inventory[host], name))
	})
}
