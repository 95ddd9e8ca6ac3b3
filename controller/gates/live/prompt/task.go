package prompt

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// A taskCopy is what the debugger shows and edits of a host's task.
type taskCopy struct {
	place              Place
	args, vars, result *value.Dict
	delegated          bool
	argEdits, varEdits []gate.Edit

	engine *jinja.Engine
	// statement matches an assignment or a del, and subscript one step of its target.
	statement, subscript *regexp.Regexp
}

func newTaskCopy(place Place, stop *gate.Debug) *taskCopy {
	const subscript = `\[\s*('[^']*'|"[^"]*"|-?\d+)\s*\]`
	return &taskCopy{
		place:     place,
		args:      value.DictAsData(stop.Args.Clone()),
		vars:      value.DictAsData(stop.Vars.Clone()),
		result:    value.DictAsData(stop.Result.Clone()),
		delegated: stop.Delegated,
		engine:    jinja.New(jinja.Config{}),
		statement: regexp.MustCompile(`^(?P<del>del\s+)?(?P<root>task\.args|task_vars)(?P<path>(?:` + subscript + `)+)\s*(?:=(?P<value>[^=].*))?$`),
		subscript: regexp.MustCompile(subscript),
	}
}

func (t *taskCopy) withEdits(choice gate.Choice) *gate.Typed {
	return &gate.Typed{Choice: choice, ArgEdits: t.argEdits, VarEdits: t.varEdits}
}

// names returns what an expression can read.
func (t *taskCopy) names() *value.Dict {
	// A variable that cannot be shown is an error where it is named, and is not listed.
	vars := value.NewDict()
	vars.Unlisted = value.NewDict()
	for key, v := range t.vars.All() {
		if _, unavailable := v.(value.Unavailable); unavailable {
			vars.Unlisted.SetKey(key, v)
		} else {
			vars.SetKey(key, v)
		}
	}
	return value.NewDict().
		Set("task", value.NewDict().Set("name", value.Str(t.place.Task)).Set("args", t.args)).
		Set("task_vars", vars).
		Set("host", value.NewDict().Set("name", value.Str(t.place.Host))).
		Set("result", t.result)
}

func (t *taskCopy) evaluate(expression string) (value.Value, error) {
	// Ansible's guides reach a result's fields through this attribute.
	if rest, found := strings.CutPrefix(expression, "result._result"); found {
		expression = "result" + rest
	}
	return t.engine.Context(jinja.Vars(t.names())).Expression(value.Trusted(expression, diag.Pos{}))
}

// print returns an expression's value in Python's notation.
func (t *taskCopy) print(expression string) (string, error) {
	expression = strings.TrimSpace(expression)
	switch expression {
	case "task":
		return t.place.title(), nil
	case "host":
		return t.place.Host, nil
	}
	v, err := t.evaluate(expression)
	if err != nil {
		return "", err
	}
	return layOut(v, 0), nil
}

// layOut writes a value that starts at a column. A list or dict that is too long for the
// line gets a line for each item.
func layOut(v value.Value, column int) string {
	const width = 80
	v, _ = value.Reveal(v)
	short := value.Repr(v)
	if column+len(short) <= width || column > width {
		return short
	}
	var items []string
	separator := ",\n" + strings.Repeat(" ", column+1)
	switch v := v.(type) {
	case *value.List:
		for _, item := range v.Items() {
			items = append(items, layOut(item, column+1))
		}
		return "[" + strings.Join(items, separator) + "]"
	case *value.Dict:
		for key, item := range v.All() {
			label := value.Repr(key) + ": "
			items = append(items, label+layOut(item, column+1+len(label)))
		}
		slices.Sort(items)
		return "{" + strings.Join(items, separator) + "}"
	}
	return short
}

// execute carries out an assignment or a del. Any other line is an expression to print.
func (t *taskCopy) execute(line string) (output string, err error) {
	match := t.statement.FindStringSubmatch(line)
	if match == nil {
		return t.print(line)
	}
	part := func(name string) string { return match[t.statement.SubexpIndex(name)] }
	edit := gate.Edit{Delete: part("del") != ""}
	if edit.Delete == (part("value") != "") {
		return t.print(line)
	}
	for _, step := range t.subscript.FindAllStringSubmatch(part("path"), -1) {
		key, err := t.evaluate(step[1])
		if err != nil {
			return "", err
		}
		edit.Path = append(edit.Path, value.Box{Value: key})
	}
	if !edit.Delete {
		if edit.Value.Value, err = t.evaluate(strings.TrimSpace(part("value"))); err != nil {
			return "", err
		}
		if _, err := value.Encode(edit.Value.Value); err != nil {
			return "", err
		}
	}
	switch {
	case t.delegated:
		return "", errors.New("cannot change a delegated task: its delegate's agent runs only what is written in the playbook")
	case part("root") == "task.args":
		return "", apply(edit, &t.args, &t.argEdits)
	case edit.Delete && len(edit.Path) == 1:
		return "", errors.New("cannot delete a variable; give it another value")
	}
	return "", apply(edit, &t.vars, &t.varEdits)
}

// apply makes an edit to a dict of the copy, and notes it for the host.
func apply(edit gate.Edit, dict **value.Dict, edits *[]gate.Edit) error {
	edited, err := edit.Apply(*dict)
	if err != nil {
		return err
	}
	*dict = edited
	*edits = append(*edits, edit)
	return nil
}
