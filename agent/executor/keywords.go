package executor

import (
	"strings"
	"time"

	"krikri/agent/vars"
	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

func (e *evaluation) written(name play.Keyword) []value.Value { return e.scope.written(e.task, name) }

func (e *evaluation) nearest(name play.Keyword) value.Value { return e.scope.nearest(e.task, name) }

func (e *evaluation) gathered(name play.Keyword) []value.Value { return e.scope.gathered(e.task, name) }

// keyword renders the nearest value of a keyword that is not omitted. v is nil if there
// is none, or it is None. at is where that value was written.
func (e *evaluation) keyword(name play.Keyword) (v value.Value, at diag.Pos, err error) {
	for _, written := range e.written(name) {
		at = value.OriginOf(written)
		v, err = e.templates.Resolve(written)
		switch {
		case err != nil:
			return nil, at, keywordError(name, at, err)
		case value.IsNone(v):
			return nil, at, nil
		case !value.IsOmit(v):
			return v, at, nil
		}
	}
	return nil, at, nil
}

func keywordError(name play.Keyword, at diag.Pos, cause error) error {
	return diag.Wrap(cause, at, "Error processing keyword '%s'.", name)
}

func conversionError(name play.Keyword, v value.Value, at diag.Pos, to string) error {
	cause := diag.Errorf(at, "The value %s could not be converted to '%s'.", value.Repr(v), to).Of(diag.NotFound)
	return keywordError(name, at, cause)
}

// flag renders a boolean keyword. It returns otherwise if the keyword is not set, and with an error.
func (e *evaluation) flag(name play.Keyword, otherwise bool) (bool, error) {
	v, at, err := e.keyword(name)
	if v == nil {
		return otherwise, err
	}
	truth, err := toFlag(name, v, at)
	if err != nil {
		return otherwise, err
	}
	return truth, nil
}

func toFlag(name play.Keyword, v value.Value, at diag.Pos) (bool, error) {
	truth, ok := value.ParseBool(v)
	if !ok {
		return false, conversionError(name, v, at, "bool")
	}
	return truth, nil
}

// number is flag for a whole number.
func (e *evaluation) number(name play.Keyword, otherwise int) (int, error) {
	v, at, err := e.keyword(name)
	if v == nil {
		return otherwise, err
	}
	number, ok := vars.AsFloat(v)
	if !ok || number != float64(int(number)) {
		return otherwise, conversionError(name, v, at, "int")
	}
	return int(number), nil
}

// seconds is flag for a number of seconds, which may have a fraction.
func (e *evaluation) seconds(name play.Keyword, otherwise time.Duration) (time.Duration, error) {
	v, at, err := e.keyword(name)
	if v == nil {
		return otherwise, err
	}
	return toSeconds(name, v, at)
}

func toSeconds(name play.Keyword, v value.Value, at diag.Pos) (time.Duration, error) {
	seconds, ok := vars.AsFloat(v)
	if !ok {
		return 0, conversionError(name, v, at, "float")
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// text is flag for a text, which is otherwise empty.
func (e *evaluation) text(name play.Keyword) (string, error) {
	v, _, err := e.keyword(name)
	if v == nil {
		return "", err
	}
	return value.Text(v), nil
}

// DelegateTo implements peers.Target.
func (e *evaluation) DelegateTo() string {
	target, _ := e.text(play.DelegateTo)
	return target
}

// conditions returns the nearest value of until, changed_when or failed_when.
func (e *evaluation) conditions(name play.Keyword) []value.Value { return play.AsList(e.nearest(name)) }

// noLog is true also if the keyword cannot be rendered.
func (e *evaluation) noLog() bool {
	hide, err := e.flag(play.NoLog, false)
	return hide || err != nil
}

// notifications renders notify, whose items may be lists in turn.
func (e *evaluation) notifications() ([]string, error) {
	v, _, err := e.keyword(play.Notify)
	var names []string
	for _, item := range play.AsList(v) {
		for _, name := range play.AsList(item) {
			names = append(names, value.Text(name))
		}
	}
	return names, err
}

// environment renders the environment keyword, as NAME=value.
func (e *evaluation) environment() ([]string, error) {
	merged := value.NewDict()
	for _, written := range e.gathered(play.Environment) {
		settings, isDict := written.(*value.Dict)
		if !isDict {
			if err := e.addEnvironment(merged, written); err != nil {
				return nil, keywordError(play.Environment, value.OriginOf(written), err)
			}
			continue
		}
		for name, v := range settings.All() {
			err := e.addEnvironment(merged, value.NewDict().SetKey(name, v))
			if err != nil && !lacksGatheredEnvironment(err) {
				return nil, keywordError(play.Environment, value.OriginOf(written), err)
			}
		}
	}
	var env []string
	for name, v := range merged.Named() {
		env = append(env, name+"="+value.Text(v))
	}
	return env, nil
}

// addEnvironment renders a part of the environment keyword, and lays it over merged.
func (e *evaluation) addEnvironment(merged *value.Dict, written value.Value) error {
	v, err := e.templates.Resolve(written)
	// A play's environment may build on the facts that are being gathered.
	if diag.Is(err, diag.Undefined) && e.gathersFacts() {
		return nil
	}
	if err != nil {
		return err
	}
	for _, entry := range play.AsList(v) {
		if settings, ok := entry.(*value.Dict); ok {
			merged.Update(settings)
		} else if !value.IsOmit(entry) {
			e.out.warnf("could not parse environment value, skipping: %s", value.Repr(value.NewList(written)))
		}
	}
	return nil
}

// lacksGatheredEnvironment reports whether a template has failed for want of ansible_env.
// Ansible leaves such a setting out, in any task.
func lacksGatheredEnvironment(err error) bool {
	return diag.Is(err, diag.Undefined) && strings.Contains(err.Error(), "ansible_env")
}

// gathersFacts also holds for a module of the project's own that replaces the one which does.
func (e *evaluation) gathersFacts() bool {
	return e.task.Kind == play.Gather || catalog.Of(catalog.Builtin+fqcn.Short(e.module)).GathersFacts
}
