package needs

import (
	"maps"
	"slices"

	"krikri/controller/compile"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Site is a task, as it is reached through the blocks, roles and includes around it.
type Site struct {
	*play.Task
	Outer   *Site
	Handler bool
	// Rescuing is set within a rescue part.
	Rescuing bool

	// Delegates holds, for each host, the hosts that the task may be delegated to.
	// Those under the empty name hold for all.
	Delegates map[string][]string
	// Lookups names the lookups that the task can call.
	Lookups []string
	// ReadsPeers is set if it reads hostvars of other hosts, and ReadsFleet if it
	// reads groups or the play's hosts.
	ReadsPeers, ReadsFleet bool
	// Outside holds the absolute paths that it reads as if on the control machine.
	Outside []string
	// Groups holds the patterns of the groups that it can make, and Added those of the hosts.
	Groups, Added []string
}

// Keyword returns the nearest value that the task has or inherits, or nil.
func (s *Site) Keyword(name play.Keyword) value.Value {
	for at := s; at != nil; at = at.Outer {
		if v := at.Keywords.Get(name); v != nil && (at == s || at.Include == nil) {
			return v
		}
	}
	return nil
}

// May reports whether a boolean or numeric keyword can be on.
func (s *Site) May(name play.Keyword) bool {
	v := s.Keyword(name)
	truth, ok := value.ParseBool(v)
	return truth || (!ok && value.Truth(v))
}

// Conditional reports whether anything may keep the task from running.
func (s *Site) Conditional() bool {
	for at := s; at != nil; at = at.Outer {
		never := slices.ContainsFunc(play.AsList(at.Keywords.Get(play.Tags)), func(tag value.Value) bool { return value.Text(tag) == "never" })
		if at.Handler || at.Rescuing || never || at.Keywords.Get(play.When) != nil || (at.Loop != nil && value.HasTemplate(at.Loop.Terms.Value)) {
			return true
		}
	}
	return false
}

// sites walks the play. A file is walked once for each way of being reached that
// differs in what matters to a release.
func sites(p *compile.Play) (all []*Site) {
	type way struct {
		unit                               string
		delegate                           string
		once, throttle, fatal, conditional bool
	}
	seen := map[way]bool{}
	fresh := func(unit string, at *Site) bool {
		inner := &Site{Task: &play.Task{}, Outer: at}
		w := way{unit, value.Repr(inner.Keyword(play.DelegateTo)), inner.May(play.RunOnce), inner.May(play.Throttle),
			inner.May(play.AnyErrorsFatal), inner.Conditional()}
		was := seen[w]
		seen[w] = true
		return !was
	}
	add := func(tasks []*play.Task, outer *Site, handler, rescuing bool) {
		for _, task := range tasks {
			all = append(all, &Site{Task: task, Outer: outer, Handler: handler || (outer != nil && outer.Handler), Rescuing: rescuing})
		}
	}
	addFile := func(key string, at *Site, handler bool) {
		if file := p.Units.TaskFiles[key]; file != nil && fresh(key, at) {
			add(file.Tasks, at, handler, false)
		}
	}
	addRole := func(key string, parts []string, at *Site) {
		role := p.Units.Roles[key]
		if fresh(key, at) {
			add(role.Dependencies, at, false, false)
			for _, entry := range sortedKeys(role.Checks) {
				add([]*play.Task{role.Checks[entry]}, at, false, false)
			}
		}
		for _, part := range parts {
			addFile(role.Parts[part], at, part[0] == 'h')
		}
	}
	add([]*play.Task{p.Root}, nil, false, false)
	add(p.Handlers, all[0], true, false)
	for i := 0; i < len(all); i++ {
		at := all[i]
		add(slices.Concat(at.Body, at.Always), at, false, false)
		add(at.Rescue, at, false, true)
		addFile(at.Unit, at, false)
		if at.Kind == play.ImportRole {
			addRole(at.Role.Role, []string{at.Role.From.Key(play.Tasks), at.Role.From.Key(play.Handlers)}, at)
		}
		if at.Include == nil {
			continue
		}
		within := at
		if at.Include.Apply != nil {
			within = &Site{Task: at.Include.Apply, Outer: at, Handler: at.Handler}
			all = append(all, within)
		}
		for _, name := range sortedKeys(at.Include.Choices) {
			if key := at.Include.Choices[name]; at.Kind == play.IncludeTasks {
				addFile(key, within, false)
			} else {
				addRole(key, includedParts(p.Units.Roles[key], at.Task), within)
			}
		}
	}
	return all
}

// includedParts lists the parts of a role that an include_role may load.
func includedParts(role *play.Role, task *play.Task) []string {
	if value.HasTemplate(value.NewList(get(task.Args, "tasks_from"), get(task.Args, "handlers_from"))) {
		return sortedKeys(role.Parts)
	}
	from := task.Role.With(task.Args, true).From
	return []string{from.Key(play.Tasks), from.Key(play.Handlers)}
}

func sortedKeys[K ~string, T any](m map[K]T) []K {
	return slices.Sorted(maps.Keys(m))
}
