package actions

import (
	"cmp"
	"context"
	"strings"

	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// A Login says how Ansible would have reached the task's host, which an action plugin can see.
type Login struct {
	// Name is the user whom it would have logged in as, and User runs the task's modules. Each
	// is empty for the agent's own user.
	Name, User string
	// IsLocal is set if the task has a local connection.
	IsLocal bool
	// IsControlMachine is set if this host's own programs and files count as the control machine's.
	IsControlMachine bool
	// Async is the value of that keyword.
	Async int
}

// becomeUser returns the user whom the task becomes, or None.
func (l Login) becomeUser() value.Value {
	if l.User == l.Name {
		return value.None
	}
	return value.Str(l.User)
}

// A pluginRun is one run of an action plugin.
type pluginRun struct {
	task   *Task
	source python.Source
	// refusal is the first thing that the plugin has reached for and cannot have. It fails the
	// task and stops its modules, even if the plugin catches the exception.
	refusal error
	// ending is an error of one of its modules that must end the task, or the run, as it is.
	ending error
	// deprecations holds those of its modules.
	deprecations []module.Deprecation
}

// runPlugin runs an action plugin in the Python helper.
func runPlugin(ctx context.Context, t *Task, source python.Source) (*module.Result, error) {
	files, err := newPluginFiles(t)
	if err != nil {
		return nil, err
	}
	defer files.remove()
	p := &pluginRun{task: t, source: source}
	calls := &pluginCalls{pluginRun: p, ctx: ctx, files: files}
	questions := helper.Questions{}
	for _, some := range []helper.Questions{files.questions(), calls.questions(), p.questions()} {
		for verb, answer := range some {
			questions[verb] = p.watched(answer)
		}
	}
	outcome, err := t.Helper.RunAction(ctx, source, t.Templates, p.describe(files.own.Path), questions)
	if stopped := cmp.Or(p.ending, p.refusal); stopped != nil {
		return nil, stopped
	}
	if err != nil {
		placed := *diag.From(err)
		placed.Origin = t.Compiled.Origin
		return nil, &placed
	}
	return p.resultOf(outcome)
}

func (p *pluginRun) questions() helper.Questions {
	return helper.Questions{
		"warn": func(operands []value.Value) (value.Value, error) {
			p.task.Run.Warn(value.Text(operands[0]))
			return value.None, nil
		},
		"refuse": func(operands []value.Value) (value.Value, error) {
			return nil, diag.Errorf(diag.Pos{}, "it would %s on the control machine, and it runs on the host", value.Text(operands[0])).Of(diag.Withheld)
		},
	}
}

// watched returns a function that answers as another does, and notes what that withholds.
func (p *pluginRun) watched(answer func([]value.Value) (value.Value, error)) func([]value.Value) (value.Value, error) {
	return func(operands []value.Value) (value.Value, error) {
		if stopped := cmp.Or(p.ending, p.refusal); stopped != nil {
			return nil, stopped
		}
		reply, err := answer(operands)
		if diag.Is(err, diag.Withheld) && p.ending == nil {
			p.refusal = diag.Wrap(err, diag.Pos{}, "The action plugin '%s' reaches for something that only the control machine has.", p.source.Name).
				WithHelp("Give it that in an argument, or delegate the task to localhost.").Of(diag.Withheld)
		}
		return reply, err
	}
}

// describe returns what Python makes the plugin's surroundings of. folder is for its temporary files.
func (p *pluginRun) describe(folder string) *value.Dict {
	t := p.task
	role := value.None
	if t.Role != nil {
		role = value.NewDict().
			Set("_role_name", value.Str(t.Role.Name)).
			Set("_role_path", value.Str(t.Files.ShownPath(t.Files.Tree.Local(t.Role.Path))))
	}
	return value.NewDict().
		Set("task", p.describeTask()).
		Set("role", role).
		Set("context", p.describeContext()).
		Set("settings", t.Config.Clone()).
		Set("folder", value.Str(folder)).
		Set("playbook_dir", value.Str(t.Files.ShownPath(t.Files.Playbook))).
		Set("is_release", value.Bool(t.Files.Tree.Root != "")).
		Set("is_control_machine", value.Bool(t.Login.IsControlMachine))
}

func (p *pluginRun) describeTask() *value.Dict {
	t := p.task
	environment := value.NewDict()
	for _, setting := range t.Env {
		name, text, _ := strings.Cut(setting, "=")
		environment.Set(name, value.Str(text))
	}
	var name value.Value = value.Str("")
	if !t.Compiled.Name.IsZero() {
		name, _ = t.Templates.ResolveLenient(t.Compiled.Name.Value)
	}
	written := func(keyword play.Keyword) value.Value { return cmp.Or(t.Compiled.Keywords.Get(keyword), value.None) }
	return value.NewDict().
		Set("action", value.Str(t.Written)).
		Set("resolved_action", value.Str(p.source.Name)).
		Set("name", name).
		Set("args", t.Args.Clone()).
		Set("check_mode", value.Bool(t.Check)).
		Set("diff", value.Bool(t.Diff)).
		Set("no_log", value.Bool(t.NoLog)).
		Set("async_val", value.Int(t.Login.Async)).
		Set("poll", written(play.Poll)).
		Set("register", written(play.Register)).
		Set("run_once", written(play.RunOnce)).
		Set("ignore_errors", written(play.IgnoreErrors)).
		Set("delegate_facts", written(play.DelegateFacts)).
		Set("notify", written(play.Notify)).
		Set("timeout", written(play.Timeout)).
		Set("when", value.NewList(play.AsList(t.Compiled.Keywords.Get(play.When))...)).
		Set("vars", withoutSecrets(t.Compiled.Vars)).
		Set("tags", value.NewList(play.AsList(t.Compiled.Keywords.Get(play.Tags))...)).
		Set("become", value.Bool(t.Login.User != t.Login.Name)).
		Set("become_user", t.Login.becomeUser()).
		Set("delegate_to", textOrNone(t.Delegate)).
		Set("environment", value.NewList(environment)).
		Set("collections", value.NewList()).
		Set("_search_path", t.Files.Shown(value.Strings(t.Files.Dirs))).
		Set("_path", value.Str(t.Compiled.Origin.String()))
}

func (p *pluginRun) describeContext() *value.Dict {
	t := p.task
	connection := "ssh"
	if t.Login.IsLocal {
		connection = "local"
	}
	return value.NewDict().
		Set("connection", value.Str(connection)).
		Set("remote_addr", value.Str(cmp.Or(t.Address, t.Delegate, t.Host))).
		Set("remote_user", textOrNone(t.Login.Name)).
		Set("check_mode", value.Bool(t.Check)).
		Set("diff", value.Bool(t.Diff)).
		Set("no_log", value.Bool(t.NoLog)).
		Set("verbosity", value.Int(t.Verbosity)).
		Set("become", value.Bool(t.Login.User != t.Login.Name)).
		Set("become_user", t.Login.becomeUser()).
		Set("become_method", value.Str("sudo")).
		Set("executable", value.Str("/bin/sh")).
		Set("shell", value.None).
		Set("timeout", get(t.Config, "DEFAULT_TIMEOUT"))
}

// withoutSecrets returns a task's own variables, but for those that would make the task a secret's reader.
func withoutSecrets(vars *value.Dict) *value.Dict {
	plain := value.NewDict()
	for name, v := range helper.Available(vars).Named() {
		if !value.HasSecret(v) {
			plain.Set(name, v)
		}
	}
	return plain
}

func textOrNone(text string) value.Value {
	if text == "" {
		return value.None
	}
	return value.Str(text)
}

// resultOf makes a result of what the plugin has returned or raised.
func (p *pluginRun) resultOf(outcome *value.Dict) (*module.Result, error) {
	if outcome.Has("unreachable") {
		return nil, &UnreachableError{getText(outcome, "unreachable")}
	}
	fields, hasResult := value.AsData(get(outcome, "result")).(*value.Dict)
	isSkip := value.Truth(get(fields, "skipped"))
	if !hasResult || (outcome.Has("raised") && !isSkip && without(fields, "failed", "msg").Len() == 0) {
		return nil, failf("%s", getText(outcome, "raised"))
	}
	for _, key := range []string{"add_host", "add_group", "ansible_stats"} {
		if fields.Has(key) {
			return nil, failf("cannot take '%s' from the action plugin '%s': have a task of its own do that, with add_host, group_by or set_stats", key, p.source.Name)
		}
	}
	notes := &p.task.Notes
	notes.Verbose = value.Truth(get(fields, "_ansible_verbose_always"))
	if value.Truth(get(fields, "_ansible_no_log")) {
		notes.OpenedVault = true
		p.task.Run.UsedSecret()
	}
	result := &module.Result{
		Changed:      value.Truth(get(fields, "changed")),
		Failed:       value.Truth(get(fields, "failed")) || (!fields.Has("failed") && fields.Has("rc") && getText(fields, "rc") != "0"),
		Skipped:      isSkip,
		Fields:       value.NewDict(),
		Warnings:     python.Texts(get(fields, "warnings")),
		Deprecations: p.deprecations,
	}
	for _, each := range play.AsList(get(fields, "deprecations")) {
		told, _ := each.(*value.Dict)
		result.Deprecations = append(result.Deprecations, module.Deprecation{
			Msg: getText(told, "msg"), Version: getText(told, "version"), Date: getText(told, "date"), Collection: getText(told, "collection_name"),
		})
	}
	for key, v := range without(fields, "changed", "failed", "skipped", "warnings", "deprecations").All() {
		if !strings.HasPrefix(value.Text(key), "_ansible_") {
			result.Fields.SetKey(key, v)
		}
	}
	return foreignResult(result, nil)
}
