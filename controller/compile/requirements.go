package compile

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/jinja/version"
	"krikri/internal/py/ospath"
	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// withRemedy adds, to the error for a missing role or module, the command that
// installs it, if a requirements file lists it or its collection.
func (f finder) withRemedy(err *diag.Error, name string, at *place) *diag.Error {
	collections := at.collections
	if collection, _, ok := python.SplitName(name); ok {
		collections = []string{collection}
	}
	for _, file := range f.requirementFiles() {
		roles, listed := f.required(file)
		const help = "%s lists the %s '%s', which is not installed. Install it with: ansible-galaxy %[2]s install -r %[4]s"
		if slices.Contains(requiredNames(roles), name) {
			return err.WithHelp(help, filepath.Base(file), "role", name, shlex.Quote(file))
		}
		for _, collection := range requiredNames(listed) {
			if slices.Contains(collections, collection) && f.Router.CollectionDir(collection) == "" {
				return err.WithHelp(help, filepath.Base(file), "collection", collection, shlex.Quote(file))
			}
		}
	}
	return err
}

// required returns the entries of a requirements file.
func (f finder) required(file string) (roles, collections value.Value) {
	loaded, _ := f.Loader.Load(file)
	if both, ok := loaded.(*value.Dict); ok {
		return get(both, "roles"), get(both, "collections")
	}
	return loaded, nil
}

// Outdated returns a warning for each collection and role that is installed in a version
// other than a requirements file asks for.
func (p *Play) Outdated() []*diag.Error {
	library := python.Library{Site: p.Router.Site, Paths: p.PluginPaths}
	var warnings []*diag.Error
	for _, file := range p.finder.requirementFiles() {
		roles, collections := p.finder.required(file)
		warnings = append(warnings, outdated(file, "collection", collections, library.Version)...)
		warnings = append(warnings, outdated(file, "role", roles, p.finder.roleVersion)...)
	}
	return warnings
}

// outdated is Outdated for one list of a requirements file.
func outdated(file, kind string, entries value.Value, versionOf func(name string) string) []*diag.Error {
	var warnings []*diag.Error
	for _, entry := range play.AsList(entries) {
		wanted := value.At(entry, "version")
		if value.IsNone(wanted) {
			continue
		}
		name := requiredName(entry)
		installed := versionOf(name)
		if inRange(installed, value.Text(wanted)) {
			continue
		}
		warning := diag.Errorf(value.OriginOf(entry), "The %s '%s' is installed in version %s, not %s.", kind, name, installed, value.Text(wanted)).
			WithHelp("To change that: ansible-galaxy %s install --force -r %s", kind, shlex.Quote(file))
		warnings = append(warnings, warning)
	}
	return warnings
}

// roleVersion returns the version that ansible-galaxy noted when it installed a role, or "".
func (f finder) roleVersion(name string) string {
	role := f.findRole(name, &place{}, "")
	if role == nil {
		return ""
	}
	noted, _ := f.Loader.Load(filepath.Join(role.Path, "meta/.galaxy_install_info"))
	if v := value.At(noted, "version"); !value.IsNone(v) {
		return value.Text(v)
	}
	return ""
}

// inRange reports whether a version meets conditions such as ">=1.2,<2". What is no
// version, as a branch's name, cannot be judged and passes.
func inRange(installed, conditions string) bool {
	for condition := range strings.SplitSeq(conditions, ",") {
		bound := strings.TrimLeft(condition, "<>=! ")
		comparison, err := version.Compare("pep440", installed, strings.TrimSpace(bound))
		if err != nil {
			continue
		}
		operator := cmp.Or(strings.TrimSpace(strings.TrimSuffix(condition, bound)), "=")
		if !satisfies(comparison, operator) {
			return false
		}
	}
	return true
}

// satisfies reports whether the outcome of a comparison is one that an operator such as ">=" allows.
func satisfies(comparison int, operator string) bool {
	switch {
	case operator == "!=":
		return comparison != 0
	case comparison < 0:
		return strings.Contains(operator, "<")
	case comparison > 0:
		return strings.Contains(operator, ">")
	}
	return strings.Contains(operator, "=")
}

// requirementFiles lists the requirements files beside the playbook, above it and in the working folder.
func (f finder) requirementFiles() (files []string) {
	cwd, _ := ospath.Abs(".")
	for _, dir := range []string{f.dir, filepath.Dir(f.dir), cwd} {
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
func requiredNames(entries value.Value) []string {
	var names []string
	for _, entry := range play.AsList(entries) {
		names = append(names, requiredName(entry))
	}
	return names
}

func requiredName(entry value.Value) string {
	if keys, ok := entry.(*value.Dict); ok {
		// The last of these that the entry has counts.
		for _, key := range []string{"src", "role", "name"} {
			if keys.Has(key) {
				entry = get(keys, key)
			}
		}
	}
	fields := strings.Split(value.Text(entry), ",") // source, version, name
	if len(fields) > 2 {
		return strings.TrimSpace(fields[2])
	}
	name := strings.TrimSuffix(path.Base(fields[0]), ".git")
	return strings.TrimSpace(strings.TrimSuffix(name, ".tar.gz"))
}

// warnIfRequired warns of an included role that is missing though a requirements file lists it.
func (p *Play) warnIfRequired(task *play.Task, name string) {
	at := p.placeUnder(task)
	if p.finder.findRole(name, at, "") != nil {
		return
	}
	if err := p.finder.withRemedy(diag.Errorf(task.Origin, "cannot find the role '%s'", name), name, at); err.Help != "" {
		p.Warn(err)
	}
}
