package executor

import (
	"maps"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/wire"
)

var wayFormat = wire.Format{Name: "way", Version: 1}

// A way is how a host came to a task.
type way struct {
	// Scopes lists the blocks, imports, includes and roles around it, the outermost first.
	Scopes []savedScope `cbor:"1,keyasint,omitempty"`
	// Public lists the roles that earlier includes have shown to the whole play.
	Public []savedScope `cbor:"2,keyasint,omitempty"`
}

func (e *Executor) encodeWay(s *scope) ([]byte, error) {
	table := scopeTable{numbers: map[*scope]int{}}
	table.number(s)
	w := way{Scopes: table.saved}
	for _, role := range e.play.roles {
		if role.task.Kind == play.IncludeRole && !role.use.Private {
			w.Public = append(w.Public, savedScope{Use: &play.RoleUse{Role: role.use.Role, From: role.use.From}})
		}
	}
	return wayFormat.Marshal(w)
}

// retrace follows the way that a guest describes, and returns the task's scope.
func (g *guest) retrace(task *play.Task) (*scope, error) {
	e, p := g.e, g.e.play
	astray := g.refuse("the release does not lead that host to it")
	var w way
	if err := wayFormat.Unmarshal(g.request.Scopes, &w); err != nil || len(w.Scopes) == 0 || len(w.Scopes) > maxWay || w.Scopes[0].Task != p.Root.ID {
		return nil, astray
	}
	s := e.newScope(nil, p.Root, nil, nil)
	e.adoptRoles(p.Root.Body, s, nil, nil)
	for _, public := range w.Public {
		if public.Use == nil || p.Units.Roles[public.Use.Role] == nil {
			return nil, astray
		}
		e.export(&scope{use: public.Use})
	}
	var files []string // those that the include at s can have brought in
	handler := false
	for i, entry := range append(w.Scopes[1:], savedScope{Task: task.ID}) {
		link := e.task(p.Play, entry.Task)
		tasks, handlers := e.entries(s, files)
		switch {
		case link == nil:
			return nil, astray
		case holds(handlers, link):
			handler = true
		case !holds(tasks, link) && (link.Include == nil || link.Include.Apply != s.task):
			return nil, astray
		}
		if i == len(w.Scopes)-1 {
			break
		}
		if link.Include == nil {
			s, files = e.newScope(s, link, link.Role, nil), []string{link.Unit}
			continue
		}
		var ok bool
		if s, files, ok = g.include(s, link, entry); !ok {
			return nil, astray
		}
	}
	if !handler && !value.HasTemplate(value.NewList(e.gathered(task, s, play.Tags)...)) {
		if selected, _ := e.selected(task, s); !selected {
			return nil, astray
		}
	}
	return s, nil
}

// maxWay is above what the limits on nesting let a host come to.
const maxWay = 8 * MaxIncludeDepth

// entries returns the tasks and the handlers that can stand directly within a scope.
func (e *Executor) entries(s *scope, files []string) (tasks, handlers []*play.Task) {
	units := &e.play.Units
	tasks = slices.Concat(s.task.Body, s.task.Rescue, s.task.Always)
	for _, key := range files {
		if file := units.TaskFiles[key]; file != nil {
			tasks = append(tasks, file.Tasks...)
		}
	}
	if s.use != nil {
		tasks = slices.Concat(tasks, s.role.Dependencies, units.RoleTasks(s.use))
		if file := units.TaskFiles[s.role.Parts[s.use.From.Key(play.Handlers)]]; file != nil {
			handlers = file.Tasks
		}
	} else if s.task == e.play.Root {
		handlers = e.play.Handlers
	}
	return tasks, handlers
}

func holds(list []*play.Task, task *play.Task) bool {
	return slices.ContainsFunc(list, func(entry *play.Task) bool {
		return entry == task || (entry.Include != nil && entry.Include.Apply == task)
	})
}

// include goes through a dynamic include as the guest says it did. What the guest's
// tasks can set may have changed since then, so its word counts where the loop, the
// condition or the name rests on that. Everything else is evaluated here.
func (g *guest) include(parent *scope, link *play.Task, entry savedScope) (s *scope, files []string, ok bool) {
	e := g.e
	at := parent
	if parent.task == link.Include.Apply {
		at = parent.parent
	}
	a := e.newAttempt(&step{task: link, scope: at}, g.host)
	watch := &watched{Source: a.vars.Magic, lent: g.lent}
	a.vars.Magic = watch
	var item *value.Dict
	if link.Loop != nil {
		if item, ok = g.ownItem(a, entry.Item); !ok && !watch.moved {
			return nil, nil, false
		}
		a = a.with(item, nil)
	}
	if watch.moved = false; g.lent != nil {
		if r, err := a.unmet(); (r != nil || err != nil) && !watch.moved {
			return nil, nil, false
		}
	}
	watch.moved = false
	in, named := g.named(a)
	named = named && !watch.moved
	choices := slices.Collect(maps.Values(link.Include.Choices))
	if g.lent == nil {
		choices = slices.Concat(slices.Collect(maps.Keys(e.play.Units.TaskFiles)), slices.Collect(maps.Keys(e.play.Units.Roles)))
	}
	if named {
		choices = []string{in.Unit}
	}
	if link.Kind == play.IncludeTasks {
		return e.newScope(parent, link, nil, item), choices, true
	}
	use := entry.Use
	if use == nil || !slices.Contains(choices, use.Role) || e.play.Units.Roles[use.Role] == nil {
		return nil, nil, false
	}
	if use.Params = nil; named {
		use = in.Use
	}
	return e.newScope(parent, link, use, item), nil, true
}

// named returns what an include brings in by this host's own reckoning.
func (g *guest) named(a *attempt) (in inclusion, ok bool) {
	if g.lent == nil {
		return in, false
	}
	r, err := a.inclusion()
	if err != nil {
		return in, false
	}
	in = r.Inclusions[0]
	return in, g.e.loadInclusion(a.task, &in) == nil
}

// watched notes whether a variable is read that can change in the course of a run.
type watched struct {
	vars.Source
	lent  *play.Grant
	moved bool
}

func (w *watched) Lookup(name string) (value.Value, bool) {
	w.moved = w.moved || w.lent == nil || w.lent.Has(name) || strings.HasPrefix(name, "ansible_") ||
		name == "hostvars" || name == "play_hosts" || name == "vars"
	return w.Source.Lookup(name)
}
