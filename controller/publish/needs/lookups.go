package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
)

// A lookupCall is a call of a lookup in a template, or a with_ loop.
type lookupCall struct {
	name    string
	terms   evaluation
	options map[string]jinja.Expr
	// only narrows the hosts that can make the call, unless it is nil.
	only []string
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
		call := lookupCall{name: use.Name, terms: in.terms(use), options: use.Options, only: only}
		if use.Name == "" {
			in.followComputedLookup(computed[0], call)
			computed = computed[1:]
		} else if in.followedBefore(use, only) {
			in.noteLookup(lookups.Find(use.Name))
		} else {
			in.followLookup(call)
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

// followedBefore reports whether another task has followed a call to the same effect,
// and notes that this one does. That saves work on a variable that many tasks read.
func (in *inspection) followedBefore(use *jinja.LookupUse, only []string) bool {
	if in.task.Loop != nil || in.delegated || only != nil {
		return false
	}
	// These lead on to variables, which each task must note for itself.
	if lookup := lookups.Find(use.Name); lookup != nil {
		if input := lookup.Reads.Input; input == lookups.Template || input == lookups.Variables {
			return false
		}
	}
	key := lookupKey{use, strings.Join(in.Play.SearchPath(in.task.Task), ":")}
	before := in.followed[key]
	in.followed[key] = true
	return before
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

// noteLookup notes that the task calls a native lookup, if lookup is not nil.
func (in *inspection) noteLookup(lookup *lookups.Lookup) {
	if lookup == nil {
		return
	}
	in.task.Lookups = appendNew(in.task.Lookups, lookup)
	if lookup.Reads.Input == lookups.Inventory {
		in.task.ListsHosts = true
	}
}

// followLookup wants what a call reads, as the lookup's entry in the table says.
func (in *inspection) followLookup(call lookupCall) {
	in.followPythonLookup(call)
	lookup := lookups.Find(call.name)
	if lookup == nil {
		return
	}
	in.noteLookup(lookup)
	eachTerm := func(use func(hosts []string, term string)) { in.eachName(in.task.Task, call.only, call.terms, use) }
	search := func(name string) []Found { return in.searchAnywhere(lookup.Reads.Subfolder, name) }

	switch lookup.Reads.Input {
	case lookups.File, lookups.Tree:
		eachTerm(func(hosts []string, name string) {
			in.noteOutside(name)
			in.wantFiles(hosts, in.files.Expand(search(name)), 0)
		})
	case lookups.Template:
		eachTerm(func(hosts []string, name string) { in.wantTemplates(hosts, search(name)) })
	case lookups.Glob:
		eachTerm(func(hosts []string, glob string) { in.wantFiles(hosts, in.searchGlob(lookup.Reads.Subfolder, glob), 0) })
	case lookups.FileOption:
		in.eachName(in.task.Task, call.only, in.optionFiles(lookup, call), func(hosts []string, name string) {
			in.wantFiles(hosts, search(name), 0)
		})
	case lookups.PasswordFile:
		eachTerm(func(hosts []string, term string) { in.wantPassword(hosts, lookup.FileOf(term), term, call.options) })
	case lookups.Command:
		eachTerm(in.wantCommandFiles)
	case lookups.Variables:
		eachTerm(func(_ []string, name string) { in.followVariables(name, call.only) })
	case lookups.FirstFound:
		// It opens no file. The names that it tries become the value of its call.
	case lookups.OnlyTerms, lookups.Settings, lookups.Inventory, lookups.VariableNames, lookups.Environment, lookups.Network:
		// They read nothing of the project's files.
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
