package sdk

import (
	"slices"
	"strings"

	"krikri/internal/value"
)

// missing returns those of names that the task does not mention.
func (l *level) missing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), l.args.Has)
}

func (l *level) checkExclusive() error {
	var clashes []string
	for _, group := range l.rules.MutuallyExclusive {
		if len(group)-len(l.missing(group)) > 1 {
			clashes = append(clashes, strings.Join(group, "|"))
		}
	}
	if clashes != nil {
		return l.errorf("parameters are mutually exclusive: %s", strings.Join(clashes, ", "))
	}
	return nil
}

func (l *level) checkRules() error {
	for _, group := range l.rules.RequiredTogether {
		if n := len(l.missing(group)); n > 0 && n < len(group) {
			return l.errorf("parameters are required together: %s", strings.Join(group, ", "))
		}
	}
	for _, group := range l.rules.RequiredOneOf {
		if len(l.missing(group)) == len(group) {
			return l.errorf("one of the following is required: %s", strings.Join(group, ", "))
		}
	}
	for _, rule := range l.rules.RequiredIf {
		v, given := l.args.Get(rule.Option)
		missing := l.missing(rule.Needs)
		if !given || !value.Equal(v, ValueOf(rule.Equals)) || len(missing) == 0 || (rule.Any && len(missing) < len(rule.Needs)) {
			continue
		}
		return l.errorf("%s is %s but %s of the following are missing: %s",
			rule.Option, value.Text(v), Pick(rule.Any, "any", "all"), strings.Join(missing, ", "))
	}
	isSet := func(name string) bool {
		v, _ := l.args.Get(name)
		return !value.IsNone(v)
	}
	for _, rule := range l.rules.RequiredBy {
		if missing := slices.DeleteFunc(slices.Clone(rule.Needs), isSet); isSet(rule.Option) && len(missing) > 0 {
			return l.errorf("missing parameter(s) required by '%s': %s", rule.Option, strings.Join(missing, ", "))
		}
	}
	return nil
}
