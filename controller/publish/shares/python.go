package shares

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// maxNamedHosts and maxNamedUses bound what the note on Python names, without -v.
const (
	maxNamedHosts = 5
	maxNamedUses  = 10
)

// pythonNeeds gathers, over all plays, which hosts need Python, for what, and at which places.
type pythonNeeds struct {
	*Builder
	hosts, uses map[string]bool
	places      []diag.Pos
}

// notePython gives one note for all that needs Python.
func (n noter) notePython() {
	found := &pythonNeeds{Builder: n.Builder, hosts: map[string]bool{}, uses: map[string]bool{}}
	for _, planned := range n.plays {
		found.addPlay(planned)
	}
	names := slices.DeleteFunc(slices.Clone(n.graph().Names()), func(host string) bool { return !found.hosts[host] })
	where := n.listSome(names, maxNamedHosts)
	switch {
	case len(found.hosts) == 0:
		return
	case n.noInventory || found.hosts[needs.AnyHost]:
		where = "every host"
	}
	uses := strings.ReplaceAll(n.listSome(slices.Sorted(maps.Keys(found.uses)), maxNamedUses), fqcn.Legacy, "")
	cause := fmt.Sprintf("Python is needed on %s, for: %s", where, uses)
	for _, at := range found.places {
		n.note(cause, at)
	}
}

// listSome joins the first items of a list, or with -v all.
func (n noter) listSome(items []string, limit int) string {
	if len(items) <= limit || n.project.Settings.Display.Verbosity > 0 {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
}

func (p *pythonNeeds) addPlay(planned *plannedPlay) {
	tasksByUse := map[string][]*needs.ReachedTask{}
	for _, task := range planned.Tasks {
		if task.Library != "" {
			use := "module " + task.Module
			tasksByUse[use] = append(tasksByUse[use], task)
		}
	}
	for _, use := range planned.Python {
		tasks := tasksByUse[use]
		// Any task may use a plugin, or a module whose name is a template.
		if tasks == nil && len(planned.branches) > 0 {
			p.addWholePlay(planned, use)
		}
		for _, task := range tasks {
			p.addTask(planned, task, use)
		}
	}
}

func (p *pythonNeeds) addWholePlay(planned *plannedPlay, use string) {
	p.uses[use] = true
	p.places = append(p.places, planned.Play.Origin)
	for host := range planned.branches {
		p.addHost(host)
	}
	for delegate := range planned.delegates {
		p.addHost(delegate)
	}
}

func (p *pythonNeeds) addTask(planned *plannedPlay, task *needs.ReachedTask, use string) {
	// A delegate_to that is a template may leave the task on its own host.
	mayStay := task.Delegates == nil || value.HasTemplate(task.Keyword(play.DelegateTo))
	isReached := false
	for host, all := range planned.branches {
		if slices.ContainsFunc(all, func(on *branches) bool { return on.tasks[task.Task] }) {
			isReached = true
			if mayStay {
				p.addHost(host)
			}
		}
	}
	if !isReached {
		return
	}
	p.uses[use] = true
	p.places = append(p.places, task.Origin)
	for requester, patterns := range task.Delegates {
		for _, pattern := range patterns {
			for _, delegate := range p.delegatesFor(requester, pattern) {
				p.addHost(delegate)
			}
		}
	}
}

// addHost adds a host. For localhost that is the control machine, or else AnyHost, as each is its own.
func (p *pythonNeeds) addHost(host string) {
	switch {
	case !hosts.IsLocalhost(host):
		p.hosts[host] = true
	case p.control == "":
		p.hosts[needs.AnyHost] = true
	default:
		p.hosts[p.control] = true
	}
}
