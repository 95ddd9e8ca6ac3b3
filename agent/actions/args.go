package actions

import (
	"krikri/internal/value"
)

// textArg returns "" for an argument that is missing or null.
func textArg(args *value.Dict, name string) string {
	if v, _ := args.Get(name); !value.IsNone(v) {
		return value.Text(v)
	}
	return ""
}

// flagArg reads a boolean leniently, as Ansible's actions do: what is not true is false.
func flagArg(args *value.Dict, name string, fallback bool) bool {
	v, _ := args.Get(name)
	if value.IsNone(v) {
		return fallback
	}
	truth, _ := value.ParseBool(v)
	return truth
}

func without(args *value.Dict, names ...string) *value.Dict {
	rest := args.Clone()
	for _, name := range names {
		rest.Delete(name)
	}
	return rest
}

// takeArg returns a copy of the task's arguments without one, and that one's text.
func takeArg(t *Task, name string) (rest *value.Dict, text string) {
	return without(t.Args, name), textArg(t.Args, name)
}
