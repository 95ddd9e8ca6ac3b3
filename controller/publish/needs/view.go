package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/lookups"
	projectfiles "krikri/internal/project"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// maxLoopDepth bounds how many loops deep the items of one are traced to those of another.
const maxLoopDepth = 3

// A view is the variables as one task sees them on one host.
type view struct {
	*evaluator
	task *play.Task
	// host is a host's name, AnyHost or ownHost.
	host string
	// hostSpecific names the variables that have been read and can differ between
	// hosts. The copies of a view share it.
	hostSpecific *[]string
	// loopDepth counts the loops whose terms are being evaluated. Terms cannot see their loop's variable.
	loopDepth int
	// atPublisher is set if magic variables are to give the publisher's own paths, with no mark.
	atPublisher bool
	// isInventoryFixed is set if group_by and add_host are taken to change nothing but the variables of gains.
	isInventoryFixed bool
	// unsettled holds the patterns of variables that may have a value which no definition tells.
	unsettled []string
}

func (v view) isUnsettled(name string) bool {
	isItem := v.task.Loop != nil && name == v.task.Loop.Var()
	return slices.ContainsFunc(v.unsettled, func(pattern string) bool {
		return pattern == name || (Matches(pattern, name) && magic.Find(name) == nil && !isItem)
	})
}

// mayInventoryChange reports whether the hosts and groups can differ from the inventory's.
func (v view) mayInventoryChange() bool { return v.files.InventoryChanges && !v.isInventoryFixed }

func (e *evaluator) newView(task *play.Task, host string) view {
	return view{evaluator: e, task: task, host: host, hostSpecific: new([]string)}
}

// values returns the values that a variable may have. It returns nil if it may have
// any, and an empty list if it is undefined.
func (v view) values(name string) []value.Value {
	if v.isUnsettled(name) {
		return nil
	}
	if v.task.Loop != nil && v.loopDepth == 0 && name == v.task.Loop.Var() {
		return v.items(v.task)
	}
	if variable := magic.Find(name); variable != nil && !variable.Weak {
		if values, defined := v.magicValues(variable); defined {
			return values
		}
	}
	if extra, ok := v.project.ExtraVars.Get(name); ok {
		return []value.Value{extra}
	}
	return v.ordinaryValues(name)
}

func (v view) ordinaryValues(name string) []value.Value {
	vars := v.variables
	mayBeFact := strings.HasPrefix(name, "ansible_") && !vars.inInventory[name]
	if mayBeFact || vars.unknowable[name] {
		return nil
	}
	// An include's own vars beat all that no task sets.
	if own, ok := v.task.Vars.Get(name); ok && v.task.Include != nil && !vars.settable[name] {
		return []value.Value{own}
	}
	var values []value.Value
	for _, defined := range vars.definitions[name] {
		if defined.hosts == nil {
			values = append(values, defined.value)
		}
	}
	if vars.inInventory[name] {
		v.noteHostSpecific(name)
		if own, ok := vars.inventory[v.host].Get(name); ok {
			values = append(values, own)
		}
		values = append(values, v.gains.values[v.host][name]...)
	}
	for _, include := range vars.includeLoops[name] {
		if include == v.task {
			continue
		}
		items := v.items(include)
		if items == nil {
			return nil
		}
		values = append(values, items...)
	}
	return values
}

// magicValues is values for a magic variable. Where it is not defined, an ordinary
// variable of that name counts.
func (v view) magicValues(variable *magic.Variable) (values []value.Value, defined bool) {
	switch {
	case variable.Known == magic.InRun:
		return nil, true
	case variable.Known == magic.UnlessInventoryChanges && v.mayInventoryChange():
		return nil, true
	case variable.PerHost && v.host == ownHost:
		return v.ownHostValues(variable), true
	case variable.PerHost:
		v.noteHostSpecific(variable.Name)
		if !v.knowsHost(variable) {
			return nil, true
		}
	}
	computed := v.compute(variable)
	if variable.Known == magic.ByRoute {
		return anyRoute(computed), true
	}
	return []value.Value{computed}, computed != nil
}

// knowsHost reports whether the view has what a variable takes from its host.
func (v view) knowsHost(variable *magic.Variable) bool {
	if v.host == AnyHost {
		return false
	}
	return !variable.FromHostName || !v.files.IsPool(v.host)
}

// compute returns what the agent will compute for a magic variable, or nil.
func (v view) compute(variable *magic.Variable) value.Value {
	inputs := v.magic
	if v.atPublisher {
		inputs.Paths = &projectfiles.Tree{}
	}
	inputs.Host = v.host
	inputs.HostVars = v.variables.inventory[v.host]
	if !variable.PerHost {
		inputs.Task = v.task
		inputs.Role = v.within.RolesAround(v.task)
	}
	return variable.Value(&inputs)
}

// ownHostValues gives ownHost for a variable that is the host's name on every host
// of the play, and nil for any other.
func (v view) ownHostValues(variable *magic.Variable) []value.Value {
	if !variable.FromHostName {
		return nil
	}
	differs := func(host string) bool {
		v.host = host
		return v.knowsHost(variable) && value.Text(v.compute(variable)) != host
	}
	if variable.Name != magic.Hostname && slices.ContainsFunc(v.hosts, differs) {
		return nil
	}
	return []value.Value{value.Str(ownHost)}
}

// anyRoute returns lists that stand for every list of some of a list's items: each
// item alone, and each item at each index. whole is nil if the variable is undefined.
func anyRoute(whole value.Value) []value.Value {
	list, _ := whole.(*value.List)
	items := list.Items()
	lists := []value.Value{}
	for i, item := range items {
		rotated := slices.Concat(items[i:], items[:i])
		lists = append(lists, value.NewList(item), value.NewList(rotated...))
	}
	return lists
}

func (v view) noteHostSpecific(name string) { *v.hostSpecific = appendNew(*v.hostSpecific, name) }

// dependsOnHost reports whether anything that has been read can differ between hosts.
func (v view) dependsOnHost() bool { return len(*v.hostSpecific) > 0 }

// signature is the same for two hosts that agree in all that has been read.
func (v view) signature() string {
	var signature strings.Builder
	for _, name := range *v.hostSpecific {
		signature.WriteString(value.Repr(v.hostValue(name)))
		for _, gained := range v.gains.values[v.host][name] {
			signature.WriteByte(1)
			signature.WriteString(value.Repr(gained))
		}
		signature.WriteByte(0)
	}
	return signature.String()
}

// hostValue returns the host's own value of a variable, or nil.
func (v view) hostValue(name string) value.Value {
	if variable := magic.Find(name); variable != nil && variable.PerHost {
		if !v.knowsHost(variable) {
			return nil
		}
		return v.compute(variable)
	}
	if own, ok := v.variables.inventory[v.host].Get(name); ok {
		return own
	}
	return nil
}

// inLoopTerms returns the view from within the terms of a task's loop.
func (v view) inLoopTerms(task *play.Task) view {
	v.task = task
	v.loopDepth++
	return v
}

// items returns what the variable of a task's loop may be, or nil if it may be anything.
func (v view) items(task *play.Task) []value.Value {
	if v.loops == nil {
		return v.evaluateItems(task)
	}
	key := loopKey{task, v.host, v.loopDepth, v.atPublisher}
	loop, known := v.loops[key]
	if !known {
		apart := v
		apart.hostSpecific = new([]string)
		loop.items = slices.Clip(apart.evaluateItems(task))
		loop.hostSpecific = *apart.hostSpecific
		v.loops[key] = loop
	}
	for _, name := range loop.hostSpecific {
		v.noteHostSpecific(name)
	}
	return loop.items
}

// A loopKey is a task's loop, with all that its items depend on.
type loopKey struct {
	task        *play.Task
	host        string
	depth       int
	atPublisher bool
}

// An evaluatedLoop is a loop's items, and the host-specific variables that were read for them.
type evaluatedLoop struct {
	items        []value.Value
	hostSpecific []string
}

func (v view) evaluateItems(task *play.Task) []value.Value {
	if v.loopDepth > maxLoopDepth {
		return nil
	}
	all := []value.Value{}
	for _, terms := range v.stored(task.Loop.Terms.Value)(v.inLoopTerms(task)) {
		items, known := loopItems(task, terms)
		if !known {
			return nil
		}
		all = append(all, items...)
	}
	return all
}

// loopItems returns the items that a task's loop can make of evaluated terms.
func loopItems(task *play.Task, terms value.Value) (items []value.Value, known bool) {
	list := play.AsList(terms)
	lookup := lookups.Find(task.Loop.Lookup)
	if lookup != nil && lookup.Reads.Input == lookups.FirstFound {
		return firstFoundItems(task, list), true
	}
	// A text with a wildcard may prove to be a list of anything.
	if text, isText := terms.(value.String); isText && IsPattern(text.Text) {
		return nil, false
	}
	switch {
	case task.Loop.Lookup == "":
		return list, true
	case lookup == nil:
		return nil, false
	case lookup.Reads.Input == lookups.Glob:
		for _, glob := range list {
			items = append(items, value.Str(fromGlob(value.Text(glob))))
		}
		return items, true
	}
	return lookup.PossibleItems(list)
}

// firstFoundItems returns the names that with_first_found tries. In a run the item is
// the path that was found, which may lie in a subfolder where its user would not look.
// So each name is also given under that subfolder.
func firstFoundItems(task *play.Task, terms []value.Value) []value.Value {
	// A term of the wrong type fails in the run. The names beside it still count.
	tried, _, _ := jinja.FirstFound(terms, nil)
	subfolder := lookups.LoopSubfolder(task.Module)
	var items []value.Value
	for _, name := range tried {
		items = append(items, value.Str(name))
		if filepath.IsLocal(name) && !ospath.IsRooted(name) && !strings.HasPrefix(name, subfolder+"/") {
			items = append(items, value.Str(subfolder+"/"+name))
		}
	}
	return items
}
