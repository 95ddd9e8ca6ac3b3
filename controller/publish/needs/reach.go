// Package needs works out what a play can come to on its hosts: which task files,
// roles and project files its tasks can name, which variables of other hosts they
// read, and where they are delegated. A release holds that and no more.
//
// A name's literal parts and known variables are resolved. The rest is a
// wildcard over the task's own search folders.
package needs

import (
	"slices"

	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// Analysis is what one play can reach.
type Analysis struct {
	Play *compile.Play
	// Sites lists the tasks, each with every way in which it is reached.
	Sites []*Site
	// Common is what every host of the play needs, and Own what each needs besides.
	Common Needs
	Own    map[string]*Needs
	// Sharing is what the play reads of other hosts.
	Sharing play.Sharing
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
}

// MissingPassword is a file that the password lookup would make.
type MissingPassword struct {
	Path, Term string
	Options    *value.Dict
	Origin     diag.Pos
}

// Needs is files of the project, by path.
type Needs struct {
	Files map[string]Want
	Vars  map[string]Want
}

// Want says how a file is wanted.
type Want uint8

// The ways to want a file. They add up.
const (
	Matched   Want = 1 << iota // by a wildcard or as part of a folder
	Named                      // in full
	Raw                        // as it is, though vaulted
	Password                   // as the password lookup's store, which may not exist yet
	Code                       // as a module or plugin, or what one imports
	Delegated                  // by a delegated task
)

func (n *Needs) add(vars bool, path string, want Want) {
	into := &n.Files
	if vars {
		into = &n.Vars
	}
	if *into == nil {
		*into = map[string]Want{}
	}
	(*into)[path] |= want
}

// analyser holds the work on one play.
type analyser struct {
	*Analysis
	project *project.Project
	files   *Finder
	library *python.Library
	sought  map[string]bool // the plugins that have been looked for
	seekers map[string]bool // the Python lookups that look for files of the project
	hosts   []string
	// inventory holds each host's variables.
	inventory map[string]*value.Dict

	definitions  map[string][]*definition
	distinct     map[distinction]*definition
	inInventory  map[string]bool
	unknowable   map[string]bool
	includeLoops map[string][]*play.Task // by loop variable
	defined      int                     // how many tasks have had their definitions read
	readVars     map[string]bool
	followed     map[*play.Task]bool
	faulted      map[string]bool
	settable     map[string]bool
	done         map[lookupKey]bool
	served       []*play.Task // those that another host may be asked to run, or to move a file for
}

// Analyse compiles every file that the play's dynamic includes can match, and
// returns what the play needs on hosts.
func Analyse(p *project.Project, within *compile.Play, hosts []string, files *Finder) (*Analysis, error) {
	a := &analyser{Analysis: &Analysis{Play: within}, project: p, files: files, hosts: hosts, inventory: map[string]*value.Dict{},
		definitions: map[string][]*definition{}, distinct: map[distinction]*definition{}, inInventory: map[string]bool{},
		unknowable: map[string]bool{}, includeLoops: map[string][]*play.Task{}, readVars: map[string]bool{},
		faulted: map[string]bool{}, followed: map[*play.Task]bool{}, done: map[lookupKey]bool{}}
	for _, host := range hosts {
		vars, err := p.HostVars(host, within)
		if err != nil {
			return nil, err
		}
		a.inventory[host] = vars
		a.defineInventory(host, vars)
	}
	a.defineAll(within.Vars)
	a.defineAll(p.ExtraVars)
	// What is loaded may name more. Variables go first, since they narrow the names of tasks.
	a.Own, a.settable = map[string]*Needs{}, map[string]bool{}
	for size := -1; size != a.size(); {
		size = a.size()
		a.readDefinitions()
		if a.loadVars(); size == a.size() {
			a.loadIncludes()
		}
	}
	within.Plugins, a.library, a.sought, a.seekers = within.PluginPaths(), a.newLibrary(), map[string]bool{}, map[string]bool{}
	a.Sites = sites(within)
	for _, site := range a.Sites {
		a.inspect(site)
		a.grant(site)
	}
	a.followWays()
	a.newInspection(a.Sites[0]).play()
	for _, file := range a.library.Redirections() {
		a.Common.add(false, file, Named|Code)
	}
	a.collectFaults()
	slices.Sort(a.Sharing.Names)
	return a.Analysis, nil
}

func (a *analyser) fault(err *diag.Error) {
	if key := err.Error() + err.Origin.String(); !a.faulted[key] {
		a.faulted[key], a.Faults = true, append(a.Faults, err)
	}
}

func (a *analyser) collectFaults() {
	units := a.Play.Units
	for _, key := range sortedKeys(units.TaskFiles) {
		if err := units.TaskFiles[key].Err; err != nil {
			a.fault(err)
		}
	}
	for _, key := range sortedKeys(units.Roles) {
		if err := units.Roles[key].Err; err != nil {
			a.fault(err)
		}
	}
	for _, key := range sortedKeys(units.VarsFiles) {
		if err := units.VarsFiles[key].Err; err != nil {
			a.fault(err)
		}
	}
}

func (a *analyser) needsOf(host string) *Needs {
	if host == "" {
		return &a.Common
	}
	if a.Own[host] == nil {
		a.Own[host] = &Needs{}
	}
	return a.Own[host]
}

func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}

// size grows whenever anything is loaded.
func (a *analyser) size() int {
	units := a.Play.Units
	return len(units.VarsFiles) + len(units.TaskFiles) + len(units.Roles) + len(a.Play.Tasks())
}
