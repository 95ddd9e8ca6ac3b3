package needs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/catalog"
)

// A lookupCall is a call of a lookup in a template, or a with_ loop.
type lookupCall struct {
	name    string
	terms   evaluation
	options map[string]jinja.Expr
	// only narrows the hosts that can make the call, unless it is nil.
	only []string
	// use is the call for a Trial, and termsUse its terms alone.
	use, termsUse *jinja.Use
}

// A followedLookup is what following a call has found, for other tasks that make it.
type followedLookup struct {
	candidates []string
	leaves     catalog.Answer
}

// lookupKey is a call in a template, with the search path of a task that renders it.
type lookupKey struct {
	use        *jinja.LookupUse
	searchPath string
}

// followLookups follows the lookups that a template calls.
func (in *inspection) followLookups(analysis *jinja.Analysis, only []string) {
	// The expressions for computed names are in the same order as their calls.
	var computed []jinja.Expr
	for _, use := range analysis.Computed {
		if python.Kind(use.Kind) == python.Lookup {
			computed = append(computed, use.Name)
		}
	}
	for i := range analysis.Lookups {
		use := &analysis.Lookups[i]
		call := lookupCall{name: use.Name, terms: in.terms(use), options: use.Options, only: only, use: use.Use, termsUse: use.TermsUse()}
		if use.Name == "" {
			in.followComputedLookup(computed[0], call)
			computed = computed[1:]
		} else {
			in.followOnce(use, call)
		}
	}
}

func (in *inspection) terms(use *jinja.LookupUse) evaluation {
	return func(v view) []value.Value {
		var terms []value.Value
		for _, term := range use.Terms {
			terms = append(terms, in.expression(term)(v)...)
		}
		return terms
	}
}

// followOnce follows a call, unless another task has followed it to the same effect. That
// saves work on a variable that many tasks read.
func (in *inspection) followOnce(use *jinja.LookupUse, call lookupCall) {
	lookup := lookups.Find(use.Name)
	// These lead on to variables, which each task must note for itself.
	leadsOn := lookup != nil && slices.Contains([]lookups.Input{lookups.Template, lookups.Variables, lookups.VariableNames}, lookup.Reads.Input)
	if leadsOn || in.task.Loop != nil || in.delegated || call.only != nil {
		in.followLookup(call)
		return
	}
	key := lookupKey{use, strings.Join(in.Play.SearchPath(in.task.Task), ":")}
	if before := in.followed[key]; before != nil {
		in.task.candidates = append(in.task.candidates, before.candidates...)
		in.noteChance(call)
		callFinder{in}.noteLookup(call, func() catalog.Answer { return before.leaves })
		return
	}
	known := len(in.task.candidates)
	in.followLookup(call)
	// Each task must note such a file for itself.
	if in.task.namesUnsent {
		return
	}
	in.followed[key] = &followedLookup{candidates: slices.Clone(in.task.candidates[known:]), leaves: in.lookupLeaves(call)}
}

// lookupLeaves answers whether a call's terms or options name a path outside the project.
func (in *inspection) lookupLeaves(call lookupCall) catalog.Answer {
	return callFinder{in}.leaves(call.only, func(v view) []value.Value {
		all := call.terms(v)
		for _, name := range []string{"file", "files", "paths"} {
			if option := call.options[name]; option != nil {
				all = append(all, in.expression(option)(v)...)
			}
		}
		return all
	})
}

// followComputedLookup follows a call whose lookup is named by an expression. A
// lookup whose name is not known is taken to read a file.
func (in *inspection) followComputedLookup(name jinja.Expr, call lookupCall) {
	for _, pattern := range in.allNames(in.task.Task, in.expression(name)) {
		switch {
		case !IsPattern(pattern):
			call.name = pattern
		case call.options["file"] != nil:
			call.name = "csvfile"
		default:
			call.name = "file"
		}
		in.followLookup(call)
	}
}

// followLookup wants what a call reads, as the lookup's entry in the table says.
func (in *inspection) followLookup(call lookupCall) {
	in.followPythonLookup(call)
	in.noteChance(call)
	callFinder{in}.noteLookup(call, func() catalog.Answer { return in.lookupLeaves(call) })
	lookup := lookups.Find(call.name)
	if lookup == nil {
		return
	}
	isRead := catalog.Maybe
	if !in.at.unsure && call.use.IsSure() && call.only == nil {
		isRead = catalog.Yes
	}
	defer in.moveTo(func(at *position) { at.unsure = true })()
	eachTerm := func(use func(hosts []string, term string)) { in.eachName(in.task.Task, call.only, call.terms, use) }
	search := func(name string) []Found { return in.searchAnywhere(lookup.Reads.Subfolder, name) }

	switch lookup.Reads.Input {
	case lookups.File, lookups.Tree:
		eachTerm(func(hosts []string, name string) {
			in.wantFiles(hosts, in.files.Expand(search(name)), 0)
		})
		in.noteUnsent(lookup.Reads.Subfolder, call.terms, isRead)
	case lookups.Template:
		defer call.enterTemplates(in)()
		eachTerm(func(hosts []string, name string) {
			in.wantTemplates(hosts, search(name))
			in.wantOutsideTemplate(hosts, name)
		})
		in.noteUnsent(lookup.Reads.Subfolder, call.terms, isRead)
		in.followValue(in.managedTemplate(), call.only)
	case lookups.Glob:
		eachTerm(func(hosts []string, glob string) { in.wantFiles(hosts, in.searchGlob(lookup.Reads.Subfolder, glob), 0) })
	case lookups.FileOption:
		in.eachName(in.task.Task, call.only, in.optionFiles(lookup, call), func(hosts []string, name string) {
			in.wantFiles(hosts, search(name), 0)
		})
		in.noteUnsent(lookup.Reads.Subfolder, in.optionFiles(lookup, call), isRead)
	case lookups.PasswordFile:
		eachTerm(func(hosts []string, term string) { in.wantPassword(hosts, lookup.FileOf(term), term, call.options) })
	case lookups.Command:
		eachTerm(in.wantCommandFiles)
	case lookups.Variables:
		eachTerm(func(_ []string, name string) { in.followVariables(name, call.only) })
	case lookups.VariableNames:
		eachTerm(func(_ []string, pattern string) { in.listVariables(pattern) })
	case lookups.FirstFound:
		// It opens no file. The names that it tries become the value of its call.
	case lookups.OnlyTerms, lookups.Settings, lookups.Inventory, lookups.Environment, lookups.Network:
		// They read nothing of the project's files.
	}
}

// enterTemplates takes in the delimiters and variables that a call gives its templates, until leave is called.
func (call lookupCall) enterTemplates(in *inspection) (leave func()) {
	before := in.delimiters
	in.delimiters = value.NewDict()
	v := in.newView(in.task.Task, AnyHost)
	for _, name := range sortedKeys(call.options) {
		for _, given := range in.expression(call.options[name])(v) {
			if variables, isDict := given.(*value.Dict); isDict {
				for variable := range variables.Named() {
					in.task.shadowed = append(in.task.shadowed, variable)
				}
			} else if text := value.Text(given); !IsPattern(text) {
				in.delimiters.Set(name, value.Str(text))
			}
		}
	}
	return func() { in.delimiters = before }
}

// listVariables notes the variables whose names a regular expression finds, since a machine that
// evaluates the task again must find the same. Their values are not followed, as they are not read.
func (in *inspection) listVariables(expression string) {
	// Facts have no definitions to go by.
	in.task.readsAnything = true
	compiled, err := regexp.Compile(expression)
	mayFindAny := err != nil || IsPattern(expression)
	for _, name := range in.variables.names() {
		if mayFindAny || compiled.MatchString(name) {
			in.listed = append(in.listed, name)
		}
	}
}

// optionFiles returns an evaluation of the files that a call's option "file" can name,
// whether it is written within a term, given beside the terms, or left to its default.
func (in *inspection) optionFiles(lookup *lookups.Lookup, call lookupCall) evaluation {
	option := call.options["file"]
	return func(v view) []value.Value {
		var files []value.Value
		if option != nil {
			files = in.expression(option)(v)
		}
		for _, term := range names(call.terms(v)) {
			if name := lookup.FileOf(term); name != "" {
				files = append(files, value.Str(name))
			} else if option == nil {
				files = append(files, value.Str(lookup.Reads.DefaultFile))
			}
		}
		return files
	}
}

// wantPassword wants the password lookup's file, and notes it if it does not exist.
func (in *inspection) wantPassword(hosts []string, name, term string, options map[string]jinja.Expr) {
	if isOutside(name) {
		return
	}
	path, absolute := strings.CutPrefix(name, inRelease)
	if !absolute {
		path = filepath.Join(in.Play.Dir, name)
	}
	found := in.find(name, path)
	if len(found) == 0 && !IsPattern(path) {
		missing := MissingPassword{Path: filepath.Clean(path), Term: term, Options: value.NewDict(), Origin: in.task.Origin}
		for option, expr := range options {
			if values := in.expression(expr)(in.newView(in.task.Task, hosts[0])); len(values) > 0 {
				missing.Options.Set(option, values[0])
			}
		}
		in.Passwords = append(in.Passwords, missing)
		found = []Found{{Path: missing.Path, Want: Named}}
	}
	in.wantFiles(hosts, found, Password)
}

// wantCommandFiles wants the files of the project that a command's words name. The
// command runs in the playbook's folder.
func (in *inspection) wantCommandFiles(hosts []string, command string) {
	words, _ := shlex.Split(command) // a command that cannot be split fails in the run
	for _, word := range words {
		if IsPattern(word) {
			continue
		}
		found := in.find(word, filepath.Join(in.Play.Dir, word))
		in.wantFiles(hosts, slices.DeleteFunc(found, func(f Found) bool { return f.Dir }), 0)
	}
}

// followPythonLookup wants a lookup that is written in Python, and the files that its
// terms may name. Such a lookup declares nothing, so every usual subfolder is searched.
func (in *inspection) followPythonLookup(call lookupCall) {
	task := in.task
	if call.name == python.VersionLookup {
		in.eachName(task.Task, call.only, call.terms, func(_ []string, collection string) {
			in.programs.wantManifest(collection)
		})
		return
	}
	in.programs.wantPlugin(task, python.Lookup, call.name)
	if !in.programs.seeksFiles[call.name] {
		return
	}
	in.eachName(task.Task, call.only, call.terms, func(hosts []string, term string) {
		for _, subfolder := range []string{"files", "templates", "vars", "tasks"} {
			in.wantFiles(hosts, in.files.Expand(in.search(task.Task, subfolder, term)), 0)
		}
	})
}
