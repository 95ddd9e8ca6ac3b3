// Package needs works out what a play can come to on its hosts: which task files,
// roles and project files its tasks can name, which variables they read, here and on
// other hosts, and where they are delegated. Package shares builds a release from that.
//
// The package keeps no rules of its own about Ansible. It asks the tables that the
// agent runs: protocol/magic for magic variables, protocol/catalog for modules,
// internal/lookups for lookups, and play.Children for what stands within a task.
//
// # What is known of a name
//
// Facts and results do not exist yet, so each template is evaluated in part. It gives
// a set of values, and each text among them is in one of three states:
//
//   - Known: it rests on literals, the inventory and the project's variables alone.
//     A file that it names is wanted as [Named].
//   - A pattern: some parts are known, and a wildcard stands for each other part, as in
//     "{{ ansible_os_family }}.conf". Every file that fits, in the task's own search
//     folders, is wanted as [Matched].
//   - Unknown: the whole text is one wildcard, which fits anything in those folders.
//
// A variable with several definitions may have any of them: precedence and "when" are
// not applied, but for extra variables, which beat all. Hosts that agree in the
// variables that a template reads are evaluated together.
//
// # Passes
//
//  1. Load. Collect the definitions of variables, then compile each file that
//     vars_files, include_vars, include_tasks and include_role can name. What is loaded
//     can define and name more, so this repeats until nothing is added.
//  2. Reach. Walk the play from its root, which gives each task with the blocks, roles
//     and includes around it.
//  3. Inspect. For each such task, follow its templates through variables, lookups and
//     template files, and note its files, its delegates and what it reads of peers.
//     Note each [ControlCall], at which it may want more than the project has.
//  4. Grant. Note what each task lets its host set on other hosts.
//  5. Mark the ways to delegated tasks, so that a delegate can be given only those.
//
// Afterwards a [Trial] evaluates each ControlCall for each host. That does apply precedence
// and "when", because what it asks of the control machine is acted on. So does
// [Analysis.EachVisit], which tells who can use which secret.
//
// # Invariants
//
// The analysis may want too much: a file for a branch that never runs, or for a
// definition that loses. It must never miss a project file, task file, peer's variable
// or delegate that a run can come to through the task's own search folders. If it does
// miss a file, the host must see that as withheld and not as absent, which is what
// [Finder.Listing] is for.
//
// Wanting too much must not spread secrets. A file is private if it is vaulted, holds a
// private key, is named after an inventory host or is ignored by git. A wildcard gives
// such a file to no host but the one that it is named after, and matches no playbook. The
// inventory, its host_vars and group_vars, .git and vault passwords are never wanted as files.
package needs

import (
	"maps"
	"slices"

	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// AnyHost stands for all of a play's hosts where a host's name is expected.
const AnyHost = ""

// Analysis is what one play can reach.
type Analysis struct {
	Play *compile.Play
	// Tasks lists the play's tasks, the root first. A task is listed once for each way
	// of reaching it that matters to a release.
	Tasks []*ReachedTask
	// Common is what every host of the play needs, and Own what each needs besides.
	Common Needs
	Own    map[string]*Needs
	// Grants is what its tasks let one host bring about on another.
	Grants play.Grants
	// Served holds the tasks that another host may be asked to run, or to move a file
	// for, and those that lead to them.
	Served map[*play.Task]bool
	// Faults holds what is an error only if a host reaches it.
	Faults []*diag.Error
	// Passwords lists the password lookup's files that do not exist.
	Passwords []MissingPassword
	// Python names the modules and plugins that need Python on the host.
	Python []string
	// HasLocalTasks is set if a task may run on a local connection, and MentionsProject if
	// a module is given a path of the project. Modules can then see a host's copy of it.
	HasLocalTasks, MentionsProject bool
	// ControlCalls lists where its tasks may turn to the control machine, in running order.
	ControlCalls []*ControlCall
	// ranks holds the place of each task in running order.
	ranks map[*play.Task]int

	analyser *analyser
	// precedence is nil until a call is tried.
	precedence *precedence
	// barriers and notifiers keep what has been found out about the ways to tasks.
	barriers  map[*play.Task][]barrier
	notifiers map[*ReachedTask][]*ReachedTask
	// secrets is the answer of secretNames, once that has been asked.
	secrets map[string]bool
	// computed is that of computedFacts.
	computed []string
}

// MissingPassword is a file that the password lookup would make.
type MissingPassword struct {
	Path, Term string
	Options    *value.Dict
	Origin     diag.Pos
}

// Needs is files of the project, by path.
type Needs struct {
	// Files are sent as they are, and Vars as compiled variables.
	Files, Vars map[string]Want
	// Local holds the files that tasks on a local connection name. Only a host that runs
	// such tasks itself gets them.
	Local map[string]Want
}

func newNeeds() Needs {
	return Needs{Files: map[string]Want{}, Vars: map[string]Want{}, Local: map[string]Want{}}
}

// Want says how a file is wanted.
type Want uint16

// The ways to want a file. They add up.
const (
	Matched   Want = 1 << iota // by a wildcard or as part of a folder
	Named                      // in full
	Raw                        // as it is, though vaulted
	Password                   // as the password lookup's store, which may not exist yet
	Code                       // as a module or plugin, or what one imports
	Delegated                  // by a delegated task
	OnDisk                     // in full, by a module that reads it as it lies
	InAnyRole                  // by a name that may be a whole path
	AsLink                     // as a link, without what it leads to
)

// Has reports whether w includes any of ways.
func (w Want) Has(ways Want) bool { return w&ways != 0 }

// of returns the needs of one host, or those of all if it is AnyHost.
func (a *Analysis) of(host string) *Needs {
	if host == AnyHost {
		return &a.Common
	}
	if a.Own[host] == nil {
		a.Own[host] = new(newNeeds())
	}
	return a.Own[host]
}

// analyser holds what the passes over one play share.
type analyser struct {
	*Analysis
	*evaluator
	programs *programs
	// localHosts lists those of the play's hosts whose own connection is local.
	localHosts []string
	// faulted holds the faults that have been noted, by text and place.
	faulted map[string]bool
	// followed holds the lookups that need not be followed again.
	followed map[lookupKey]*followedLookup
	// shared holds, by name, the definitions that any host may have, once they have been sought.
	shared map[string][]*definition
	// fitting holds, by pattern, the names of the variables that it fits, once they have been sought.
	fitting map[string][]string
	// served lists the tasks that another host may be asked to run, or to move a file for.
	served []*play.Task
}

// Analyse compiles every file that the play's dynamic includes can match, and returns
// what the play needs on hosts. It fills in the play's Plugins, and the Reads,
// Transfers and Digests of its tasks.
func Analyse(p *project.Project, within *compile.Play, hosts []string, files *Finder) (*Analysis, error) {
	evaluator, err := newEvaluator(p, within, hosts, files)
	if err != nil {
		return nil, err
	}
	a := &analyser{
		Analysis:  &Analysis{Play: within, Common: newNeeds(), Own: map[string]*Needs{}},
		evaluator: evaluator,
		shared:    map[string][]*definition{},
		fitting:   map[string][]string{},
		faulted:   map[string]bool{},
		followed:  map[lookupKey]*followedLookup{},
	}
	a.localHosts = slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !files.IsLocal(host) })
	a.analyser = a
	loadAll(a.Analysis, evaluator)
	evaluator.loops = map[loopKey]evaluatedLoop{}

	// Roles bring plugin folders, so those are known only now.
	within.Plugins = within.PluginPaths()
	a.programs = newPrograms(a)

	a.Tasks = reach(within, evaluator.variables)
	for _, task := range a.Tasks {
		a.inspect(task)
		grants := evaluator.grants(task)
		task.Sets = grants.Own
		task.Gives = grants.OnPeers
		a.Grants.Add(grants)
	}
	a.markWays()
	within.HandlersRead = readByHandlers(a.Tasks, a.variables.results)
	root := a.newInspection(a.Tasks[0])
	root.followPlay()
	callFinder{root}.noteVarsFiles()
	a.sortCalls()
	a.programs.wantRedirections()
	a.collectFaults()
	// The analysis is kept until the release is made, and trials have loops of their own.
	evaluator.loops = nil
	files.analysed = append(files.analysed, a)
	return a.Analysis, files.privacy.err
}

// fault notes an error that a host meets only if it gets that far. err may be nil.
func (a *analyser) fault(err *diag.Error) {
	if err == nil {
		return
	}
	key := err.Error() + err.Origin.String()
	if !a.faulted[key] {
		a.faulted[key] = true
		a.Faults = append(a.Faults, err)
	}
}

// collectFaults notes the errors that the loaded files and roles hold.
func (a *analyser) collectFaults() {
	units := a.Play.Units
	for _, key := range sortedKeys(units.TaskFiles) {
		a.fault(units.TaskFiles[key].Err)
	}
	for _, key := range sortedKeys(units.Roles) {
		a.fault(units.Roles[key].Err)
	}
	for _, key := range sortedKeys(units.VarsFiles) {
		a.fault(units.VarsFiles[key].Err)
	}
}

// get returns a dict's value, or None.
func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}

func sortedKeys[K ~string, T any](m map[K]T) []K {
	return slices.Sorted(maps.Keys(m))
}

// appendNew appends an item unless the list has it.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
