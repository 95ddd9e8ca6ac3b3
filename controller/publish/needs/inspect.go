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
	// listed holds those whose names alone it asks for.
	listed []string
	// templates holds the files that have been followed as templates.
	templates map[templateUse]bool
	// delegated is set if another host may run the task.
	delegated bool
	// at says how the inspection has come to the current template.
	at position
	// onlyReads is set if the task has been inspected before, and only its variables are wanted.
	onlyReads bool
	// followedFor holds the hosts for which each variable has been followed, with AnyHost for all.
	followedFor map[variableOn]bool
	// patterns holds the patterns of names that have been followed for all hosts.
	patterns map[string]bool
	// takenApart holds the texts of which its templates take the base name or the parts.
	takenApart []jinja.Expr
	// wholeReads holds its reads of all of a host's variables, and keys what its templates pick from anything.
	wholeReads []jinja.PeerRead
	keys       []string
	// delimiters holds the options of the template lookup that is being followed, or is nil.
	delimiters *value.Dict
}

type variableOn struct{ name, host string }

// templateKey names a template: a file, or a text.
type templateKey struct {
	file, text   string
	isExpression bool
}

func (a *analyser) newInspection(task *ReachedTask) *inspection {
	return &inspection{
		analyser:    a,
		task:        task,
		reads:       map[string]bool{},
		followedFor: map[variableOn]bool{},
		patterns:    map[string]bool{},
		templates:   map[templateUse]bool{},
	}
}

// inspect notes all that a task needs.
func (a *analyser) inspect(task *ReachedTask) {
	in := a.newInspection(task)
	runsModule := task.Kind == play.Module || task.Kind == play.Gather
	if runsModule {
		in.findDelegates()
	}
	in.followLoop()
	in.followValue(task.Name.Value, nil)
	// Each variable is followed once, so the phases that more hosts evaluate come first.
	for _, in.at.phase = range []phase{beforeConditions, afterAction, inAction} {
		in.followKeywords()
	}
	if runsModule {
		in.followInherited()
	}
	in.followArgs()
	a.programs.wantModule(task)
	pluginInspection{in}.follow()
	callFinder{in}.noteControlArguments()
	callFinder{in}.noteWritten()
	in.wantSources()
	in.wantArguments()
	in.findInventoryChanges()
	in.findTakenApart()
	peerReader{in}.followKeysOfWhole()
	if task.Traits().Fetches {
		task.Transfers = true
	}
	task.reads = in.variablesUsed()
	if in.delegated || task.Transfers {
		a.addServed(task.Task, task.reads)
	}
}

// variablesUsed names the variables that have been followed or listed.
func (in *inspection) variablesUsed() []string {
	return sortedSet(append(sortedKeys(in.reads), in.listed...))
}

func (in *inspection) findDelegates() {
	written := in.task.Keyword(play.DelegateTo)
	if !value.Truth(written) {
		connectionFinder{in}.findLocalConnection()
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
	connectionFinder{in}.findLocalDelegates()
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
		if in.phaseOf(name) != in.at.phase {
			continue
		}
		if name.IsCondition() {
			in.followExpression(written)
		} else {
			in.followValue(written, nil)
		}
	}
}

// phaseOf returns the earliest phase in which a keyword of the task is evaluated.
func (in *inspection) phaseOf(name play.Keyword) phase {
	switch {
	case in.task.Kind != play.Module || name == play.When || slices.Contains(play.OutsideKeywords(), name):
		return beforeConditions
	case name == play.Environment || name == play.ModuleDefaults || name == play.BecomeUser:
		return inAction
	}
	return afterAction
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
	in.followValue(value.NewList(task.Args.Keys()...), nil)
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
		use := jinja.UseOfLoop(loop.Lookup, loop.Terms.Value, in.task.Module)
		in.followLookup(lookupCall{name: loop.Lookup, terms: terms, use: use, termsUse: jinja.UseOf(loop.Terms.Value)})
	}
}

// followPlay follows what the play reads with no task.
func (in *inspection) followPlay() {
	in.at.unsure = true
	in.followValue(in.Play.Name.Value, nil)
	for _, entry := range in.Play.VarsFiles {
		in.followValue(entry.Value, nil)
	}
}

// followValue follows every template within a value.
func (in *inspection) followValue(v value.Value, only []string) {
	eachText(v, func(text value.String) {
		if text.IsTemplate() {
			in.followText(text, false, only)
		}
	})
}

// followExpression follows a value whose texts are expressions, as those of when are.
func (in *inspection) followExpression(v value.Value) {
	eachText(v, func(text value.String) {
		in.task.evaluatesTwice = in.task.evaluatesTwice || text.IsTemplate()
		if text.Origin != nil && text.Text != "" {
			in.followText(text, true, nil)
		}
	})
}

func (in *inspection) followText(text value.String, isExpression bool, only []string) {
	defer in.moveTo(func(at *position) { at.origin = *text.Origin })()
	in.followTemplate(in.analyseText(text, isExpression), only, "")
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
	if file != "" {
		defer in.moveTo(func(at *position) {
			// A file may be one of several that a name can mean.
			isOnly := in.task.Traits().RendersSource && !value.HasTemplate(get(in.task.Args, "src")) && at.origin == diag.Pos{}
			*at = position{phase: at.phase, origin: diag.Pos{File: file}, unsure: at.unsure || !isOnly}
		})()
	}
	in.programs.wantPlugins(in.task, analysis)
	in.noteTraits(analysis)
	for _, name := range analysis.Vars {
		restore := in.moveTo(func(at *position) { at.unsure = at.unsure || !slices.Contains(analysis.SureVars, name) })
		in.followVariable(name, only)
		restore()
	}
	in.followLookups(analysis, only)
	callFinder{in}.noteFileUses(analysis, only)
	defer in.moveTo(func(at *position) { at.unsure = true })()
	for _, include := range analysis.Includes {
		dirs := append(in.Play.SearchPath(in.task.Task), filepath.Dir(file))
		in.eachName(in.task.Task, only, in.expression(include), func(hosts []string, name string) {
			candidates := searchpath.Candidates(dirs, in.Play.Dir, lookups.TemplatesDir, name)
			in.wantTemplates(hosts, in.find(name, candidates...))
		})
	}
	if len(analysis.Includes) > 0 {
		in.task.shadowed = append(in.task.shadowed, analysis.Bound...)
	}
	in.keys = append(in.keys, analysis.Keys...)
	for _, read := range analysis.Peers {
		if read.Name == nil {
			in.wholeReads = append(in.wholeReads, read)
		}
		peerReader{in}.followHostvars(read, only)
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
		for _, host := range task.Added {
			if IsPattern(host) {
				host = AnyHost
			}
			in.gains.patterns[host] = append(in.gains.patterns[host], task.Groups...)
		}
	}
}
