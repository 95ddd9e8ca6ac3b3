package actions

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"krikri/internal/ansible/kv"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
)

// Explored is what a task takes from the control machine.
type Explored struct {
	// Sources holds the paths of the files and folders that it sends to its host as they are.
	Sources []string
	// Variables holds what an include_vars reads.
	Variables *value.Dict
}

// Explore does the part of a task's action that lies on the control machine: it finds the
// sources, and renders templates and conditions. It runs no module, and changes nothing.
func Explore(ctx context.Context, t *Task) Explored {
	var explored Explored
	for _, name := range t.SourceNames() {
		if found, err := t.FindSource(name); err == nil {
			explored.Sources = append(explored.Sources, found)
		}
	}
	traits := t.traits()
	if !traits.RendersSource && !traits.Evaluates {
		return explored
	}
	t.Run = noModules{t.Run}
	t.Play = noWarnings{t.Play}
	result, err := For(t.Module)(ctx, t)
	if err == nil && traits.Store == catalog.AsIncluded {
		explored.Variables, _ = get(result.Fields, "ansible_facts").(*value.Dict)
	}
	return explored
}

var errExplored = errors.New("the task is only explored")

type noModules struct{ Run }

func (noModules) Module(context.Context, *module.Call, Streams) (*module.Result, error) {
	return nil, errExplored
}

type noWarnings struct{ Play }

func (noWarnings) WarnTemplateErrors([]*diag.Error, bool) {}

// SourceNames lists the files of the control machine that the task sends as they are.
func (t *Task) SourceNames() []string {
	traits := t.traits()
	args := catalog.Rendered(t.Args)
	var names []string
	if traits.SendsForm(args) == catalog.Yes {
		names = catalog.FormFiles(get(t.Args, catalog.FormBody))
	}
	if traits.SendsSource(args) != catalog.Yes || traits.RendersSource {
		return names
	}
	for _, argument := range []string{traits.Source, kv.Raw} {
		if name := traits.SourceName(getText(t.Args, argument)); name != "" {
			return append(names, name)
		}
	}
	return names
}

// FindSource returns the path on the control machine of a file that the task names.
func (t *Task) FindSource(name string) (string, error) {
	return t.Files.Find(t.traits().SourceDir, name)
}

// Packing says how the task takes its sources.
func (t *Task) Packing() control.Packing {
	args := catalog.Rendered(t.Args)
	return control.Packing{KeepsLinks: t.traits().KeepsLinks(args) == catalog.Yes, Decrypts: t.traits().Decrypts(args) == catalog.Yes}
}

// ReadThrough asks all about a source that an action can ask.
func ReadThrough(machine *control.Machine, path string) error { return readThrough(machine, path, nil) }

func readThrough(machine *control.Machine, path string, above []fs.FileInfo) error {
	info, err := machine.Stat(path)
	if err != nil {
		return control.IfWithheld(err)
	}
	if !info.IsDir() {
		file, err := machine.Open(path)
		if err != nil {
			return control.IfWithheld(err)
		}
		return file.Close()
	}
	if slices.ContainsFunc(above, func(outer fs.FileInfo) bool { return control.SameFile(outer, info) }) {
		return nil
	}
	names, err := machine.List(path)
	for _, name := range names {
		if err := readThrough(machine, filepath.Join(path, name), append(slices.Clip(above), info)); err != nil {
			return err
		}
	}
	return control.IfWithheld(err)
}
