package needs

import (
	"krikri/controller/compile"
	"krikri/controller/project"
	"krikri/internal/ansible/searchpath"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// An evaluator tells which values a play's templates can have on its hosts.
type evaluator struct {
	project   *project.Project
	within    *compile.Play
	hosts     []string
	files     *Finder
	variables *variables
	gains     gains
	// loops keeps the items of loops. It is nil while the play can still gain definitions.
	loops map[loopKey]evaluatedLoop
	// magic holds the inputs of magic variables that are the same for the whole play.
	magic magic.Variables
}

// An evaluation returns the values that something can have, as one task sees it on one host.
type evaluation func(view) []value.Value

func newEvaluator(p *project.Project, within *compile.Play, hosts []string, files *Finder) (*evaluator, error) {
	e := &evaluator{project: p, within: within, hosts: hosts, files: files, variables: newVariables(), gains: newGains(), magic: p.Magic()}
	e.magic.PlaybookDir = within.Dir
	e.magic.Paths = releasePaths{}
	for _, host := range hosts {
		vars, err := p.HostVars(host, within)
		if err != nil {
			return nil, err
		}
		e.variables.addHost(host, vars)
	}
	e.variables.defineAll(within.Vars)
	e.variables.defineAll(p.ExtraVars)
	return e, nil
}

// stored returns an evaluation of a value as it is written.
func (e *evaluator) stored(written value.Value) evaluation {
	return func(v view) []value.Value { return e.within.Engine.PatternsOf(written, v.values) }
}

// expression returns an evaluation of a part of a template.
func (e *evaluator) expression(expr jinja.Expr) evaluation {
	return func(v view) []value.Value { return e.within.Engine.Patterns(expr, v.values) }
}

// argument returns an evaluation of the first given of some of a task's arguments. If
// the task has none of them, they may come from a template or from module_defaults.
func (e *evaluator) argument(task *play.Task, keys ...string) evaluation {
	for _, key := range keys {
		if written, ok := task.Args.Get(key); ok {
			return e.stored(written)
		}
	}
	sources := value.NewList()
	for _, from := range task.ArgsFrom {
		sources.Append(from.Value)
	}
	sources.Append(e.variables.moduleDefaults[task.Module]...)
	return func(v view) []value.Value {
		var values []value.Value
		for _, evaluated := range e.stored(sources)(v) {
			for _, source := range play.AsList(evaluated) {
				values = append(values, argumentsIn(source, keys)...)
			}
		}
		return values
	}
}

// argumentsIn returns the values of some keys in an evaluated dict of arguments.
func argumentsIn(args value.Value, keys []string) []value.Value {
	dict, isDict := args.(*value.Dict)
	if !isDict {
		return []value.Value{value.Str(wildcard)}
	}
	var values []value.Value
	for _, key := range keys {
		values = append(values, get(dict, key))
	}
	return values
}

// A hostClass is hosts that agree in every variable that an evaluation reads.
type hostClass struct {
	// hosts holds only AnyHost if the class is all of the play's hosts.
	hosts  []string
	values []value.Value
}

// byHost evaluates something once for each class of hosts. only, if it is not nil,
// narrows the play's hosts.
func (e *evaluator) byHost(task *play.Task, only []string, evaluate evaluation) []*hostClass {
	hosts := only
	if only == nil {
		hosts = e.hosts
	}
	v := e.newView(task, AnyHost)
	if len(hosts) == 0 {
		return []*hostClass{{[]string{AnyHost}, evaluate(v)}}
	}
	var classes []*hostClass
	bySignature := map[string]*hostClass{}
	for _, host := range hosts {
		v.host = host
		class := bySignature[v.signature()]
		if class == nil {
			// The evaluation may read more of the host's variables, and so lengthen the signature.
			class = &hostClass{values: evaluate(v)}
			bySignature[v.signature()] = class
			classes = append(classes, class)
		}
		if only == nil && !v.dependsOnHost() {
			class.hosts = []string{AnyHost}
			return classes
		}
		class.hosts = append(class.hosts, host)
	}
	for _, class := range classes {
		if len(e.hosts) > 1 && len(class.hosts) == len(e.hosts) {
			class.hosts = []string{AnyHost}
		}
	}
	return classes
}

// eachName calls use with each text that an evaluation gives, and the hosts on which it does.
func (e *evaluator) eachName(task *play.Task, only []string, evaluate evaluation, use func(hosts []string, name string)) {
	for _, class := range e.byHost(task, only, evaluate) {
		for _, name := range names(class.values) {
			use(class.hosts, name)
		}
	}
}

// allNames returns the texts that an evaluation gives on any of the play's hosts.
func (e *evaluator) allNames(task *play.Task, evaluate evaluation) []string {
	var all []value.Value
	for _, class := range e.byHost(task, nil, evaluate) {
		all = append(all, class.values...)
	}
	return names(all)
}

// find returns what a name may mean, given the paths to try if it is relative.
func (e *evaluator) find(name string, candidates ...string) []Found {
	if isOutside(name) {
		return e.files.Outside(name)
	}
	return e.files.Find(name, e.within.Dir, candidates)
}

// search returns what a name may mean in a task's search path.
func (e *evaluator) search(task *play.Task, subfolder, name string) []Found {
	return e.find(name, e.candidatesFor(task, subfolder, name)...)
}

func (e *evaluator) candidatesFor(task *play.Task, subfolder, name string) []string {
	return searchpath.Candidates(e.within.SearchPath(task), e.within.Dir, subfolder, name)
}

// names returns the texts and numbers among values, and within their lists.
func names(values []value.Value) []string {
	var list []string
	for _, v := range values {
		v, _ = value.Reveal(v)
		switch v := v.(type) {
		case *value.List:
			list = append(list, names(v.Items())...)
		case value.String, value.Int, value.Float:
			if text := value.Text(v); text != "" {
				list = appendNew(list, text)
			}
		}
	}
	return list
}
