package executor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/ansible/kv"
	"krikri/internal/ansible/yaml"
	"krikri/internal/diag"
	"krikri/internal/py/pyre"
	"krikri/internal/value"
	"krikri/protocol/gate"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// compiledVars returns the release's unit for a file of variables, or nil.
func (e *Executor) compiledVars(path string) *play.VarsFile {
	published, within := e.Files.Within(path)
	if !within {
		return nil
	}
	if file := e.Share.VarsFiles[published]; file != nil {
		return file
	}
	return e.play.Units.VarsFiles[published]
}

func (e *Executor) hasVars(path string) bool {
	return e.compiledVars(path) != nil || e.Files.Exists(path)
}

// loadVars returns the variables of a file of the project, or of the host.
func (e *Executor) loadVars(path string) (*value.Dict, error) {
	if e.Temporary && e.compiledVars(path) == nil {
		if _, err := e.load(&gate.Load{Vars: path}); err != nil {
			return nil, err
		}
	}
	if file := e.compiledVars(path); file != nil && file.Err != nil {
		return nil, file.Err
	} else if file != nil {
		return file.Vars, nil
	}
	text, secret, err := e.Files.ReadFile(path)
	if err != nil {
		return nil, err
	}
	loaded, err := yaml.Load(text, yaml.Options{File: path, Trusted: true, Warn: e.warn})
	if err != nil {
		return nil, err
	}
	variables, isDict := loaded.(*value.Dict)
	if !isDict && !value.IsNone(loaded) {
		return nil, fmt.Errorf("%s must be stored as a dictionary/hash", path)
	}
	if secret {
		variables = allSecret(variables)
	}
	return variables, nil
}

// includeVars reads a file of variables, or a folder of them.
func (a *attempt) includeVars(_ context.Context, args *value.Dict) (*module.Result, error) {
	fileOptions, dirOptions := []string{"file", kv.Raw}, []string{"dir", "depth", "files_matching", "ignore_files", "extensions", "ignore_unknown_extensions"}
	for name := range args.Named() {
		if !slices.Contains(slices.Concat(fileOptions, dirOptions, []string{"name", "hash_behaviour"}), name) {
			return nil, fmt.Errorf("%s is not a valid option in include_vars", name)
		}
	}
	if slices.ContainsFunc(fileOptions, args.Has) && slices.ContainsFunc(dirOptions, args.Has) {
		return nil, errors.New("You are mixing file only and dir only arguments, these are incompatible")
	}
	merge := a.e.Fleet.Settings.MergeHashes
	r, files := &module.Result{}, []string{}
	var loaded *value.Dict
	paths, err := a.varsPaths(args)
	for _, path := range paths {
		var more *value.Dict
		if more, err = a.e.loadVars(path); err != nil {
			break
		}
		loaded, files = vars.Combine(merge, loaded, more), append(files, path)
	}
	if diag.Is(err, diag.Withheld) {
		return nil, err
	}
	if loaded = loaded.Clone(); err != nil {
		r.Failed = true
		r.Set("message", value.Str(err.Error()))
	} else if name := get(args, "name"); value.Truth(name) {
		loaded = value.NewDict().SetKey(name, loaded)
	}
	if value.Text(get(args, "hash_behaviour")) == "merge" && !merge {
		for name, v := range loaded.Clone().Named() {
			if old, ok := a.vars.Lookup(name); ok {
				loaded.Set(name, value.Merge(old, v))
			}
		}
	}
	a.hidden = value.HasSecret(loaded)
	return r.Set("ansible_included_var_files", value.Strings(files)).Set("ansible_facts", loaded), nil
}

func (a *attempt) varsPaths(args *value.Dict) ([]string, error) {
	if !value.Truth(get(args, "dir")) {
		name, _ := first(args, "file", kv.Raw)
		path, err := a.search().Find("vars", strings.TrimRight(value.Text(name), "\n"))
		if err != nil {
			return nil, err
		}
		return []string{path}, nil
	}
	dir := expandHome(value.Text(get(args, "dir")))
	if !filepath.IsAbs(dir) {
		var role *play.Role
		if a.scope.role != nil {
			role = a.scope.role.Role
		}
		dir = a.e.Files.Local(play.VarsDir(role, a.task, dir))
	}
	if !a.e.Files.Exists(dir) {
		return nil, fmt.Errorf("%s directory does not exist", a.e.Files.Published(dir))
	}
	depth, err := intOption(args, "depth", 0)
	if err != nil {
		return nil, err
	}
	return a.varsIn(dir, args, depth)
}

// varsIn lists a folder's files of variables, then those of its subfolders, to a
// depth of which zero is no limit.
func (a *attempt) varsIn(dir string, args *value.Dict, depth int) (paths []string, err error) {
	names, err := a.e.Files.List(dir)
	if err != nil {
		return nil, fmt.Errorf("%s is not a directory", a.e.Files.Published(dir))
	}
	var folders []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		if a.e.Files.IsDir(path) {
			folders = append(folders, path)
		} else if wanted, err := a.wantsVars(path, args); err != nil {
			return nil, err
		} else if wanted {
			paths = append(paths, path)
		}
	}
	for _, folder := range folders {
		if depth == 1 {
			break
		}
		more, err := a.varsIn(folder, args, max(0, depth-1))
		if paths = append(paths, more...); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (a *attempt) wantsVars(path string, args *value.Dict) (bool, error) {
	name := filepath.Base(path)
	if role := a.scope.role; role != nil && path == a.e.Files.Local(role.Path+"/vars/main.yml") {
		return false, nil
	}
	matches := func(pattern string) (bool, error) {
		re, err := a.c.Compile(pattern, pyre.Flags(0))
		if err != nil {
			return false, fmt.Errorf("Invalid regular expression: %s", pattern)
		}
		return re.Contains(name)
	}
	if pattern := get(args, "files_matching"); value.Truth(pattern) {
		if matched, err := matches(value.Text(pattern)); !matched {
			return false, err
		}
	}
	for _, pattern := range words(get(args, "ignore_files")) {
		if matched, err := matches(pattern + "$"); matched || err != nil {
			return false, err
		}
	}
	extensions := words(get(args, "extensions"))
	if extensions == nil {
		extensions = []string{"yaml", "yml", "json"}
	}
	if slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(name), ".")) {
		return true, nil
	}
	if lenient, err := boolOption(args, "ignore_unknown_extensions", false); lenient || err != nil {
		return false, err
	}
	return false, fmt.Errorf("%s does not have a valid extension: %s", a.e.Files.Published(path), strings.Join(extensions, ", "))
}

// words returns the items of a list, or the words of a string.
func words(v value.Value) (list []string) {
	if text, ok := v.(value.String); ok {
		return strings.Fields(text.Text)
	}
	for _, item := range play.AsList(v) {
		list = append(list, value.Text(item))
	}
	return list
}
