package sdk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/value"
)

// level is a set of options with its arguments: a module's, or one option's suboptions.
type level struct {
	task    *Task
	options []Option
	rules   Rules
	args    *Dict
	parents []string
	prefix  string // as warnings spell the parents, with list indices
}

// validate returns the arguments converted and completed, also after an error.
// Of several faults it reports the one that Ansible does.
func (t *Task) validate(m *Module, options []Option) (*Dict, error) {
	top := level{task: t, options: options, rules: m.Rules, args: t.call.Args.Clone()}
	return top.args, top.validate()
}

func (l *level) validate() error {
	unknown := l.resolveAliases()
	l.noteSecrets()
	if err := l.checkExclusive(); err != nil {
		return err
	}
	l.setDefaults()
	for _, step := range []func() error{l.checkRequired, l.convertAll, l.checkChoices, l.checkRules} {
		if err := step(); err != nil {
			return err
		}
	}
	for i := range l.options {
		if err := l.descend(&l.options[i]); err != nil {
			return err
		}
	}
	return l.refuse(unknown)
}

func (l *level) errorf(format string, args ...any) error {
	if len(l.parents) > 0 {
		return errors.New(fmt.Sprintf(format, args...) + " found in " + strings.Join(l.parents, " -> "))
	}
	return fmt.Errorf(format, args...)
}

func (l *level) resolveAliases() (unknown []string) {
	for name := range l.args.Named() {
		if !l.knows(name) {
			unknown = append(unknown, strings.Join(append(slices.Clone(l.parents), name), "."))
		}
	}
	for i := range l.options {
		o := &l.options[i]
		for _, alias := range o.Aliases {
			if v, ok := l.args.Get(alias); ok {
				if l.args.Has(o.Name) {
					l.task.Warnf("Both option %s and its alias %s are set.", l.prefix+o.Name, l.prefix+alias)
				}
				l.args.Set(o.Name, v)
			}
		}
		if o.Env != "" && !l.args.Has(o.Name) {
			if text, ok := l.task.LookupEnv(o.Env); ok {
				l.args.Set(o.Name, value.Str(text))
			}
		}
	}
	return unknown
}

func (l *level) knows(name string) bool {
	for i := range l.options {
		if l.options[i].Name == name || slices.Contains(l.options[i].Aliases, name) {
			return true
		}
	}
	return false
}

// noteSecrets runs before anything can fail, since a message may quote a value.
func (l *level) noteSecrets() {
	for i := range l.options {
		l.task.noteSecrets(&l.options[i], l.args)
	}
}

func (l *level) setDefaults() {
	for i := range l.options {
		if o := &l.options[i]; o.Default != nil && !l.args.Has(o.Name) {
			l.args.Set(o.Name, o.Default)
		}
	}
}

func (l *level) checkRequired() error {
	var missing []string
	for i := range l.options {
		if o := &l.options[i]; o.Required && !l.args.Has(o.Name) {
			missing = append(missing, o.Name)
		}
	}
	if slices.Sort(missing); missing != nil {
		return l.errorf("missing required arguments: %s", strings.Join(missing, ", "))
	}
	return nil
}

func (l *level) convertAll() error {
	for i := range l.options {
		o := &l.options[i]
		v, given := l.args.Get(o.Name)
		if !given || (value.IsNone(v) && !o.Required && o.Default == nil) {
			continue
		}
		converted, err := l.convert(o.Type, v)
		if err != nil {
			return l.unconvertible("argument '"+o.Name+"'", v, o.Type, err)
		}
		if list, ok := converted.(*List); ok && o.Type == TypeList {
			items := make([]Value, list.Len())
			for n, item := range list.Items() {
				if items[n], err = l.convert(o.Elements, item); err != nil && o.Suboptions != nil {
					return err
				} else if err != nil {
					return l.unconvertible("Elements value for option '"+o.Name+"'", item, o.Elements, err)
				}
			}
			converted = value.NewList(items...)
		}
		l.args.Set(o.Name, converted)
	}
	return nil
}

func (l *level) convert(t Type, v Value) (Value, error) {
	if t == TypePath {
		return value.Str(l.task.ExpandPath(value.Text(toText(v)))), nil
	}
	return convert(t, v)
}

func (l *level) unconvertible(subject string, v Value, to Type, cause error) error {
	where := ""
	if len(l.parents) > 0 {
		where = " found in '" + strings.Join(l.parents, " -> ") + "'."
	}
	return fmt.Errorf("%s is of type %s%s and we were unable to convert to %s: %w", subject, v.Type(), where, to, cause)
}

func (l *level) checkChoices() error {
	for i := range l.options {
		o := &l.options[i]
		if o.Choices == nil || !l.args.Has(o.Name) {
			continue
		}
		v, _ := l.args.Get(o.Name)
		if list, ok := v.(*List); ok {
			var stray []string
			for _, item := range list.Items() {
				if text := value.Text(item); !slices.Contains(o.Choices, text) {
					stray = append(stray, text)
				}
			}
			if stray != nil {
				return l.errorf("value of %s must be one or more of: %s. Got no match for: %s",
					o.Name, strings.Join(o.Choices, ", "), strings.Join(stray, ", "))
			}
		} else if text := value.Text(v); !slices.Contains(o.Choices, text) {
			choice, ok := booleanChoice(o.Choices, text)
			if !ok {
				return l.errorf("value of %s must be one of: %s, got: %s", o.Name, strings.Join(o.Choices, ", "), text)
			}
			l.args.Set(o.Name, value.Str(choice))
		}
	}
	return nil
}

// booleanChoice undoes YAML's reading of a choice such as yes as a boolean.
func booleanChoice(choices []string, text string) (choice string, ok bool) {
	if text != "True" && text != "False" {
		return "", false
	}
	matches := 0
	for _, candidate := range choices {
		if truth, isBool := value.ParseBool(value.Str(candidate)); isBool && truth == (text == "True") {
			choice = candidate
			matches++
		}
	}
	return choice, matches == 1
}

// descend validates an option's suboptions, and sets a missing option to None.
func (l *level) descend(o *Option) error {
	v, given := l.args.Get(o.Name)
	if value.IsNone(v) && o.applyDefaults {
		v = value.NewDict()
	} else if !given && !l.task.call.NoInvocation {
		l.args.Set(o.Name, None)
	}
	if o.Suboptions == nil {
		return nil
	}
	inner := func(args *Dict, prefix string) (Value, error) {
		sub := level{l.task, o.Suboptions, o.rules, args.Clone(), append(slices.Clone(l.parents), o.Name), l.prefix + prefix + "."}
		return sub.args, sub.validate()
	}
	var err error
	switch given := v.(type) {
	case *Dict:
		v, err = inner(given, o.Name)
	case *List:
		items := slices.Clone(given.Items())
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = inner(items[i].(*Dict), fmt.Sprintf("%s[%d]", o.Name, i))
		}
		v = value.NewList(items...)
	}
	l.args.Set(o.Name, v)
	return err
}

func (l *level) refuse(unknown []string) error {
	if unknown == nil {
		return nil
	}
	var names, aliases []string
	for i := range l.options {
		if o := &l.options[i]; !o.internal {
			names, aliases = append(names, o.Name), append(aliases, o.Aliases...)
		}
	}
	sorted := func(texts []string) string { return strings.Join(slices.Sorted(slices.Values(texts)), ", ") }
	supported := sorted(names)
	if aliases != nil {
		supported += " (" + sorted(aliases) + ")"
	}
	return fmt.Errorf("Unsupported parameters for (%s) module: %s. Supported parameters include: %s.",
		l.task.Name(), sorted(unknown), supported)
}
