package callbacks

import (
	"cmp"
	"maps"
	"slices"

	"krikri/controller/project"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/play"
)

// messages writes what plugins.py reads.
type messages struct {
	project *project.Project
	// hasVariables is set if plugins may read the project's variables.
	hasVariables bool
	printsRun    bool
	// playID is that of the last play that was described. Its later batches are not described again.
	playID string
}

// setup returns the first message, which says what to load and how the command was run.
func (m *messages) setup(chosen choice) *value.Dict {
	p := m.project
	stdout := value.None
	if m.printsRun {
		stdout = value.Str(chosen.stdout)
	}
	collections := p.Config.CollectionsPath
	if len(p.Playbook.Plays) > 0 {
		collections = p.Playbook.Plays[0].Plugins.Collections
	}
	extra := value.NewDict()
	if m.hasVariables {
		extra = p.ExtraVars
	}
	return value.NewDict().
		Set("stdout", stdout).
		Set("enabled", value.Strings(chosen.enabledInPython())).
		Set("folders", value.Strings(chosen.folders)).
		Set("collections", value.Strings(collections)).
		Set("extra_vars", extra).
		Set("flags", m.flags()).
		Set("plays", m.outlines())
}

// outlines describes each play as it is written.
func (m *messages) outlines() *value.List {
	outlines := value.NewList()
	for _, file := range m.project.Playbook.Files {
		for _, compiled := range file.Plays {
			variables := value.NewDict()
			if m.hasVariables {
				variables.Update(compiled.Vars)
			}
			outlines.Append(describeOrigin(compiled.Origin).
				Set("playbook", value.Str(cmp.Or(file.Name, adhocPlaybook))).
				Set("name", value.Str(writtenName(compiled.Name))).
				Set("folder", value.Str(compiled.Dir)).
				Set("patterns", value.Strings(compiled.WrittenPatterns())).
				Set("vars", variables).
				Set("tasks", value.NewList(outlineTasks(compiled.Root.Body)...)))
		}
	}
	return outlines
}

// outlineTasks names the tasks that stand in a play itself, or in its blocks.
func outlineTasks(tasks []*play.Task) (outlines []value.Value) {
	for _, task := range tasks {
		switch {
		case task.Kind == play.Block:
			outlines = append(outlines, outlineTasks(task.Body)...)
		case task.Kind != play.Gather && !task.Action.IsZero():
			outlines = append(outlines, value.NewDict().Set("name", value.Str(writtenName(task.Name))).Set("action", task.Action.Value))
		}
	}
	return outlines
}

func writtenName(name value.Box) string {
	if !value.Truth(name.Value) {
		return ""
	}
	return value.Text(name.Value)
}

func describeOrigin(origin diag.Pos) *value.Dict {
	return value.NewDict().Set("file", value.Str(origin.File)).Set("line", value.Int(origin.Line)).Set("column", value.Int(origin.Col))
}

// flags returns the command line under the names of Ansible's context.CLIARGS.
func (m *messages) flags() *value.Dict {
	p := m.project
	var playbooks, extra []string
	for _, file := range p.Playbook.Files {
		playbooks = append(playbooks, file.Name)
	}
	if m.hasVariables {
		extra = p.Extra
	}
	tags := p.Settings.Selection.Run
	if len(tags) == 0 {
		tags = []string{"all"}
	}
	return value.NewDict().
		Set("args", value.Strings(playbooks)).
		Set("inventory", value.Strings(p.Inventory.Sources())).
		Set("subset", textOrNone(p.Limit)).
		Set("tags", value.Strings(tags)).
		Set("skip_tags", value.Strings(p.Settings.Selection.Skip)).
		Set("extra_vars", value.Strings(extra)).
		Set("start_at_task", textOrNone(p.StartAt)).
		Set("check", value.Bool(p.Settings.Check)).
		Set("diff", value.Bool(p.Settings.Diff)).
		Set("verbosity", value.Int(p.Settings.Display.Verbosity)).
		Set("forks", value.Int(cmp.Or(p.Forks, p.Config.Forks))).
		Set("connection", value.Str(cmp.Or(p.Connection, p.Config.Transport))).
		Set("remote_user", textOrNone(cmp.Or(p.User, p.Config.RemoteUser))).
		Set("become", value.Bool(p.Become || p.Config.Become)).
		Set("become_user", textOrNone(p.BecomeUser)).
		Set("become_method", value.Str(cmp.Or(p.BecomeMethod, p.Config.BecomeMethod)))
}

func textOrNone(text string) value.Value {
	if text == "" {
		return value.None
	}
	return value.Str(text)
}

// of returns the message for a call.
func (m *messages) of(c *call) *value.Dict {
	message := value.NewDict().Set("method", value.Str(string(c.method)))
	if c.playbook != "" {
		message.Set("playbook", value.Str(c.playbook))
	}
	if c.play != nil && c.play.id != m.playID {
		m.playID = c.play.id
		message.Set("play", m.startedPlay(c.play))
	}
	if c.task != nil {
		message.Set("task", describeTask(c.task))
	}
	if c.host != "" {
		message.Set("host", value.Str(c.host))
	}
	if c.result != nil {
		message.Set("result", m.result(c.result))
	}
	if c.included != nil {
		message.Set("included", value.NewDict().
			Set("name", value.Str(c.included.Name)).
			Set("label", textOrNone(c.included.Label)).
			Set("hosts", value.Strings(c.hosts)))
	}
	if c.method == onStats {
		message.Set("stats", describeStats(c))
	}
	return message
}

// startedPlay describes what becomes known of a play when it starts.
func (m *messages) startedPlay(started *playInfo) *value.Dict {
	hosts := value.NewDict()
	for _, host := range started.hosts {
		hosts.Set(host, value.NewDict())
		if !m.hasVariables {
			continue
		}
		// The run itself reports a fault in a host's variables.
		if own, err := m.project.HostVars(host, m.project.Playbook.Plays[started.Index]); err == nil {
			hosts.Set(host, own)
		}
	}
	return value.NewDict().
		Set("index", value.Int(started.Index)).
		Set("id", value.Str(started.id)).
		Set("name", value.Str(started.Name)).
		Set("patterns", value.Strings(started.patterns)).
		Set("strategy", value.Str(started.strategy)).
		Set("check", value.Bool(started.Check)).
		Set("hosts", hosts).
		Set("groups", m.project.Inventory.Graph().Groups())
}

func describeTask(task *taskInfo) *value.Dict {
	details := task.Details
	if details == nil {
		details = &event.TaskDetails{Name: task.Name}
	}
	role := value.None
	if details.Role != "" {
		role = value.NewDict().
			Set("name", value.Str(details.Role)).
			Set("collection", textOrNone(details.RoleCollection)).
			Set("path", value.Str(details.RolePath))
	}
	loop := value.None
	if !details.Loop.IsZero() {
		loop = details.Loop.Value
	}
	return describeOrigin(task.Origin).
		Set("id", value.Str(task.id)).
		Set("name", value.Str(details.Name)).
		Set("action", value.Str(task.Action)).
		Set("module", textOrNone(details.Module)).
		Set("handler", value.Bool(task.Handler)).
		Set("check", value.Bool(task.Check)).
		Set("no_log", value.Bool(details.NoLog)).
		Set("args", details.Args.Clone()).
		Set("tags", value.Strings(details.Tags)).
		Set("loop", loop).
		Set("role", role)
}

func (m *messages) result(r *result) *value.Dict {
	data := r.data
	if m.printsRun {
		// The console has printed these, and a stdout callback would again.
		data = without(data, "warnings", "deprecations")
	}
	fault := value.None
	if r.Error != nil {
		// Only a stdout callback quotes the file that an error names.
		var origin diag.Pos
		if m.printsRun {
			origin = r.Error.Origin
		}
		fault = describeOrigin(origin).Set("message", value.Str(r.Error.Error()))
	}
	delegate, _ := delegateOf(&r.Result)
	return value.NewDict().
		Set("data", data).
		Set("error", fault).
		Set("no_log", value.Bool(r.NoLog)).
		Set("ignored", value.Bool(r.Ignored)).
		Set("looped", value.Bool(r.Looped)).
		Set("delegate", textOrNone(delegate))
}

func describeStats(c *call) *value.Dict {
	hosts := value.NewDict()
	for _, host := range slices.Sorted(maps.Keys(c.stats)) {
		hosts.Set(host, summary(c.stats[host]))
	}
	custom := value.NewDict()
	for host, totals := range c.totals {
		custom.Set(cmp.Or(host, "_run"), totals)
	}
	return value.NewDict().Set("hosts", hosts).Set("custom", custom)
}
