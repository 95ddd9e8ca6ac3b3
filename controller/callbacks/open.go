package callbacks

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"krikri/controller/project"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
)

// Mode is the command that callbacks are told of.
type Mode uint8

// The modes.
const (
	Play Mode = iota
	// Exec has callbacks only with bin_ansible_callbacks.
	Exec
	// Wait is publish --wait. It has no stdout callback, and tells of runs after they have ended.
	Wait
)

// Options holds what the command line says of callbacks.
type Options struct {
	Mode Mode
	// OneLine is exec's -o.
	OneLine bool
	// PlaybookDir is exec's --playbook-dir.
	PlaybookDir string
	// Timeout is how long the Python process may take over one call, and to end.
	Timeout time.Duration
}

// The native callbacks, by the names that nativeName gives them.
const (
	defaultName = "default"
	minimalName = "minimal"
	onelineName = "oneline"
	jsonName    = "json"
	junitName   = "junit"
	timerName   = "timer"
	profileName = "profile_tasks"
)

// A choice is the callbacks that a project asks for.
type choice struct {
	// stdout is the callback that prints the run, as it was named.
	stdout string
	// enabled lists the callbacks of callbacks_enabled.
	enabled []string
	// folders lists the callback_plugins folders of the playbooks and roles. own lists the
	// plugins in those and in the configured folders, which go before native ones of their names.
	folders, own []string
	// wantsOthers is set if any callback but the stdout one may run.
	wantsOthers bool
}

func choose(p *project.Project, options Options) choice {
	c := choice{stdout: p.Config.StdoutCallback, wantsOthers: options.Mode != Exec || p.Config.CallbacksInExec}
	switch {
	case options.Mode == Wait:
		c.stdout = defaultName
	case options.OneLine:
		c.stdout = fqcn.Builtin + onelineName
	case options.Mode == Exec && (!c.wantsOthers || c.stdout == defaultName):
		c.stdout = fqcn.Builtin + minimalName
	case c.stdout == "":
		c.stdout = defaultName
	}
	if !c.wantsOthers {
		return c
	}
	c.enabled = p.Config.CallbacksEnabled
	// The working folder is no playbook's, so exec runs no plugin from there unless it is told to.
	hasFolders := options.Mode != Exec || options.PlaybookDir != "" || p.Config.PlaybookDir != ""
	if hasFolders && len(p.Playbook.Plays) > 0 {
		for _, folder := range p.Playbook.Plays[0].Plugins.Folders {
			dir := filepath.Join(folder, "callback_plugins")
			if found := pluginsIn(dir, "*.py"); len(found) > 0 {
				c.folders = append(c.folders, dir)
				c.own = append(c.own, found...)
			}
		}
	}
	for _, dir := range p.Config.CallbackPlugins {
		c.own = append(c.own, pluginsIn(dir, "*.py", "*/*.py", "*/*/*.py")...)
	}
	return c
}

// pluginsIn lists the plugins of a folder whose files match some patterns.
func pluginsIn(dir string, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		files, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		for _, file := range files {
			if name := strings.TrimSuffix(filepath.Base(file), ".py"); name != "__init__" && !strings.HasPrefix(name, ".") {
				names = append(names, name)
			}
		}
	}
	return names
}

// nativeName returns the native callback that a name means, or "" if it means one in Python.
func (c choice) nativeName(name string) string {
	if slices.Contains(c.own, strings.TrimPrefix(name, fqcn.Legacy)) {
		return ""
	}
	switch short := fqcn.Short(name); short {
	case defaultName, minimalName, onelineName, jsonName, junitName, timerName, profileName:
		return short
	case "ansible.posix." + jsonName, "ansible.posix." + timerName, "ansible.posix." + profileName:
		return strings.TrimPrefix(short, "ansible.posix.")
	case "yaml", "community.general.yaml":
		return defaultName
	}
	return ""
}

// Configured reports whether a project has or enables a callback that does not print the run.
func Configured(p *project.Project) bool {
	c := choose(p, Options{Mode: Wait})
	return len(c.own)+len(c.enabled) > 0
}

// ReplacesConsole reports whether a project's stdout_callback is another than the default one.
func ReplacesConsole(p *project.Project) bool {
	c := choose(p, Options{Mode: Play})
	return c.nativeName(c.stdout) != defaultName
}

// Open loads the callbacks of a compiled project. One that cannot be loaded is an error if it is
// to print the run, and otherwise a warning. When ctx ends, nothing waits for a plugin any more.
func Open(ctx context.Context, p *project.Project, options Options) (*Dispatcher, error) {
	d := &Dispatcher{project: p, mode: options.Mode, tracker: newTracker()}
	chosen := choose(p, options)
	if err := d.openStdout(ctx, chosen, options); err != nil {
		return nil, err
	}
	// The callbacks in Python share one turn, which is that of the first of them.
	hasTriedPython := d.python != nil
	addPython := func() {
		if hasTriedPython {
			return
		}
		hasTriedPython = true
		if err := d.openPython(ctx, chosen, options); err != nil {
			p.Console.Warn(diag.Errorf(diag.Pos{}, "Skipping the callback plugins %s, unable to load: %v", chosen.listInPython(), err))
		}
	}
	if len(chosen.own) > 0 {
		addPython()
	}
	var added []string
	for _, name := range chosen.enabled {
		native := chosen.nativeName(name)
		if native == "" {
			addPython()
		} else if !slices.Contains(added, native) {
			added = append(added, native)
			d.addNative(native)
		}
	}
	return d, nil
}

// enabledInPython lists the enabled callbacks that are not native.
func (c choice) enabledInPython() []string {
	return slices.DeleteFunc(slices.Clone(c.enabled), func(name string) bool { return c.nativeName(name) != "" })
}

func (c choice) listInPython() string {
	names := slices.Concat(c.own, c.enabledInPython())
	slices.Sort(names)
	return "'" + strings.Join(slices.Compact(names), "', '") + "'"
}

func (d *Dispatcher) openStdout(ctx context.Context, chosen choice, options Options) error {
	p := d.project
	var printer callback
	var err error
	switch chosen.nativeName(chosen.stdout) {
	case defaultName:
		return nil
	case minimalName:
		printer = minimal{p.Console}
	case onelineName:
		printer = oneline{console: p.Console, isStrict: d.mode == Exec}
	case jsonName:
		printer, err = newJSONReport(p)
	case "":
		err = d.openPython(ctx, chosen, options)
	default:
		err = diag.Errorf(diag.Pos{}, "it prints no run, and belongs in callbacks_enabled")
	}
	if err != nil {
		return diag.Errorf(diag.Pos{}, "cannot use the callback '%s' that stdout_callback names: %v", chosen.stdout, err).
			WithHelp("The callbacks default, yaml, json, minimal and oneline need no Python. ANSIBLE_STDOUT_CALLBACK chooses one for a single run.")
	}
	if printer != nil {
		d.callbacks = append(d.callbacks, printer)
	}
	// The results of exec hold enough for its own ways to print.
	d.needsDetails = d.needsDetails || chosen.wantsOthers
	d.silenceConsole()
	return nil
}

func (d *Dispatcher) openPython(ctx context.Context, chosen choice, options Options) error {
	python, err := startPython(ctx, d.project, chosen, options)
	if python != nil {
		d.python = python
		d.callbacks = append(d.callbacks, python)
		d.needsDetails = true
	}
	return err
}

// addNative adds an enabled callback. As in Ansible, enabling one that prints the run does nothing.
func (d *Dispatcher) addNative(name string) {
	p := d.project
	var added callback
	var err error
	switch name {
	case timerName:
		added = timer{console: p.Console, started: time.Now()}
	case profileName:
		added, err = newProfile(p, d.mode == Wait)
	case junitName:
		added, err = newJUnit(p.Console)
		d.needsDetails = true
	default:
		return
	}
	if err != nil {
		p.Console.Warn(diag.Errorf(diag.Pos{}, "Failed to load callback plugin '%s': %v", name, err))
		return
	}
	d.callbacks = append(d.callbacks, added)
}
