package shares

import (
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/protocol/play"
)

// With no flag each host runs localhost's tasks for itself. This file finds the tasks whose
// values then differ from those that Ansible's one control machine would give.

// identityFacts tell one machine, or its user, from another.
var identityFacts = []string{"env", "user_id", "user_dir", "user_uid", "user_gid", "hostname", "nodename", "fqdn", "default_ipv4", "default_ipv6"}

// clockFact holds the time at which the facts were gathered.
const clockFact = "date_time"

// A placedTask is a task with its play.
type placedTask struct {
	planned *plannedPlay
	*needs.ReachedTask
}

// A localhostValues follows what tasks on localhost find out to the tasks that read it.
type localhostValues struct {
	b *Builder
	// tasks holds all that the tags can select.
	tasks []placedTask
}

func newLocalhostValues(b *Builder) localhostValues {
	v := localhostValues{b: b}
	for _, planned := range b.plays {
		for _, task := range planned.Tasks {
			if b.selects(planned, task.Task) {
				v.tasks = append(v.tasks, placedTask{planned, task})
			}
		}
	}
	return v
}

// differ reports whether a task gives values that depend on which host runs it for localhost, and that are read.
func (v localhostValues) differ(source placedTask) bool {
	gathers := source.Kind == play.Gather || source.Traits().GathersFacts
	if gathers && (source.planned.local || delegatedToLocalhost(source.ReachedTask)) {
		return len(v.readersOfFacts(source, identityFacts)) > 0 || v.areSeveral(v.readersOfFacts(source, []string{clockFact}))
	}
	readsClock := source.ReadsFact(clockFact)
	return source.planned.local && (source.Varies || readsClock) && v.areSeveral(v.readersOf(v.derivedFrom(source)))
}

// readersOfFacts lists the tasks outside the plays for localhost that read some of the facts which a task gathers there.
func (v localhostValues) readersOfFacts(source placedTask, facts []string) (readers []placedTask) {
	// Without delegate_facts, the task's own host takes the facts.
	goToLocalhost := source.planned.local || source.May(play.DelegateFacts)
	for _, task := range v.tasks {
		if task.planned.local || task.planned.Play.Index < source.planned.Play.Index {
			continue
		}
		reads := slices.ContainsFunc(facts, func(fact string) bool {
			if goToLocalhost {
				return readsFactOfLocalhost(task.ReachedTask, fact)
			}
			return task.ReadsFact(fact) && slices.ContainsFunc(task.planned.candidates, func(host string) bool { return source.planned.isCandidate[host] })
		})
		if reads {
			readers = append(readers, task)
		}
	}
	return readers
}

// readsFactOfLocalhost reports whether a task names localhost in hostvars, and can read a fact there.
func readsFactOfLocalhost(task *needs.ReachedTask, fact string) bool {
	return slices.ContainsFunc(task.PeerReads, func(read needs.PeerRead) bool {
		name, isFact := strings.CutPrefix(read.Name, factPrefix)
		mayBeRead := isFact && (name == fact || name == "facts" && task.ReadsFact(fact))
		return mayBeRead && slices.ContainsFunc(read.Hosts, hosts.IsLocalhost)
	})
}

// derivedFrom returns the variables that a task sets on localhost, and those that tasks there compute from them.
func (v localhostValues) derivedFrom(source placedTask) play.Grant {
	var derived play.Grant
	derived.Add(source.Sets)
	isTaken := map[*needs.ReachedTask]bool{}
	for isMore := true; isMore; {
		isMore = false
		for _, task := range v.tasks {
			if task.planned.local && !isTaken[task.ReachedTask] && task.ReadsVariable(derived.Has) {
				derived.Add(task.Sets)
				isTaken[task.ReachedTask] = true
				isMore = true
			}
		}
	}
	return derived
}

// readersOf lists the tasks that can read any of some variables of localhost through hostvars.
func (v localhostValues) readersOf(variables play.Grant) []placedTask {
	setsAny := len(variables.Names)+len(variables.Patterns) > 0
	mayBeLocalhost := func(pattern string) bool { return needs.Matches(pattern, v.b.localhost()) }
	isOfVariables := func(read needs.PeerRead) bool {
		if read.Name == "" {
			return setsAny && slices.ContainsFunc(read.Hosts, hosts.IsLocalhost)
		}
		return variables.Has(read.Name) && slices.ContainsFunc(read.Hosts, mayBeLocalhost)
	}
	return slices.DeleteFunc(slices.Clone(v.tasks), func(task placedTask) bool { return !slices.ContainsFunc(task.PeerReads, isOfVariables) })
}

// areSeveral reports whether more than one machine can run some tasks under its own name.
func (v localhostValues) areSeveral(tasks []placedTask) bool {
	first := ""
	for _, task := range tasks {
		runners := task.planned.candidates
		if task.May(play.RunOnce) && task.Traits().Inside && len(task.planned.schedule.Serial) == 0 {
			runners = runners[:min(1, len(runners))]
		}
		for _, host := range runners {
			if v.b.IsPool(host) || (first != "" && host != first) {
				return true
			}
			first = host
		}
	}
	return false
}

// asksWhoLocalhostIs reports whether a task of a play for localhost reads one of the identityFacts.
func asksWhoLocalhostIs(planned *plannedPlay, task *needs.ReachedTask) bool {
	return planned.local && slices.ContainsFunc(identityFacts, task.ReadsFact)
}
