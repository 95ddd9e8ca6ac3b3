package needs

import (
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

const (
	wildcard = string(jinja.Wildcard)
	// inRelease starts a path that the agent resolves in the release, which tells it
	// from an absolute path on the host.
	inRelease = "/\x01"
	// self stands for the host's own name, whichever that is.
	self = "\x02"
)

// A definition is one value that a variable may have.
type definition struct {
	value value.Value
	// hosts lists those whose inventory holds it. It is nil for one from the play.
	hosts []string
}

type distinction struct{ name, text string }

func (a *analyser) define(name string, v value.Value) {
	key := distinction{name, value.Repr(v)}
	if a.distinct[key] == nil {
		a.distinct[key] = &definition{value: v}
		a.definitions[name] = append(a.definitions[name], a.distinct[key])
	}
}

func (a *analyser) defineAll(vars *value.Dict) {
	for name, v := range vars.Named() {
		a.define(name, v)
	}
}

// defineInventory notes a host's templates. Its plain values read nothing, and
// are looked up by host where they are wanted.
func (a *analyser) defineInventory(host string, vars *value.Dict) {
	for name, v := range vars.Named() {
		if a.inInventory[name] = true; !value.HasTemplate(v) {
			continue
		}
		key := distinction{name + " ", value.Repr(v)}
		if a.distinct[key] == nil {
			a.distinct[key] = &definition{value: v}
			a.definitions[name] = append(a.definitions[name], a.distinct[key])
		}
		a.distinct[key].hosts = append(a.distinct[key].hosts, host)
	}
}

// readDefinitions takes in the variables of what has been loaded since the last call.
func (a *analyser) readDefinitions() {
	for _, path := range sortedKeys(a.Play.Units.VarsFiles) {
		if !a.readVars[path] {
			a.readVars[path] = true
			a.defineAll(a.Play.Units.VarsFiles[path].Vars)
		}
	}
	tasks := a.Play.Tasks()
	for _, task := range tasks[a.defined:] {
		a.defineAll(task.Vars)
		if task.Role != nil {
			a.defineAll(task.Role.Params)
		}
		if name := task.Keywords.Get(play.Register); name != nil {
			a.unknowable[value.Text(name)], a.settable[value.Text(name)] = true, true
		}
		if len(task.Rescue) > 0 {
			a.settable["ansible_failed_task"], a.settable["ansible_failed_result"] = true, true
		}
		switch store := catalog.Of(task.Module).Store; {
		case store == catalog.AsSet:
			for name, v := range task.Args.Named() {
				// What a loop sets is made of that loop's items.
				if a.settable[name] = true; task.Loop != nil && value.HasTemplate(v) {
					a.unknowable[name] = true
				}
				a.define(name, v)
			}
		case store == catalog.AsIncluded && task.Args.Has("name"):
			name := value.Text(get(task.Args, "name"))
			a.unknowable[name], a.settable[name] = true, true
		case task.Include != nil && task.Loop != nil:
			a.includeLoops[loopVariable(task)] = append(a.includeLoops[loopVariable(task)], task)
		}
	}
	a.defined = len(tasks)
}

func loopVariable(task *play.Task) string {
	if name, ok := task.Loop.Control.Get("loop_var"); ok {
		return value.Text(name)
	}
	return "item"
}
