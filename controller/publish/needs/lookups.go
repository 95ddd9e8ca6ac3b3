package needs

import (
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/jinja"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/catalog"
)

func (in *inspection) noteLookup(name string) {
	if name = strings.TrimPrefix(name, catalog.Builtin); !slices.Contains(in.site.Lookups, name) {
		in.site.Lookups = append(in.site.Lookups, name)
	}
}

// lookup wants the files that a lookup reads.
func (in *inspection) lookup(name string, terms func(view) []value.Value, options map[string]jinja.Expr, only []string) {
	in.noteLookup(name)
	in.foreignLookup(name, terms, only)
	name = strings.TrimPrefix(strings.TrimPrefix(name, catalog.Builtin), "community.general.")
	if !slices.Contains([]string{"file", "unvault", "template", "fileglob", "filetree", "csvfile", "ini", "password", "vars", "pipe", "lines", ""}, name) {
		return
	}
	evaluate := terms
	if file, ok := options["file"]; ok {
		evaluate = in.expression(file)
	}
	task := in.site.Task
	in.eachHost(task, only, evaluate, func(hosts []string, values []value.Value) {
		for _, term := range names(values) {
			switch name {
			case "vars":
				in.variables(term, only)
			case "template":
				in.template(hosts, in.search(task, "templates", term))
			case "password":
				in.password(hosts, term, options)
			case "pipe", "lines":
				in.command(hosts, term)
			case "fileglob":
				in.wantFiles(hosts, in.search(task, "files", fromGlob(term)), 0)
			case "csvfile", "ini":
				in.wantFiles(hosts, in.search(task, "files", tableFile(name, term, options["file"] != nil)), 0)
			default:
				in.noteOutside(term)
				in.wantFiles(hosts, in.files.Expand(in.search(task, "files", term)), 0)
			}
		}
	})
}

// tableFile returns the file that a term of the csvfile or ini lookup names.
func tableFile(lookup, term string, isFile bool) string {
	if _, file, ok := strings.Cut(term, "file="); ok {
		term, _, _ = strings.Cut(file, " ")
	} else if !isFile {
		term = map[string]string{"csvfile": "ansible.csv", "ini": "ansible.ini"}[lookup]
	}
	return term
}

func (in *inspection) password(hosts []string, term string, options map[string]jinja.Expr) {
	name, _, _ := strings.Cut(term, " ")
	path, inside := strings.CutPrefix(name, inRelease)
	if !inside && (filepath.IsAbs(name) || strings.HasPrefix(name, "~")) {
		return
	}
	if !inside {
		path = filepath.Join(in.Play.Dir, name)
	}
	found := in.files.Find(name, in.Play, []string{path})
	if len(found) == 0 && !IsPattern(path) {
		found = []Found{{Path: filepath.Clean(path), Want: Named}}
		missing := MissingPassword{Path: found[0].Path, Term: term, Options: value.NewDict(), Origin: in.site.Origin}
		for option, e := range options {
			if values := in.expression(e)(view{in.analyser, in.site.Task, hosts[0], new([]string), 0}); len(values) > 0 {
				missing.Options.Set(option, values[0])
			}
		}
		in.Passwords = append(in.Passwords, missing)
	}
	in.wantFiles(hosts, found, Password)
}

// command wants the files of the project that a command's words name. It runs in the playbook's folder.
func (in *inspection) command(hosts []string, line string) {
	words, _ := shlex.Split(line)
	for _, word := range words {
		if !IsPattern(word) {
			found := in.files.Find(word, in.Play, []string{filepath.Join(in.Play.Dir, word)})
			in.wantFiles(hosts, slices.DeleteFunc(found, func(f Found) bool { return f.Dir }), 0)
		}
	}
}
