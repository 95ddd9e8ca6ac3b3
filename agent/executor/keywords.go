package executor

import (
	"strconv"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// keyword renders the nearest value of a keyword that is not omitted. It is nil
// if there is none. at is where that value was written.
func (a *attempt) keyword(name play.Keyword) (v value.Value, at diag.Pos, err error) {
	for _, written := range a.e.written(a.task, a.scope, name) {
		at = value.OriginOf(written)
		if v, err = a.c.Resolve(written); err != nil {
			return nil, at, keywordError(name, at, err)
		}
		if !value.IsOmit(v) {
			if value.IsNone(v) {
				break
			}
			return v, at, nil
		}
	}
	return nil, at, nil
}

func keywordError(name play.Keyword, at diag.Pos, cause error) error {
	return diag.Wrap(cause, at, "Error processing keyword '%s'.", name)
}

func conversionError(name play.Keyword, v value.Value, at diag.Pos, to string) error {
	return keywordError(name, at, diag.Errorf(at, "The value %s could not be converted to '%s'.", value.Repr(v), to).Of(diag.NotFound))
}

func (a *attempt) flag(name play.Keyword, otherwise bool) (bool, error) {
	v, at, err := a.keyword(name)
	if v == nil {
		return otherwise, err
	}
	truth, ok := value.ParseBool(v)
	if !ok {
		return otherwise, conversionError(name, v, at, "bool")
	}
	return truth, nil
}

func asFloat(v value.Value) (float64, bool) {
	if truth, ok := v.(value.Bool); ok {
		return float64(count(bool(truth))), true
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(value.Text(v)), 64)
	return f, err == nil
}

func (a *attempt) number(name play.Keyword, otherwise int) (int, error) {
	v, at, err := a.keyword(name)
	if v == nil {
		return otherwise, err
	}
	f, ok := asFloat(v)
	if !ok || f != float64(int(f)) {
		return otherwise, conversionError(name, v, at, "int")
	}
	return int(f), nil
}

func (a *attempt) seconds(name play.Keyword, otherwise float64) (time.Duration, error) {
	v, at, err := a.keyword(name)
	if v != nil {
		var ok bool
		if otherwise, ok = asFloat(v); !ok {
			err = conversionError(name, v, at, "float")
		}
	}
	return time.Duration(otherwise * float64(time.Second)), err
}

func (a *attempt) text(name play.Keyword) (string, error) {
	v, _, err := a.keyword(name)
	if v == nil {
		return "", err
	}
	return value.Text(v), nil
}

// conditions returns the nearest value of until, changed_when or failed_when.
func (a *attempt) conditions(name play.Keyword) []value.Value {
	if written := a.e.written(a.task, a.scope, name); len(written) > 0 {
		return play.AsList(written[0])
	}
	return nil
}

// noLog is true also if the keyword cannot be rendered.
func (a *attempt) noLog() bool {
	hide, err := a.flag(play.NoLog, false)
	return hide || err != nil
}

// fatal reports whether the task's failure fails the other hosts too.
func (a *attempt) fatal() bool {
	fatal, _ := a.flag(play.AnyErrorsFatal, false)
	return fatal || a.once
}

func (a *attempt) notifications() (names []string, err error) {
	v, _, err := a.keyword(play.Notify)
	for _, name := range play.AsList(v) {
		for _, name := range play.AsList(name) {
			names = append(names, value.Text(name))
		}
	}
	return names, err
}

// noteDebugger warns where Ansible would open its debugger.
func (a *attempt) noteDebugger(r *result) {
	when, _ := a.text(play.Debugger)
	if when == "always" || (strings.HasPrefix(when, "on_") && r.is(when[3:]) && !r.Ignored) {
		a.e.warn(diag.Errorf(a.task.Origin, "The task debugger is not opened, because tasks run on their hosts. The task's result stands."))
	}
}

// environment renders the environment keyword, as NAME=value.
func (a *attempt) environment() ([]string, error) {
	merged := value.NewDict()
	for _, written := range a.e.gathered(a.task, a.scope, play.Environment) {
		v, err := a.c.Resolve(written)
		if err != nil {
			// A play's environment may build on the facts that are being gathered.
			if diag.Is(err, diag.Undefined) && (a.task.Kind == play.Gather || strings.HasSuffix(a.module, ".setup")) {
				continue
			}
			return nil, keywordError(play.Environment, value.OriginOf(written), err)
		}
		for _, entry := range play.AsList(v) {
			if settings, ok := entry.(*value.Dict); ok {
				merged.Update(settings)
			} else if !value.IsOmit(entry) {
				a.e.warn(diag.Errorf(diag.Pos{}, "could not parse environment value, skipping: %s", value.Repr(value.NewList(written))))
			}
		}
	}
	var env []string
	for name, v := range merged.Named() {
		env = append(env, name+"="+value.Text(v))
	}
	return env, nil
}
