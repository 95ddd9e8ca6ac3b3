package needs

import (
	"maps"
	"strings"

	"krikri/internal/ansible/kv"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// grants returns what a task lets its host bring about, on itself and on others.
func (e *evaluator) grants(task *ReachedTask) play.Grants {
	var grants play.Grants
	traits := task.Traits()
	once := traits.Once || task.May(play.RunOnce)

	set := e.setBy(task.Task)
	grants.Own.Add(set)
	if once || task.May(play.DelegateFacts) {
		grants.OnPeers.Add(set)
	}
	if name := task.Keyword(play.Register); name != nil {
		registered := grantOf(value.Text(name))
		grants.Own.Add(registered)
		if once {
			grants.OnPeers.Add(registered)
		}
	}
	if len(task.Rescue) > 0 {
		grants.Own.Add(grantOf(magic.FailedResult, magic.FailedTask))
	}
	if task.Kind == play.Meta {
		meta := catalog.OfMeta(value.Text(get(task.Args, kv.Raw)))
		grants.OnPeers.Add(play.Grant{Facts: meta.ClearsFacts})
		grants.Steers = meta.EndsPlay || meta.ClearsErrors
	}
	grants.GroupsHosts = traits.GroupsHost
	grants.AddsHosts = traits.AddsHost
	if traits.AddsHost {
		grants.Added.Add(e.argumentNames(task.Task))
		grants.Added.Add(grantOf(catalog.AddedPort))
	}
	return grants
}

func grantOf(names ...string) play.Grant { return play.Grant{Names: names} }

// setBy returns the variables and facts that a task's action can set.
func (e *evaluator) setBy(task *play.Task) play.Grant {
	if task.Kind != play.Module && task.Kind != play.Gather {
		return play.Grant{}
	}
	traits := catalog.Of(task.Module)
	switch {
	case traits.Store == catalog.AsSet:
		return e.argumentNames(task)
	case traits.Store == catalog.AsIncluded && task.Args.Has("name"):
		return e.namesOf(task, get(task.Args, "name"))
	case traits.Store == catalog.AsIncluded:
		return e.includedNames()
	case isUnknownModule(task):
		// Nothing is known of this module, so it may give any fact.
		return play.Grant{Facts: true}
	}
	return play.Grant{Facts: traits.GivesFacts, Patterns: traits.OtherFacts}
}

// includedNames returns the variables that any include_vars of the play can set.
func (e *evaluator) includedNames() play.Grant {
	var included play.Grant
	for _, file := range e.within.Units.VarsFiles {
		for name := range file.Vars.Named() {
			if e.variables.settable[name] {
				included.Names = append(included.Names, name)
			}
		}
	}
	return included
}

// argumentNames returns the names that a task's arguments can have.
func (e *evaluator) argumentNames(task *play.Task) play.Grant {
	if len(task.ArgsFrom) > 0 {
		return play.Grant{Patterns: []string{"*"}}
	}
	var all play.Grant
	for _, key := range task.Args.Keys() {
		all.Add(e.namesOf(task, key))
	}
	return all
}

// namesOf returns the names that a text can come to.
func (e *evaluator) namesOf(task *play.Task, written value.Value) play.Grant {
	if !value.HasTemplate(written) {
		return grantOf(value.Text(written))
	}
	var all play.Grant
	for _, name := range e.allNames(task, e.stored(written)) {
		if IsPattern(name) {
			all.Patterns = append(all.Patterns, toGlob(name))
		} else {
			all.Names = append(all.Names, name)
		}
	}
	return all
}

// UnexplainedFacts returns the variables that tasks read and that the project defines nowhere,
// if a module can give any fact. Such a fact hides nothing of the author's, so it may reach a delegate.
func (f *Finder) UnexplainedFacts() play.Grant {
	read := map[string]bool{}
	hasUnknownModule := false
	for _, a := range f.analysed {
		for _, task := range a.Tasks {
			hasUnknownModule = hasUnknownModule || (task.Kind == play.Module && isUnknownModule(task.Task))
			for _, name := range task.reads {
				read[name] = magic.Find(name) == nil && !strings.HasPrefix(name, "ansible_")
			}
		}
	}
	for _, a := range f.analysed {
		for _, name := range a.variables.names() {
			delete(read, name)
		}
	}
	maps.DeleteFunc(read, func(_ string, mayBeFact bool) bool { return !mayBeFact || !hasUnknownModule })
	return grantOf(sortedKeys(read)...)
}

func isUnknownModule(task *play.Task) bool { return task.Module == "" || task.Library != "" }
