package actions

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"krikri/agent/vars"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/py/pyre"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

type includeVarsOptions struct {
	Name          value.Value `option:"name"`
	HashBehaviour string      `option:"hash_behaviour"`
	File          value.Value `option:"file,_raw_params"`

	Dir           value.Value `option:"dir"`
	FilesMatching value.Value `option:"files_matching"`
	IgnoreFiles   []string    `option:"ignore_files"`
	Extensions    []string    `option:"extensions" default:"yaml yml json"`
	// These two are converted when they are used, so a bad one gives a failed result.
	Depth                   value.Value `option:"depth"`
	IgnoreUnknownExtensions value.Value `option:"ignore_unknown_extensions"`
}

// fileOrFolderOnly refuses unknown arguments, and a mix of those for a file and for a folder.
func fileOrFolderOnly(t *Task, s *spec) error {
	if unknown := s.unknown(t.Args); unknown != nil {
		return fmt.Errorf("%s is not a valid option in include_vars", unknown[0])
	}
	forFile := []string{"file", kv.Raw}
	forFolder := []string{"dir", "depth", "files_matching", "ignore_files", "extensions", "ignore_unknown_extensions"}
	if slices.ContainsFunc(forFile, t.Args.Has) && slices.ContainsFunc(forFolder, t.Args.Has) {
		return errors.New("You are mixing file only and dir only arguments, these are incompatible")
	}
	return nil
}

// includeVars reads a file of variables, or a folder of them.
func includeVars(_ context.Context, t *Task, o *includeVarsOptions) (*module.Result, error) {
	loaded, files, err := loadVars(t, o)
	if diag.Is(err, diag.Withheld) {
		return nil, err
	}
	loaded = loaded.Clone()
	t.Notes.OpenedVault = err == nil && hasVaultedFile(loaded.Values())
	r := &module.Result{}
	if err != nil {
		r.Failed = true
		r.Set("message", value.Str(err.Error()))
	} else if value.Truth(o.Name) {
		loaded = value.NewDict().SetKey(o.Name, loaded)
	}
	// Where the configuration merges, storing the variables does that.
	if o.HashBehaviour == "merge" && !t.MergeHashes {
		for name, v := range loaded.Clone().Named() {
			if old, ok := t.Templates.Scope().Lookup(name); ok {
				loaded.Set(name, value.Merge(old, v))
			}
		}
	}
	t.Notes.HoldsSecrets = value.HasSecret(loaded)
	r.Set("ansible_included_var_files", t.Files.Shown(value.Strings(files)))
	return r.Set("ansible_facts", loaded), nil
}

// hasVaultedFile reports whether some values come from a file that is vaulted as a whole. A
// host that is given none of them cannot tell, and assumes so.
func hasVaultedFile(values []value.Value) bool {
	isGiven := func(v value.Value) bool { return !play.IsWithheld(v) }
	return slices.ContainsFunc(values, isOfVaultedFile) || (len(values) > 0 && !slices.ContainsFunc(values, isGiven))
}

// isOfVaultedFile reports whether a variable is secret because all of its file is. The text
// of a single vaulted value has no place.
func isOfVaultedFile(v value.Value) bool {
	v, isSecret := value.Reveal(v)
	text, isText := v.(value.String)
	return isSecret && (!isText || text.Origin != nil)
}

// loadVars returns the variables and the paths of the files that it has read, also after an error.
func loadVars(t *Task, o *includeVarsOptions) (loaded *value.Dict, files []string, err error) {
	paths, err := varsPaths(t, o)
	if err != nil {
		return nil, nil, err
	}
	for _, path := range paths {
		more, err := t.Play.LoadVars(path)
		if err != nil {
			return loaded, files, err
		}
		loaded = vars.Combine(t.MergeHashes, loaded, more)
		files = append(files, path)
	}
	return loaded, files, nil
}

// varsPaths lists the files to read, in order.
func varsPaths(t *Task, o *includeVarsOptions) ([]string, error) {
	if !value.Truth(o.Dir) {
		path, err := t.findSource(strings.TrimRight(value.Text(o.File), "\n"))
		if err != nil {
			return nil, err
		}
		return []string{path}, nil
	}
	dir, err := t.Files.ExpandUser(value.Text(o.Dir))
	if err != nil {
		return nil, err
	}
	if !filepath.IsAbs(dir) {
		dir = t.Files.Tree.Local(play.VarsDir(t.Role, t.Compiled, dir))
	}
	dir = t.Files.InRelease(dir)
	exists, err := t.Files.Exists(dir)
	if err != nil {
		return nil, err
	}
	if !exists {
		return nil, fmt.Errorf("%s directory does not exist", t.Files.Tree.Published(dir))
	}
	depth, err := toInt("depth", o.Depth)
	if err != nil {
		return nil, err
	}
	paths, err := varsFilesIn(t, o, dir, depth)
	// Ansible sorts the folders by their whole paths, so "b-2" comes before "b/c".
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Compare(filepath.Dir(a), filepath.Dir(b)) })
	return paths, err
}

// varsFilesIn lists a folder's files of variables, and then those of its subfolders.
// A depth of zero is no limit.
func varsFilesIn(t *Task, o *includeVarsOptions, dir string, depth int) ([]string, error) {
	names, err := t.Files.List(dir)
	if diag.Is(err, diag.Withheld) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a directory", t.Files.Tree.Published(dir))
	}
	var paths, folders []string
	for _, name := range names {
		path := filepath.Join(dir, name)
		isDir, err := t.Files.IsDir(path)
		if err != nil {
			return nil, err
		}
		if isDir {
			folders = append(folders, path)
			continue
		}
		wanted, err := isVarsFile(t, o, path)
		if err != nil {
			return nil, err
		}
		if wanted {
			paths = append(paths, path)
		}
	}
	if depth == 1 {
		return paths, nil
	}
	for _, folder := range folders {
		more, err := varsFilesIn(t, o, folder, max(0, depth-1))
		if err != nil {
			return nil, err
		}
		paths = append(paths, more...)
	}
	return paths, nil
}

// isVarsFile reports whether the options select a file of the folder.
func isVarsFile(t *Task, o *includeVarsOptions, path string) (bool, error) {
	// A role's own variables are loaded already.
	if t.Role != nil && path == t.Files.Tree.Local(t.Role.Path+"/vars/main.yml") {
		return false, nil
	}
	name := filepath.Base(path)
	if value.Truth(o.FilesMatching) {
		matched, err := matches(t, value.Text(o.FilesMatching), name)
		if !matched {
			return false, err
		}
	}
	for _, pattern := range o.IgnoreFiles {
		matched, err := matches(t, pattern+"$", name)
		if matched || err != nil {
			return false, err
		}
	}
	if slices.Contains(o.Extensions, strings.TrimPrefix(filepath.Ext(name), ".")) {
		return true, nil
	}
	ignore, err := toBool("ignore_unknown_extensions", o.IgnoreUnknownExtensions)
	if ignore || err != nil {
		return false, err
	}
	return false, fmt.Errorf("%s does not have a valid extension: %s", t.Files.Tree.Published(path), strings.Join(o.Extensions, ", "))
}

func matches(t *Task, pattern, name string) (bool, error) {
	re, err := t.Templates.Compile(pattern, pyre.Flags(0))
	if err != nil {
		return false, fmt.Errorf("Invalid regular expression: %s", pattern)
	}
	return re.Contains(name)
}
