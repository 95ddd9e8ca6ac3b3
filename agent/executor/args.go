package executor

import (
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/ansible/kv"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// resolveModule finds the module of a task whose action is a template.
func (e *evaluation) resolveModule(library *python.Library) error {
	if e.module != "" {
		return nil
	}
	written := e.task.Action.Value
	rendered, err := e.templates.Resolve(written)
	if err != nil {
		return diag.Wrap(err, value.OriginOf(written), "Error processing keyword 'action'.")
	}
	name := value.Text(rendered)
	module := catalog.Native(name)
	if module == "" {
		var file string
		module, file = library.ModuleFile(name)
		e.library = e.play.hosts.release.Files.Published(file)
	}
	if e.library == "" && !catalog.IsNative(module) {
		return diag.Errorf(diag.Pos{}, "The module %s was not found in configured module paths", name)
	}
	e.module = module
	e.traits = catalog.Of(module)
	return e.checkRejected(name)
}

// checkRejected returns an error if plugin_filters_cfg forbids a module by the name that it is called by.
func (e *evaluation) checkRejected(written string) error {
	if strings.HasPrefix(written, fqcn.Builtin) {
		return nil
	}
	return e.settings().Rejected.Check(written)
}

// args renders the task's arguments, over those from templates and from module_defaults.
func (e *evaluation) args() (*value.Dict, error) {
	origin := value.OriginOf(e.task.Action.Value)
	if e.task.Args.Has(kv.Raw) && !e.traits.RawParams && e.library == "" {
		return nil, diag.Errorf(origin, "Action '%s' does not support raw params.", e.module)
	}
	layers := e.moduleDefaults(e.module)
	for _, from := range e.task.ArgsFrom {
		layers = append(layers, from.Value)
		e.out.warn(diag.Errorf(value.OriginOf(from.Value), "Using a template for task args is unsafe in some situations "+
			"(see https://docs.ansible.com/ansible/devel/reference_appendices/faq.html#argsplat-unsafe)."))
	}
	args, err := e.renderLayers(append(layers, e.task.Args))
	if err != nil {
		return nil, diag.Wrap(err, origin, "Finalization of task args for '%s' failed.", e.module)
	}
	return args, nil
}

// moduleDefaults returns a module's defaults as written: those of its group, then its own.
func (e *evaluation) moduleDefaults(module string) (layers []value.Value) {
	written := e.written(play.ModuleDefaults)
	for _, key := range []string{"group/" + module, module} {
		for _, defaults := range written {
			dict, _ := defaults.(*value.Dict)
			if layer, ok := dict.Get(key); ok {
				layers = append(layers, layer)
				break
			}
		}
	}
	return layers
}

// renderLayers lays arguments over each other, the strongest last. Only the value
// that counts is rendered, and an omitted one hides those under it too.
func (e *evaluation) renderLayers(layers []value.Value) (*value.Dict, error) {
	args := value.NewDict()
	omitted := value.NewDict()
	for _, layer := range slices.Backward(layers) {
		written, err := e.layerAsDict(layer)
		if err != nil {
			return nil, err
		}
		for writtenKey, writtenValue := range written.All() {
			key, err := e.templates.Resolve(writtenKey)
			if err != nil {
				return nil, err
			}
			if args.HasKey(key) || omitted.HasKey(key) {
				continue
			}
			v, err := e.renderArgument(value.Text(key), writtenValue)
			if err != nil {
				return nil, err
			}
			if value.IsOmit(v) {
				omitted.SetKey(key, value.None)
			} else {
				args.SetKey(key, v)
			}
		}
	}
	return args, nil
}

// layerAsDict returns a layer of arguments that may be written as one template.
func (e *evaluation) layerAsDict(layer value.Value) (*value.Dict, error) {
	if dict, isDict := layer.(*value.Dict); isDict {
		return dict, nil
	}
	v, err := e.templates.Resolve(layer)
	if err != nil {
		return nil, err
	}
	dict, isDict := v.(*value.Dict)
	if !isDict && !value.IsOmit(v) && !value.IsNone(v) {
		return nil, diag.Errorf(value.OriginOf(layer), "Task args must resolve to a 'dict' not '%s'.", v.Type())
	}
	return dict, nil
}

// renderArgument leaves as written what the action renders itself, and the keywords that an include applies.
func (e *evaluation) renderArgument(name string, written value.Value) (value.Value, error) {
	isApply := e.task.Include != nil && name == "apply"
	if name == e.traits.Unevaluated || isApply {
		return written, nil
	}
	e.templates.KeepsWithheld = e.traits.Store == catalog.AsSet
	v, err := e.templates.Resolve(written)
	e.templates.KeepsWithheld = false
	if err != nil {
		return nil, diag.Wrap(err, value.OriginOf(written), "Error while resolving value for '%s'.", name)
	}
	return v, nil
}
