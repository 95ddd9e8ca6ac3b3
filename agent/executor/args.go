package executor

import (
	"slices"

	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// resolveModule finds the module of a task whose action is a template.
func (a *attempt) resolveModule() error {
	if a.module != "" {
		return nil
	}
	name, err := a.c.Resolve(a.task.Action.Value)
	if err != nil {
		return diag.Wrap(err, value.OriginOf(a.task.Action.Value), "Error processing keyword 'action'.")
	}
	if a.module = catalog.Native(value.Text(name)); a.module == "" {
		var file string
		a.module, file = a.e.library.ModuleFile(value.Text(name))
		a.library = a.e.Files.Published(file)
	}
	if a.library == "" && !catalog.IsNative(a.module) {
		a.module = ""
		return diag.Errorf(diag.Pos{}, "The module %s was not found in configured module paths", value.Text(name))
	}
	a.traits = catalog.Of(a.module)
	return nil
}

// prepare renders all that the action needs, unless another agent is to do that.
func (a *attempt) prepare() (err error) {
	call := &a.call
	*call = module.Call{Module: a.module, Written: value.Text(a.task.Action.Value), NoLog: a.noLog(),
		Verbosity: a.e.Fleet.Settings.Display.Verbosity}
	call.NoInvocation = call.Verbosity < 3 && !a.e.Fleet.Settings.AllFields && len(a.e.written(a.task, a.scope, play.Register)) == 0
	if a.task.Module == "" {
		call.Written = a.module
	}
	if call.Check, err = a.flag(play.CheckMode, a.e.Fleet.Settings.Check); err != nil {
		return err
	}
	if call.Diff, err = a.flag(play.Diff, a.e.Fleet.Settings.Diff); err != nil {
		return err
	}
	if err := a.route(); err != nil || a.link.remote {
		return err
	}
	if err := a.connect(); err != nil {
		return err
	}
	if a.link.local {
		call.Dir = a.e.Files.Local(a.e.play.Dir)
	} else {
		call.Address = a.link.address
	}
	if call.Env, err = a.environment(); err != nil {
		return err
	}
	call.Args, err = a.args()
	return err
}

// args renders the task's arguments, over those from templates and defaults.
func (a *attempt) args() (*value.Dict, error) {
	if a.task.Args.Has(kv.Raw) && !a.traits.RawParams && a.library == "" {
		return nil, diag.Errorf(value.OriginOf(a.task.Action.Value), "Action '%s' does not support raw params.", a.module)
	}
	layers := a.defaultsFor(a.module)
	for _, from := range a.task.ArgsFrom {
		layers = append(layers, from.Value)
		a.e.warn(diag.Errorf(value.OriginOf(from.Value), "Using a template for task args is unsafe in some situations "+
			"(see https://docs.ansible.com/ansible/devel/reference_appendices/faq.html#argsplat-unsafe)."))
	}
	args, err := a.render(append(layers, a.task.Args))
	if err != nil {
		return nil, diag.Wrap(err, value.OriginOf(a.task.Action.Value), "Finalization of task args for '%s' failed.", a.module)
	}
	return args, nil
}

// defaultsFor returns a module's module_defaults: those of its group, then its own.
func (a *attempt) defaultsFor(name string) (layers []value.Value) {
	written := a.e.written(a.task, a.scope, play.ModuleDefaults)
	for _, key := range []string{"group/" + name, name} {
		for _, defaults := range written {
			if dict, _ := defaults.(*value.Dict); dict.Has(key) {
				layers = append(layers, get(dict, key))
				break
			}
		}
	}
	return layers
}

// render lays arguments over each other, the strongest last. Only the value
// that counts is rendered, and an omitted one lets the next count.
func (a *attempt) render(layers []value.Value) (*value.Dict, error) {
	args := value.NewDict()
	for _, layer := range slices.Backward(layers) {
		written, isDict := layer.(*value.Dict)
		if !isDict {
			v, err := a.c.Resolve(layer)
			if err != nil {
				return nil, err
			}
			if written, isDict = v.(*value.Dict); !isDict && !value.IsOmit(v) && !value.IsNone(v) {
				return nil, diag.Errorf(value.OriginOf(layer), "Task args must resolve to a 'dict' not '%s'.", v.Type())
			}
		}
		for key, stored := range written.All() {
			key, err := a.c.Resolve(key)
			if err != nil {
				return nil, err
			}
			if args.HasKey(key) {
				continue
			}
			v := stored
			if name := value.Text(key); name != a.traits.Unevaluated && (a.task.Include == nil || name != "apply") {
				if v, err = a.c.Resolve(stored); err != nil {
					return nil, diag.Wrap(err, value.OriginOf(stored), "Error while resolving value for '%s'.", name)
				}
			}
			if !value.IsOmit(v) {
				args.SetKey(key, v)
			}
		}
	}
	return args, nil
}
