package shares

import (
	"cmp"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/become"
	"krikri/internal/ansible/become/resolve"
	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/transport"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// checkSettings refuses a task whose strategy, connection or become no agent can honour, if it is
// sure to be reached, and otherwise warns of it. What rests on a template is left to the agent.
func (n noter) checkSettings(planned *plannedPlay) error {
	samples, err := n.settingsOfHosts(planned)
	if err != nil {
		return err
	}
	isSure := n.sureToFail(planned)
	for _, task := range planned.Tasks {
		if planned.Play.Free && task.Traits().Once {
			if isSure(task) {
				return play.NotUnderFree(task.Task)
			}
			n.warnOfFault(play.NotUnderFree(task.Task))
		}
		// A delegated task has its delegate's settings.
		if !runsModule(task) || task.Delegates != nil {
			continue
		}
		for _, settings := range samples {
			fault := settings.fault(task)
			if fault == nil {
				continue
			}
			fault.Origin = task.Origin
			if isSure(task) {
				return diag.Wrap(fault, task.Origin, "cannot publish this task to %s", settings.host)
			}
			n.warnOfFault(fault)
		}
	}
	return nil
}

// runsModule reports whether a task is sure to need a connection.
func runsModule(task *needs.ReachedTask) bool {
	return task.Kind == play.Gather || (task.Kind == play.Module && task.Module != "" && !task.Traits().Inside)
}

// taskSettings foresees the connection variables and keywords of a play's tasks on one host.
type taskSettings struct {
	*Builder
	play      *play.Play
	host      string
	inventory *value.Dict
	unforeseen
}

// settingsOfHosts returns the settings of one of each group of a play's hosts that agree in them.
func (b *Builder) settingsOfHosts(planned *plannedPlay) ([]*taskSettings, error) {
	names := magic.Implicit()
	var samples []*taskSettings
	seen := map[string]bool{}
	for _, host := range b.requesters(planned) {
		inventory, err := b.project.HostVars(host, planned.Play)
		if err != nil {
			return nil, err
		}
		var signature strings.Builder
		for _, name := range names {
			signature.WriteString(value.Repr(get(inventory, name)))
		}
		if !seen[signature.String()] {
			seen[signature.String()] = true
			samples = append(samples, &taskSettings{b, planned.Play.Play, host, inventory, planned.unforeseen})
		}
	}
	return samples, nil
}

// fault returns the error with which an agent is sure to refuse a task, or nil.
func (s *taskSettings) fault(task *needs.ReachedTask) *diag.Error {
	return cmp.Or(s.connectionFault(task), s.becomeFault(task))
}

func (s *taskSettings) connectionFault(task *needs.ReachedTask) *diag.Error {
	connection, known := s.text(task, magic.Overrides(play.Connection), play.Connection)
	own := get(s.inventory, magic.Overrides(play.Connection)[0])
	if !known || value.HasTemplate(own) {
		return nil
	}
	if hosts.IsLocalhost(s.host) {
		own = value.None
	}
	return transport.Check(connection, value.Text(own))
}

func (s *taskSettings) becomeFault(task *needs.ReachedTask) *diag.Error {
	written, _ := s.text(task, magic.Overrides(play.Become), play.Become)
	if becomes, _ := value.ParseBool(value.Str(written)); !becomes {
		return nil
	}
	if _, known, refusal := s.way(task); known {
		return refusal
	}
	return nil
}

// way returns how a task changes user, if it does. allKnown is false if only a run can tell.
func (s *taskSettings) way(task *needs.ReachedTask) (way become.Way, allKnown bool, refusal *diag.Error) {
	allKnown = true
	way, _, refusal = resolve.Way(func(setting become.Setting) string {
		text, known := s.text(task, setting.Vars, play.Keyword(setting.Keyword))
		allKnown = allKnown && known
		if configured := get(s.project.Settings.Config, setting.Config); text == "" && value.Truth(configured) {
			return value.Text(configured)
		}
		return text
	})
	return way, allKnown, refusal
}

// text returns the first of some variables that is set, or else a keyword.
func (s *taskSettings) text(task *needs.ReachedTask, names []string, keyword play.Keyword) (text string, known bool) {
	written, known := s.variable(task, names)
	if known && written == nil {
		written = cmp.Or(task.Keyword(keyword), s.project.Settings.Keywords.Get(keyword))
	}
	switch {
	case !known || value.HasTemplate(written) || value.HasSecret(written):
		return "", false
	case value.IsNone(written):
		return "", true
	}
	return value.Text(written), true
}

// variable returns the first of some variables that is set, as it is written, or nil.
func (s *taskSettings) variable(task *needs.ReachedTask, names []string) (written value.Value, known bool) {
	params := []*value.Dict{s.project.ExtraVars}
	var around []*value.Dict
	for at := task; at != nil; at = at.Outer {
		if at.Include != nil {
			params = append(params, at.Vars)
		} else {
			around = append(around, at.Vars)
		}
		if at.Role != nil {
			params = append(params, at.Role.Params)
		}
	}
	for _, name := range names {
		// The levels follow, the strongest first.
		if v := firstOf(name, params...); v != nil {
			return v, true
		}
		if s.setByTasks[name] {
			return nil, false
		}
		if v := firstOf(name, around...); v != nil {
			return v, true
		}
		if s.setByFiles[name] {
			return nil, false
		}
		if v := firstOf(name, s.play.Vars, s.inventory); v != nil {
			return v, true
		}
	}
	return nil, true
}

// firstOf returns a variable from the first level that has it, or nil.
func firstOf(name string, levels ...*value.Dict) value.Value {
	for _, level := range levels {
		if v, ok := level.Get(name); ok && !value.IsNone(v) {
			return v
		}
	}
	return nil
}
