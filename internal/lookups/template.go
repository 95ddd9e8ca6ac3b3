package lookups

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// TemplatesDir is the subfolder in which a template, and what it includes, is looked for.
const TemplatesDir = "templates"

// RenderTemplate renders a file for the template module, whose arguments are options.
func (env Env) RenderTemplate(c *jinja.Context, path string, options *value.Dict) (string, error) {
	env = env.complete()
	search := searchOf(c, env.Control)
	dirs := slices.Concat(search.Dirs, []string{search.Playbook, filepath.Dir(path)})
	name, named := options.Get("src")
	if !named {
		name = value.Str(path)
	}
	dest, _ := options.Get("dest")
	vars := env.templateVars(c, path, value.Text(name), dest).Set("ansible_search_path", value.Strings(dirs))
	return c.File(path, withTemplates(dirs), options, vars)
}

func withTemplates(dirs []string) (all []string) {
	for _, dir := range dirs {
		all = append(all, filepath.Join(dir, TemplatesDir), dir)
	}
	return all
}

// templateVars returns the variables that describe a template to itself. They give
// the publisher's path, so that what is rendered does not change with each release.
func (env Env) templateVars(c *jinja.Context, path, name string, dest value.Value) *value.Dict {
	var modified time.Time
	owner := func() value.Value { return value.Str("") }
	if info, err := env.Control.Stat(path); err == nil {
		modified = info.ModTime()
		owner = func() value.Value {
			known := control.OwnerOf(info)
			return value.Str(value.Text(nameOrID(known.User, known.UID)))
		}
	}
	name = env.Control.Tree.Published(name)
	vars := value.NewDict().
		Set("template_host", value.Str(env.Control.Hostname())).
		Set("template_path", value.Str(name)).
		Set("template_fullpath", value.Str(env.Control.Tree.Published(path))).
		Set("template_destpath", value.AsData(dest)).
		Set("template_uid", value.Deferred(owner)).
		Set("template_mtime", py.Naive(modified)).
		Set("template_run_date", py.Naive(time.Now()))
	if _, own := c.Scope().Lookup("ansible_managed"); own {
		return vars
	}
	return vars.Set("ansible_managed", value.Deferred(func() value.Value {
		setting, _ := env.Config(ManagedSetting)
		return ManagedTemplate(setting, modified)
	}))
}

// ManagedSetting is the setting of ansible.cfg that gives ansible_managed.
const ManagedSetting = "DEFAULT_MANAGED_STR"

// ManagedTemplate returns the template that the value of ManagedSetting stands for, in a
// file that was last changed at a time.
func ManagedTemplate(setting value.Value, modified time.Time) value.Value {
	layout, ok := setting.(value.String)
	if !ok {
		return value.Str("Ansible managed")
	}
	// The setting is the author's text, and what fills its fields is not.
	layout.Text = strings.NewReplacer("{{", "{", "}}", "}", "{host}", "{{ template_host }}", "{uid}", "{{ template_uid }}",
		"{file}", "{{ template_path }}").Replace(py.Strftime(layout.Text, py.Naive(modified)))
	return value.Trusted(layout.Text, diag.Pos{File: "<ansible_managed setting>"})
}

func template(c *call, name string) ([]value.Value, error) {
	path, ok := c.find(name)
	if !ok {
		c.warnMissing(name)
		return nil, fmt.Errorf("the template file %s could not be found for the lookup", name)
	}
	settings := value.NewDict()
	for option := range strings.FieldsSeq(c.lookup.Options) {
		if v, ok := c.option(option); ok {
			settings.Set(option, v)
		}
	}
	for _, retired := range [][2]string{{"convert_data", ", which is mutually exclusive with this option"}, {"jinja2_native", ""}} {
		if settings.Has(retired[0]) {
			c.Warn(&diag.Error{Msg: retired[0] + " option. Reason: This option is no longer used in the Ansible Core code base.\n" +
				"Alternatives: Jinja2 native mode is now the default and only option" + retired[1] +
				". This feature will be removed from lookup plugin 'template' in ansible-core version 2.23."}, true)
		}
	}
	vars := c.templateVars(c.Context, path, name, value.None)
	if given, ok := c.option("template_vars"); ok {
		own, ok := given.(*value.Dict)
		if !ok {
			c.invalid("template_vars", "a dict", given)
		}
		// Each template gets a copy, so that its changes stay its own.
		concrete, err := c.Resolve(own)
		if err != nil {
			return nil, err
		}
		vars.Update(concrete.(*value.Dict))
	}
	dirs := append([]string{filepath.Dir(path)}, withTemplates(c.search().Dirs)...)
	result, err := c.FileValue(path, dirs, settings, vars)
	if err != nil {
		return nil, jinja.TemplateFault{Err: err}
	}
	return []value.Value{result}, nil
}
