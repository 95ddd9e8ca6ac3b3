package needs

import (
	"path/filepath"
	"slices"

	"krikri/internal/ansible/searchpath"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// An inspection follows all that one task reads.
//
// Many of its methods take "only", the hosts on which the template at hand can be
// rendered. It is nil for all hosts, and narrower within a host's own variable or file.
type inspection struct {
	*analyser
	task *ReachedTask
	// reads holds the variables that have been followed.
	reads map[string]bool
	// narrowed holds those among them that have been followed for only some hosts.
	narrowed map[string]*narrowedRead
	// templates holds the files that have been followed as templates.
	templates map[templateUse]bool
	// delegated is set if another host may run the task.
	delegated bool
}

// templateKey names a template: a file, or a text.
type templateKey struct {
	file, text   string
	isExpression bool
}

func (a *analyser) newInspection(task *ReachedTask) *inspection {
	return &inspection{analyser: a, task: task, reads: map[string]bool{}, templates: map[templateUse]bool{}}
}

// inspect notes all that a task needs.
func (a *analyser) inspect(task *ReachedTask) {
	in := a.newInspection(task)
	if task.Kind == play.Module || task.Kind == play.Gather {
		in.findDelegates()
		in.followInherited()
	}
	in.followKeywords()
	in.followArgs()
	in.followLoop()
	in.wantSources()
	in.wantArguments()
	in.findInventoryChanges()
	a.programs.wantModule(task)
	if task.Traits().Fetches {
		task.Transfers = true
	}
	if in.delegated || task.Transfers {
		// The task may have been reached before, by another way.
		reads := append(sortedKeys(in.reads), task.Reads...)
		slices.Sort(reads)
		task.Reads = slices.Compact(reads)
		a.served = append(a.served, task.Task)
	}
}

func (in *inspection) findDelegates() {
	written := in.task.Keyword(play.DelegateTo)
	if !value.Truth(written) {
		return
	}
	in.delegated = true
	in.followValue(written, nil)
	in.task.Delegates = map[string][]string{}
	for _, class := range in.byHost(in.task.Task, nil, in.stored(written)) {
		patterns := names(class.values)
		for _, host := range class.hosts {
			in.task.Delegates[host] = patterns
		}
	}
}

// followInherited follows the keywords and variables that say how a module runs.
func (in *inspection) followInherited() {
	for at := in.task.Outer; at != nil; at = at.Outer {
		if at.Include != nil {
			continue
		}
		for _, name := range sortedKeys(at.Keywords) {
			if name != play.When && name != play.Tags {
				in.followValue(at.Keywords.Get(name), nil)
			}
		}
	}
	implicit := magic.Implicit()
	// A delegate uses its own address, and need not learn its requester's.
	if !in.delegated {
		implicit = append(implicit, magic.AddressVars()...)
	}
	for _, name := range implicit {
		if len(in.variables.definitions[name]) > 0 {
			in.followVariable(name, nil)
		}
	}
}

func (in *inspection) followKeywords() {
	for _, name := range sortedKeys(in.task.Keywords) {
		written := in.task.Keywords.Get(name)
		if name.IsCondition() {
			in.followExpression(written)
		} else {
			in.followValue(written, nil)
		}
	}
}

func (in *inspection) followArgs() {
	task := in.task
	traits := task.Traits()
	for name, written := range task.Args.Named() {
		if name == traits.Unevaluated || name == traits.Expression {
			in.followExpression(written)
		} else {
			in.followValue(written, nil)
		}
	}
	in.followValue(task.Name.Value, nil)
	in.followValue(task.Action.Value, nil)
	for _, from := range task.ArgsFrom {
		in.followValue(from.Value, nil)
	}
	// To validate a role's arguments is to read the variables that its spec names.
	spec, _ := get(task.Args, "argument_spec").(*value.Dict)
	for name := range spec.Named() {
		in.followVariable(name, nil)
	}
}

func (in *inspection) followLoop() {
	loop := in.task.Loop
	if loop == nil {
		return
	}
	in.followValue(loop.Terms.Value, nil)
	in.followValue(loop.Control, nil)
	if loop.Lookup != "" {
		terms := func(v view) []value.Value { return in.stored(loop.Terms.Value)(v.inLoopTerms(in.task.Task)) }
		in.followLookup(lookupCall{name: loop.Lookup, terms: terms})
	}
}

// followPlay follows what the play reads with no task.
func (in *inspection) followPlay() {
	in.followValue(in.Play.Name.Value, nil)
	for _, entry := range in.Play.VarsFiles {
		in.followValue(entry.Value, nil)
	}
}

// followValue follows every template within a value.
func (in *inspection) followValue(v value.Value, only []string) {
	eachText(v, func(text value.String) {
		if text.IsTemplate() {
			in.followTemplate(in.analyseText(text, false), only, "")
		}
	})
}

// followExpression follows a value whose texts are expressions, as those of when are.
func (in *inspection) followExpression(v value.Value) {
	eachText(v, func(text value.String) {
		if text.Origin != nil && text.Text != "" {
			in.followTemplate(in.analyseText(text, true), nil, "")
		}
	})
}

// analyseText returns what a text uses, or nil if it has a fault.
func (in *inspection) analyseText(text value.String, isExpression bool) *jinja.Analysis {
	key := templateKey{text: text.Text, isExpression: isExpression}
	if analysis, known := in.files.analyses[key]; known {
		return analysis
	}
	analysis, err := jinja.Analyze(text.Text, isExpression)
	if err != nil {
		in.fault(diag.Errorf(*text.Origin, "%s", err))
	}
	in.files.analyses[key] = analysis
	return analysis
}

// followTemplate takes in what a template uses. file is its path, if it is a file.
func (in *inspection) followTemplate(analysis *jinja.Analysis, only []string, file string) {
	if analysis == nil {
		return
	}
	in.programs.wantPlugins(in.task, analysis)
	for _, name := range analysis.Vars {
		in.followVariable(name, only)
	}
	in.followLookups(analysis, only)
	for _, include := range analysis.Includes {
		dirs := append(in.Play.SearchPath(in.task.Task), filepath.Dir(file))
		in.eachName(in.task.Task, only, in.expression(include), func(hosts []string, name string) {
			candidates := searchpath.Candidates(dirs, in.Play.Dir, lookups.TemplatesDir, name)
			in.wantTemplates(hosts, in.find(name, candidates...))
		})
	}
	for _, read := range analysis.Peers {
		in.followHostvars(read, only)
	}
}

// followVariable follows every definition of a variable.
func (in *inspection) followVariable(name string, only []string) {
	if in.reads[name] {
		in.followForMore(name, only)
		return
	}
	in.reads[name] = true
	in.noteNarrowed(name, only)
	if name == magic.AllVars {
		in.followVariables(wildcard, only)
	}
	if variable := magic.Find(name); variable != nil && variable.ListsHosts {
		in.task.ListsHosts = true
	}
	for _, defined := range in.variables.definitions[name] {
		if defined.hosts != nil && len(defined.hosts) < len(in.hosts) {
			in.followValue(defined.value, defined.hosts)
		} else {
			in.followValue(defined.value, only)
		}
	}
	for _, include := range in.variables.includeLoops[name] {
		in.followValue(include.Loop.Terms.Value, only)
	}
}

// followVariables follows every variable whose name a pattern fits.
func (in *inspection) followVariables(pattern string, only []string) {
	if !IsPattern(pattern) {
		in.followVariable(pattern, only)
		return
	}
	for _, name := range in.variables.names() {
		if Matches(pattern, name) {
			in.followVariable(name, only)
		}
	}
}

// followHostvars notes a read of hostvars. Unless it can only be of the host's own
// variables, the hosts must share what it reads.
func (in *inspection) followHostvars(read jinja.PeerRead, only []string) {
	v := in.newView(in.task.Task, ownHost)
	var hosts []string
	if read.Host != nil {
		hosts = names(in.expression(read.Host)(v))
	}
	if read.Var != "" {
		in.followVariable(read.Var, only)
	} else if slices.Contains(hosts, ownHost) {
		in.followVariables(wildcard, only)
	}
	if slices.Equal(hosts, []string{ownHost}) && !v.dependsOnHost() {
		return
	}
	in.task.ReadsPeers = true
	if read.Var == "" {
		in.Sharing.Computed = true
	} else {
		in.Sharing.Names = appendNew(in.Sharing.Names, read.Var)
	}
}

// findInventoryChanges notes the groups and hosts that the task can make.
func (in *inspection) findInventoryChanges() {
	task := in.task
	given := func(keys ...string) []string { return in.allNames(task.Task, in.argument(task.Task, keys...)) }
	traits := task.Traits()
	if traits.GroupsHost {
		for _, text := range slices.Concat(given(catalog.GroupKey), given(catalog.GroupParents)) {
			task.Groups = append(task.Groups, catalog.GroupName(text))
		}
	}
	if traits.AddsHost {
		for _, text := range given(catalog.AddedHostArgs()...) {
			name, _ := catalog.AddedHost(text)
			task.Added = append(task.Added, name)
		}
		for _, text := range given(catalog.AddedGroupsArgs()...) {
			task.Groups = append(task.Groups, catalog.AddedGroups(text)...)
		}
	}
}
