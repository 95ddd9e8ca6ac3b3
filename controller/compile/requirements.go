package compile

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/python"
	"krikri/internal/shlex"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// withRemedy adds, to the error for a missing role or module, the command that
// installs it, if a requirements file lists it or its collection.
func (p *Play) withRemedy(err *diag.Error, name string, at *place) *diag.Error {
	collections := at.collections
	if collection, _, ok := python.SplitName(name); ok {
		collections = []string{collection}
	}
	for _, file := range p.requirementFiles() {
		loaded, _ := p.Loader.Load(file)
		roles, listed := loaded, value.Value(nil)
		if both, ok := loaded.(*value.Dict); ok {
			roles, listed = get(both, "roles"), get(both, "collections")
		}
		const help = "%s lists the %s '%s', which is not installed. Install it with: ansible-galaxy %[2]s install -r %[4]s"
		if slices.Contains(requiredNames(roles), name) {
			return err.WithHelp(help, filepath.Base(file), "role", name, shlex.Quote(file))
		}
		for _, collection := range requiredNames(listed) {
			if slices.Contains(collections, collection) && p.Router.CollectionDir(collection) == "" {
				return err.WithHelp(help, filepath.Base(file), "collection", collection, shlex.Quote(file))
			}
		}
	}
	return err
}

// requirementFiles lists those beside the playbook, above it and in the working folder.
func (p *Play) requirementFiles() (files []string) {
	cwd, _ := filepath.Abs(".")
	for _, dir := range []string{p.Dir, filepath.Dir(p.Dir), cwd} {
		for _, sub := range []string{"", "roles", "collections"} {
			for _, name := range []string{"requirements.yml", "requirements.yaml"} {
				if file := filepath.Join(dir, sub, name); exists(file) {
					files = append(files, file)
				}
			}
		}
	}
	return files
}

// requiredNames returns the names under which ansible-galaxy installs a list's entries.
func requiredNames(entries value.Value) (names []string) {
	for _, entry := range play.AsList(entries) {
		if keys, ok := entry.(*value.Dict); ok {
			for _, key := range []string{"src", "role", "name"} {
				if keys.Has(key) {
					entry = get(keys, key)
				}
			}
		}
		fields := strings.Split(value.Text(entry), ",") // source, version, name
		name := strings.TrimSuffix(strings.TrimSuffix(path.Base(fields[0]), ".git"), ".tar.gz")
		if len(fields) > 2 {
			name = fields[2]
		}
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// WarnIfRequired tells of an included role that is missing though a requirements file lists it.
func (p *Play) WarnIfRequired(task *play.Task, name string) {
	at := p.placeUnder(task)
	if p.findRole(name, at, "") != nil {
		return
	}
	if err := p.withRemedy(diag.Errorf(task.Origin, "cannot find the role '%s'", name), name, at); err.Help != "" {
		p.Warn(err)
	}
}
