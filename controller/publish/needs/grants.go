package needs

import (
	"maps"
	"slices"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// grant notes what a task lets its host bring about on others.
func (a *analyser) grant(site *Site) {
	grants, sets := &a.Grants, a.sets(site.Task)
	grants.Own.Add(sets)
	if site.May(play.RunOnce) || site.May(play.DelegateFacts) || catalog.Of(site.Module).Once {
		grants.OnPeers.Add(sets)
	}
	if name := site.Keyword(play.Register); name != nil {
		registered := play.Grant{Names: []string{value.Text(name)}}
		if grants.Own.Add(registered); site.May(play.RunOnce) || catalog.Of(site.Module).Once {
			grants.OnPeers.Add(registered)
		}
	}
	switch meta := value.Text(get(site.Args, kv.Raw)); {
	case len(site.Rescue) > 0:
		grants.Own.Add(play.Grant{Names: []string{"ansible_failed_result", "ansible_failed_task"}})
	case site.Kind == play.Meta:
		grants.OnPeers.Facts = grants.OnPeers.Facts || meta == "clear_facts"
		grants.Steers = grants.Steers || meta == "end_play" || meta == "end_batch" || meta == "clear_host_errors"
	case site.Module == catalog.Builtin+"group_by":
		grants.GroupsHosts = true
	case site.Module == catalog.Builtin+"add_host":
		grants.AddsHosts = true
		grants.Added.Add(a.keys(site.Task))
		grants.Added.Add(play.Grant{Names: []string{"ansible_ssh_port"}})
	}
}

// sets returns the variables and facts that a task's action can set.
func (a *analyser) sets(task *play.Task) (sets play.Grant) {
	traits := catalog.Of(task.Module)
	switch {
	case task.Kind != play.Module && task.Kind != play.Gather:
	case traits.Store == catalog.AsSet:
		return a.keys(task)
	case traits.Store == catalog.AsIncluded && task.Args.Has("name"):
		return a.named(task, get(task.Args, "name"))
	case traits.Store == catalog.AsIncluded:
		for _, file := range a.Play.Units.VarsFiles {
			for name := range file.Vars.Named() {
				if a.settable[name] {
					sets.Names = append(sets.Names, name)
				}
			}
		}
	case task.Module == "" || task.Library != "":
		sets.Facts = true
	default:
		sets.Patterns, sets.Facts = traits.OtherFacts, traits.GivesFacts
	}
	return sets
}

// keys returns the names that a task's arguments can have.
func (a *analyser) keys(task *play.Task) (keys play.Grant) {
	if len(task.ArgsFrom) > 0 {
		return play.Grant{Patterns: []string{"*"}}
	}
	for _, key := range task.Args.Keys() {
		keys.Add(a.named(task, key))
	}
	return keys
}

// named returns the names that a text can come to.
func (a *analyser) named(task *play.Task, written value.Value) (names play.Grant) {
	if !value.HasTemplate(written) {
		return play.Grant{Names: []string{value.Text(written)}}
	}
	asShell := strings.NewReplacer(wildcard, "*", "[", "[[]", "*", "[*]", "?", "[?]")
	for _, name := range a.anyHost(task, a.stored(written)) {
		if IsPattern(name) {
			names.Patterns = append(names.Patterns, asShell.Replace(name))
		} else {
			names.Names = append(names.Names, name)
		}
	}
	return names
}

// followWays gives each block, import, include and role that leads to a delegated
// task the variables that decide whether, and how, a host goes through it. The
// delegate checks that again.
func (a *analyser) followWays() {
	if len(a.served) == 0 {
		return
	}
	outer, queue := map[*play.Task][]*play.Task{}, a.served
	for _, task := range a.Play.Tasks() {
		for _, inner := range a.within(task) {
			outer[inner] = append(outer[inner], task)
		}
	}
	a.Served = map[*play.Task]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		a.Served[queue[0]] = true
		for _, task := range append(outer[queue[0]], a.Play.Root) {
			if a.Served[task] {
				continue
			}
			a.Served[task], queue = true, append(queue, task)
			in := a.newInspection(&Site{Task: task})
			in.want = Delegated
			in.value(task.Keywords.Get(play.When), true, nil)
			if task.Include != nil {
				in.value(task.Args, false, nil)
			}
			if task.Include != nil && task.Include.Apply != nil {
				in.value(task.Include.Apply.Keywords.Get(play.When), true, nil)
			}
			if task.Loop != nil {
				in.loop()
			}
			if task == a.Play.Root {
				in.play()
			}
			task.Reads = sortedKeys(in.reads)
		}
	}
}

// within returns the tasks that can stand directly within a task.
func (a *analyser) within(task *play.Task) []*play.Task {
	units := &a.Play.Units
	tasks, keys := slices.Concat(task.Body, task.Rescue, task.Always), []string{task.Unit}
	if task.Kind == play.ImportRole {
		keys = append(keys, task.Role.Role)
	}
	if task.Include != nil {
		keys = slices.AppendSeq(keys, maps.Values(task.Include.Choices))
	}
	for _, key := range keys {
		if role := units.Roles[key]; role != nil {
			tasks, keys = append(tasks, role.Dependencies...), slices.AppendSeq(keys, maps.Values(role.Parts))
		}
	}
	for _, key := range keys {
		if file := units.TaskFiles[key]; file != nil {
			tasks = append(tasks, file.Tasks...)
		}
	}
	return tasks
}
