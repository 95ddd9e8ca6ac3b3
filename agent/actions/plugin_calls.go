package actions

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

// pluginCalls runs the modules, actions and commands that an action plugin calls.
type pluginCalls struct {
	*pluginRun
	ctx   context.Context //nolint:containedctx // it lasts for one run of the plugin, whose questions bring none
	files *pluginFiles
}

func (c *pluginCalls) questions() helper.Questions {
	return helper.Questions{
		"module":      c.runModule,
		"action":      c.runAction,
		"command":     c.runCommand,
		"get":         c.readHostFile,
		"host home":   c.expandUser,
		"find action": c.findAction,
		"has module": func(operands []value.Value) (value.Value, error) {
			_, _, err := c.findModule(value.Text(operands[0]))
			return value.Bool(err == nil), nil
		},
	}
}

// findModule returns a module's full name, and its file unless it is native.
func (c *pluginCalls) findModule(name string) (full, file string, err error) {
	names := []string{name}
	if name == c.task.Written {
		names = python.NamesBehind(name, c.task.Module)
	}
	for _, each := range names {
		if full, file = c.moduleNamed(each); full != "" {
			return full, file, nil
		}
	}
	return "", "", fmt.Errorf("The module %s was not found in configured module paths", name)
}

// moduleNamed is findModule for one name. Both results are empty if there is no such module.
func (c *pluginCalls) moduleNamed(name string) (full, file string) {
	full, file = c.task.Library.PlainModuleFile(name)
	isOwn := file != "" && strings.HasPrefix(full, fqcn.Legacy)
	switch {
	case !isOwn && catalog.IsNative(full):
		return full, ""
	case file != "":
		return full, file
	case full == catalog.Builtin+fqcn.Short(name):
		return catalog.Native(name), ""
	}
	return "", ""
}

// findAction returns the module and file of another action plugin, an empty list for one of
// Ansible's own actions, or None.
func (c *pluginCalls) findAction(operands []value.Value) (value.Value, error) {
	name := value.Text(operands[0])
	library := c.task.Library
	// A plugin that is named after one of Ansible's actions means that one, and not itself.
	if source, ok := library.ActionSource(library.ActionFile(name)); ok && source.File != c.source.File {
		return value.Strings([]string{source.Module, source.File}), nil
	}
	if For(catalog.Native(name)) != nil || isNormal(name) {
		return value.NewList(), nil
	}
	return value.None, nil
}

// isNormal reports whether an action is the one that only runs its task's module.
func isNormal(name string) bool { return fqcn.Short(name) == "normal" }

// innerTask returns the task for a call that Python has described.
func (c *pluginCalls) innerTask(request value.Value) *Task {
	inner := *c.task
	inner.Notes = Notes{}
	inner.Unread = false
	inner.Written = value.Text(value.At(request, "name"))
	inner.Args, _ = value.At(request, "args").(*value.Dict)
	inner.Check = value.Truth(value.At(request, "check"))
	inner.Diff = value.Truth(value.At(request, "diff"))
	inner.NoLog = inner.NoLog || value.Truth(value.At(request, "no_log"))
	inner.AsLogin = !value.Truth(value.At(request, "become"))
	inner.InForeground = !value.Truth(value.At(request, "background"))
	inner.NoInvocation = false
	inner.Env = nil
	environment, _ := value.At(request, "environment").(*value.Dict)
	for name, v := range environment.Named() {
		inner.Env = append(inner.Env, name+"="+value.Text(v))
	}
	return &inner
}

func (c *pluginCalls) runModule(operands []value.Value) (value.Value, error) {
	inner := c.innerTask(operands[0])
	full, file, err := c.findModule(inner.Written)
	if err != nil {
		return nil, err
	}
	inner.Module = full
	if file != "" {
		call, err := foreignCall(inner, inner.Files.Tree.Published(file))
		if err != nil {
			return nil, err
		}
		return c.forPython(foreignResult(inner.Run.Module(c.ctx, call, Streams{})))
	}
	// Some modules need their action. One that moves a file does not, as the plugin has done that part.
	traits := inner.traits()
	if action := For(full); action != nil && traits.Source == "" && !traits.Fetches {
		return c.forPython(action(c.ctx, inner))
	}
	return c.forPython(inner.Run.Module(c.ctx, &inner.Call, Streams{}))
}

// runAction runs one of Ansible's own actions.
func (c *pluginCalls) runAction(operands []value.Value) (value.Value, error) {
	inner := c.innerTask(operands[0])
	if request, isDict := operands[0].(*value.Dict); isDict && isNormal(inner.Written) {
		return c.runModule([]value.Value{request.Set("name", value.Str(c.task.Written))})
	}
	inner.Module = catalog.Native(inner.Written)
	if source := getText(inner.Args, inner.traits().Source); c.files.isOwn(source) {
		inner.Copies = map[string]string{source: source}
		inner.Files.Machine = &control.Machine{Tree: inner.Files.Tree}
	}
	if inner.traits().Fetches && !inner.Login.IsControlMachine {
		return nil, control.Withheld("it would fetch a file to the control machine, and it runs on the host").Failure()
	}
	result, err := For(inner.Module)(c.ctx, inner)
	if err == nil && inner.Notes.Verbose {
		result.Set("_ansible_verbose_always", value.Bool(true))
	}
	return c.forPython(result, err)
}

// forPython returns a result as Ansible's own code would have it.
func (c *pluginCalls) forPython(result *module.Result, err error) (value.Value, error) {
	if err != nil {
		if c.task.Run.Ends(err) {
			c.ending = err
		}
		return nil, err
	}
	for _, warning := range result.Warnings {
		c.task.Run.Warn(warning)
	}
	c.deprecations = append(c.deprecations, result.Deprecations...)
	fields := result.Fields.Clone().Set("changed", value.Bool(result.Changed))
	for name, isSet := range map[string]bool{"failed": result.Failed, "skipped": result.Skipped} {
		if isSet {
			fields.Set(name, value.Bool(true))
		}
	}
	return fields.Set("invocation", value.NewDict().Set("module_args", result.Invocation.Clone())), nil
}

// direct runs a native module for the plugin's connection, which knows no check mode and no environment.
func (c *pluginCalls) direct(name string, args *value.Dict, becomes value.Value) (*module.Result, error) {
	call := c.task.Call
	call.Module = catalog.Builtin + name
	call.Written = call.Module
	call.Args = args
	call.Check = false
	call.Env = nil
	call.AsLogin = !value.Truth(becomes)
	call.InForeground = true
	result, err := c.task.Run.Module(c.ctx, &call, Streams{})
	if err != nil && c.task.Run.Ends(err) {
		c.ending = err
	}
	return result, err
}

func (c *pluginCalls) runCommand(operands []value.Value) (value.Value, error) {
	args := value.NewDict().
		Set("cmd", operands[0]).
		Set("stdin", operands[1]).
		Set("stdin_add_newline", value.Bool(false)).
		Set("strip_empty_ends", value.Bool(false))
	result, err := c.direct("shell", args, operands[2])
	if err != nil {
		return nil, err
	}
	if value.IsNone(get(result.Fields, "rc")) {
		return nil, failf("%s", getText(result.Fields, "msg"))
	}
	return value.NewList(get(result.Fields, "rc"), get(result.Fields, "stdout"), get(result.Fields, "stderr")), nil
}

func (c *pluginCalls) readHostFile(operands []value.Value) (value.Value, error) {
	result, err := c.direct("slurp", value.NewDict().Set("src", operands[0]), value.Bool(false))
	if err != nil {
		return nil, err
	}
	if result.Failed {
		return nil, failf("%s", getText(result.Fields, "msg"))
	}
	data, err := base64.StdEncoding.DecodeString(getText(result.Fields, "content"))
	return value.Bytes(data), err
}

// expandUser expands the ~ of a path of the host.
func (c *pluginCalls) expandUser(operands []value.Value) (value.Value, error) {
	path := value.Text(operands[0])
	user := c.task.Login.Name
	if value.Truth(operands[1]) {
		user = c.task.Login.User
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = "~" + user + path[1:]
	}
	return value.Str(ospath.ExpandUser(path)), nil
}

// explorePlugin is Explore for an action plugin. The plugin does not run, so this asks for all
// that its text shows that it may take.
func explorePlugin(t *Task, source python.Source) (explored Explored) {
	plugin, obstacle := t.Library.Plugin(source)
	if obstacle != nil {
		return explored
	}
	takes := plugin.Takes()
	for _, template := range takes.Implied(t.Compiled.Args, t.Compiled.Origin) {
		t.Templates.ResolveLenient(template)
	}
	if !takes.ReadsFiles || python.IsRemote(t.Args) {
		return explored
	}
	for _, argument := range python.SourceArguments() {
		for _, name := range python.Texts(get(t.Args, argument)) {
			explored.Sources = append(explored.Sources, exploreSource(t, name, takes.Renders)...)
		}
	}
	return explored
}

// exploreSource returns the paths that a name can mean, and renders them if a plugin may.
func exploreSource(t *Task, name string, renders bool) (paths []string) {
	for _, subfolder := range python.SourceFolders() {
		path, err := t.Files.Find(subfolder, name)
		if err != nil || (len(paths) > 0 && paths[len(paths)-1] == path) {
			continue
		}
		paths = append(paths, path)
		if renders {
			// What fails here fails in the real run too.
			_, _ = t.Run.Template(path, t.Args)
		}
	}
	return paths
}
