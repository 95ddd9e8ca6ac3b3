package needs

import (
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// variables holds every definition that a play's variables have, from any source and
// at any level of precedence.
type variables struct {
	definitions map[string][]*definition
	// distinct holds the same definitions by content, so that each is kept once.
	distinct map[definitionKey]*definition
	// inventory holds each host's inventory variables, and inInventory all their names.
	inventory   map[string]*value.Dict
	inInventory map[string]bool
	// settable holds the names that tasks can set, and unknowable those among them
	// whose values only a run can tell.
	settable, unknowable map[string]bool
	// results holds those that are a result, or a whole file, and so have no definition.
	results map[string]bool
	// inclusions holds what include_vars can load, in this play or an earlier one.
	inclusions map[inclusion]bool
	// includeLoops holds the includes that have a loop, by the name of its variable.
	includeLoops map[string][]*play.Task
	// moduleDefaults holds the arguments that module_defaults gives, by module.
	moduleDefaults map[string][]value.Value

	// tasksRead and filesRead say how much of the play has been taken in.
	tasksRead int
	filesRead map[string]bool
}

// An inclusion is a file of variables that include_vars can load on a host, or on AnyHost.
type inclusion struct {
	path, host string
	want       Want
	// name is set if the whole file becomes that variable, and register if the task that loads it, by, registers its result.
	name, register string
	by             *play.Task
}

// A definition is one value that a variable may have.
type definition struct {
	value value.Value
	// hosts lists those whose inventory holds it. It is nil for one from the play.
	hosts []string
}

type definitionKey struct {
	name, text, repr string
	fromInventory    bool
}

func newVariables() *variables {
	return &variables{
		definitions:    map[string][]*definition{},
		distinct:       map[definitionKey]*definition{},
		inventory:      map[string]*value.Dict{},
		inInventory:    map[string]bool{},
		settable:       map[string]bool{},
		unknowable:     map[string]bool{},
		results:        map[string]bool{},
		inclusions:     map[inclusion]bool{},
		includeLoops:   map[string][]*play.Task{},
		moduleDefaults: map[string][]value.Value{},
		filesRead:      map[string]bool{},
	}
}

// define returns the definition of a name with a value, which it adds if it is new.
func (vars *variables) define(name string, v value.Value, fromInventory bool) *definition {
	key := definitionKey{name: name, fromInventory: fromInventory}
	// Most definitions are texts, and to quote each for each host takes long.
	if text, isText := v.(value.String); isText {
		key.text = text.Text
	} else {
		key.repr = value.Repr(v)
	}
	known := vars.distinct[key]
	if known == nil {
		known = &definition{value: v}
		vars.distinct[key] = known
		vars.definitions[name] = append(vars.definitions[name], known)
	}
	return known
}

func (vars *variables) defineAll(dict *value.Dict) {
	for name, v := range dict.Named() {
		vars.define(name, v, false)
	}
}

// addHost takes in a host's inventory variables. Only its templates become
// definitions: plain values read nothing, and are looked up by host when they are wanted.
func (vars *variables) addHost(host string, own *value.Dict) {
	vars.inventory[host] = own
	for name, v := range own.Named() {
		vars.inInventory[name] = true
		if value.HasTemplate(v) {
			defined := vars.define(name, v, true)
			defined.hosts = append(defined.hosts, host)
		}
	}
}

// readNew takes in the files and tasks that the play has gained since the last call.
func (vars *variables) readNew(p *compile.Play) {
	for _, path := range sortedKeys(p.Units.VarsFiles) {
		if !vars.filesRead[path] {
			vars.filesRead[path] = true
			vars.defineAll(p.Units.VarsFiles[path].Vars)
		}
	}
	tasks := p.Tasks()
	for _, task := range tasks[vars.tasksRead:] {
		vars.readTask(task)
		vars.readModuleDefaults(task)
	}
	vars.tasksRead = len(tasks)
}

func (vars *variables) readTask(task *play.Task) {
	vars.defineAll(task.Vars)
	if task.Role != nil {
		vars.defineAll(task.Role.Params)
	}
	if name := task.Keywords.Get(play.Register); name != nil {
		vars.setInRun(value.Text(name))
	}
	if len(task.Rescue) > 0 {
		vars.setInRun(magic.FailedTask)
		vars.setInRun(magic.FailedResult)
	}
	if task.Include != nil && task.Loop != nil {
		name := task.Loop.Var()
		vars.includeLoops[name] = append(vars.includeLoops[name], task)
	}
	switch catalog.Of(task.Module).Store {
	case catalog.AsSet:
		for name, v := range task.Args.Named() {
			vars.settable[name] = true
			vars.define(name, v, false)
			// What a loop sets is made of that loop's items, which other tasks do not see.
			if task.Loop != nil && value.HasTemplate(v) {
				vars.unknowable[name] = true
			}
		}
	case catalog.AsIncluded:
		if name, ok := task.Args.Get("name"); ok {
			vars.setInRun(value.Text(name))
		}
	}
}

// setInRun notes that a task gives a variable a value that cannot be foreseen.
func (vars *variables) setInRun(name string) {
	vars.settable[name] = true
	vars.unknowable[name] = true
	vars.results[name] = true
}

func (vars *variables) readModuleDefaults(task *play.Task) {
	defaults, _ := task.Keywords.Get(play.ModuleDefaults).(*value.Dict)
	for key, args := range defaults.Named() {
		module := strings.TrimPrefix(key, play.GroupDefaults)
		vars.moduleDefaults[module] = append(vars.moduleDefaults[module], args)
	}
}

// WithinNamed returns the variables of the files that include_vars makes one of some variables.
func (a *Analysis) WithinNamed(names []string) (within []string) {
	for name, paths := range a.analyser.variables.namedInclusions() {
		if !slices.Contains(names, name) {
			continue
		}
		for _, path := range paths {
			for member := range a.Play.Units.VarsFiles[path].Vars.Named() {
				within = append(within, member)
			}
		}
	}
	return within
}

// namedInclusions returns the paths of the files that include_vars can make one variable of, by its name.
func (vars *variables) namedInclusions() map[string][]string {
	paths := map[string][]string{}
	for loaded := range vars.inclusions {
		if loaded.name != "" {
			paths[loaded.name] = append(paths[loaded.name], loaded.path)
		}
	}
	for name := range paths {
		paths[name] = sortedSet(paths[name])
	}
	return paths
}

// names lists every variable that the play or the inventory can define, some of them twice.
func (vars *variables) names() []string {
	return slices.Concat(sortedKeys(vars.definitions), sortedKeys(vars.inInventory), sortedKeys(vars.settable))
}

// Closure returns names, and the variables that their templates in vars read, at any remove.
func Closure(names []string, vars *value.Dict) []string {
	names = slices.Clone(names)
	for i := 0; i < len(names); i++ {
		eachText(get(vars, names[i]), func(text value.String) {
			if !text.IsTemplate() {
				return
			}
			// A template with a fault reads nothing.
			analysis, err := jinja.Analyze(text.Text, false)
			if err != nil {
				return
			}
			for _, name := range analysis.Vars {
				names = appendNew(names, name)
			}
		})
	}
	return names
}

// eachText calls visit for every text within a value, which may be nil.
func eachText(v value.Value, visit func(value.String)) {
	if v == nil {
		return
	}
	value.Contains(v, func(inner value.Value) bool {
		if text, ok := inner.(value.String); ok {
			visit(text)
		}
		return false
	})
}
