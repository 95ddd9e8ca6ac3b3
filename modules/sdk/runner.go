package sdk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"runtime/debug"
	"sync"
	"syscall"

	"krikri/internal/value"
	"krikri/protocol/module"
)

// Runner runs the modules of a table in this process, one at a time, since a
// task owns the process's working folder.
type Runner struct {
	modules map[string]*Module
	running sync.Mutex
	cache   sync.Map // of cacheKey to cacheEntry
	umask   fs.FileMode
	selinux func() bool
}

// NewRunner returns a runner for the given modules.
func NewRunner(modules ...*Module) *Runner {
	umask := syscall.Umask(0o022)
	syscall.Umask(umask)
	r := &Runner{
		modules: make(map[string]*Module, len(modules)),
		umask:   fs.FileMode(umask),
		selinux: sync.OnceValue(func() bool { return Exists("/sys/fs/selinux/enforce") }),
	}
	for _, m := range modules {
		r.modules[m.Name] = m
		for _, name := range m.Also {
			r.modules[name] = m
		}
	}
	return r
}

// Run implements the agent's contract with a plugin.
func (r *Runner) Run(ctx context.Context, call *module.Call, host module.Host) (*module.Result, error) {
	m := r.modules[call.Module]
	if m == nil {
		return nil, fmt.Errorf("cannot run %q: %w", call.Module, module.ErrUnknown)
	}
	options, err := m.Options()
	if err != nil {
		return nil, err
	}
	r.running.Lock()
	defer r.running.Unlock()
	enter(call.Dir)
	t := &Task{
		Context: ctx, Check: call.Check, Diff: call.Diff, NoLog: call.NoLog, Verbosity: call.Verbosity,
		Address: call.Address, call: call, host: host, runner: r,
	}
	var result *Result
	args, err := t.validate(m, options)
	switch {
	case err != nil:
		err = Failf("%v", err)
	case t.Check && !m.Check:
		result = (&Result{Skipped: true}).Msgf("remote module (%s) does not support check mode", t.Name())
	default:
		result, err = t.invoke(m, options, args)
	}
	if failure := t.unanswered.Load(); failure != nil {
		failure.Result.Changed = t.announced
		err = failure
	}
	t.temp.remove()
	t.notes.remove()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for i := range options {
		if options[i].internal {
			args.Delete(options[i].Name)
		}
	}
	return t.answer(result, err, args), nil
}

// enter moves to the first of these folders that the user may enter.
func enter(dir string) {
	for _, dir := range []string{dir, os.Getenv("HOME"), "/"} {
		if dir != "" && os.Chdir(dir) == nil {
			return
		}
	}
}

func (t *Task) invoke(m *Module, options []Option, args *Dict) (result *Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			fmt.Fprintf(os.Stderr, "%s crashed: %s\n%s", m.Name, t.maskText(fmt.Sprint(cause)), debug.Stack())
			result, err = nil, Failf("cannot finish the module %q, which crashed: %v. Please report this as a fault in the module", m.Name, cause)
		}
	}()
	params := reflect.New(m.params)
	fill(params.Elem(), options, args)
	return m.run(t, params)
}

func (t *Task) answer(result *Result, err error, args *Dict) *module.Result {
	answer := &module.Result{Failed: err != nil, Deprecations: t.deprecations}
	if !t.call.NoInvocation {
		answer.Invocation = t.maskedDict(args)
	}
	var failure *Failure
	switch {
	case errors.As(err, &failure):
		result = failure.Result.Set("msg", err.Error())
		if failure.Cause != nil {
			answer.Cause = t.maskText(OSError(failure.Cause))
		}
	case err != nil:
		result = new(Result).Set("msg", module.ExceptionPrefix+OSError(err))
	case result == nil:
		result = new(Result)
	}
	if answer.Changed, answer.Skipped = result.Changed, result.Skipped; !t.call.NoFields || answer.Failed || result.fields.Has("ansible_facts") {
		t.describePath(result)
		answer.Fields = t.maskedDict(&result.fields)
	}
	for _, warning := range t.warnings {
		answer.Warnings = append(answer.Warnings, t.maskText(warning))
	}
	return answer
}

func (t *Task) describePath(r *Result) {
	named, ok := r.fields.Get("path")
	if !ok {
		named, _ = r.fields.Get("dest")
	}
	path, ok := named.(value.String)
	if !ok || r.bare {
		return
	}
	info, err := os.Lstat(path.Text)
	if err != nil || (info.Mode()&fs.ModeSymlink != 0 && !Exists(path.Text)) {
		return
	}
	stat := Sys(info)
	r.Set("uid", int(stat.Uid)).Set("gid", int(stat.Gid)).
		Set("owner", t.UserName(int(stat.Uid))).Set("group", t.GroupName(int(stat.Gid))).
		Set("mode", FormatMode(stat.Mode)).Set("state", StateOf(info))
	if t.SELinuxEnabled() {
		r.Set("secontext", Label(path.Text))
	}
	r.Set("size", stat.Size)
}
