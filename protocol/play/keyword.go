package play

import (
	"slices"

	"krikri/internal/value"
)

// Keyword names a keyword whose value is rendered on the host.
type Keyword string

// Keywords holds the keywords that one play, role, block or task sets.
type Keywords map[Keyword]value.Box

// Get returns a keyword's value as written, or nil.
func (k Keywords) Get(name Keyword) value.Value { return k[name].Value }

// The keywords that tasks inherit. The nearest one counts, except that When,
// Tags, Environment and ModuleDefaults add up.
const (
	AnyErrorsFatal    Keyword = "any_errors_fatal"
	Become            Keyword = "become"
	BecomeExe         Keyword = "become_exe"
	BecomeFlags       Keyword = "become_flags"
	BecomeMethod      Keyword = "become_method"
	BecomeUser        Keyword = "become_user"
	CheckMode         Keyword = "check_mode"
	Connection        Keyword = "connection"
	Debugger          Keyword = "debugger"
	DelegateFacts     Keyword = "delegate_facts"
	DelegateTo        Keyword = "delegate_to"
	Diff              Keyword = "diff"
	Environment       Keyword = "environment"
	IgnoreErrors      Keyword = "ignore_errors"
	IgnoreUnreachable Keyword = "ignore_unreachable"
	ModuleDefaults    Keyword = "module_defaults"
	NoLog             Keyword = "no_log"
	Notify            Keyword = "notify"
	Port              Keyword = "port"
	RemoteUser        Keyword = "remote_user"
	RunOnce           Keyword = "run_once"
	Tags              Keyword = "tags"
	Throttle          Keyword = "throttle"
	Timeout           Keyword = "timeout"
	When              Keyword = "when"
)

// The keywords of tasks alone. Only an import passes them on.
const (
	Async       Keyword = "async"
	ChangedWhen Keyword = "changed_when"
	Delay       Keyword = "delay"
	FailedWhen  Keyword = "failed_when"
	Listen      Keyword = "listen"
	Poll        Keyword = "poll"
	Register    Keyword = "register"
	Retries     Keyword = "retries"
	Until       Keyword = "until"
)

// IsCondition reports whether the keyword's text is an expression, and not a template.
func (k Keyword) IsCondition() bool {
	return k == When || k == Until || k == ChangedWhen || k == FailedWhen
}

// GroupDefaults starts a key of ModuleDefaults that gives a module the defaults of
// its action group. The module's full name follows.
const GroupDefaults = "group/"

// AsList returns the items of a list, and any other value as its one item.
// None has no items.
func AsList(v value.Value) []value.Value {
	if list, ok := v.(*value.List); ok {
		return list.Items()
	}
	if value.IsNone(v) {
		return nil
	}
	return []value.Value{v}
}

// Reserved reports whether a variable's name is that of a keyword or of a
// template function.
func Reserved(name string) bool {
	switch name {
	case "action", "always", "any_errors_fatal", "args", "async", "async_val", "become", "become_exe", "become_flags",
		"become_method", "become_user", "block", "changed_when", "check_mode", "collections", "connection", "cycler",
		"debugger", "delay", "delegate_facts", "delegate_to", "dict", "diff", "environment", "fact_path", "failed_when",
		"force_handlers", "gather_facts", "gather_timeout", "handlers", "hosts", "ignore_errors", "ignore_unreachable",
		"joiner", "lipsum", "local_action", "lookup", "loop", "loop_control", "loop_with", "max_fail_percentage",
		"module_defaults", "name", "namespace", "no_log", "notify", "now", "omit", "order", "poll", "port", "post_tasks",
		"pre_tasks", "q", "query", "range", "register", "remote_user", "rescue", "retries", "roles", "run_once", "serial",
		"strategy", "tags", "tasks", "throttle", "timeout", "undef", "until", "vars_files", "vars_prompt", "when", "with_":
		return true
	}
	return false
}

// Selection is --tags and --skip-tags.
type Selection struct {
	Run  []string `cbor:"1,keyasint,omitempty"` // empty means all
	Skip []string `cbor:"2,keyasint,omitempty"`
}

// Selects reports whether a task with these tags, its inherited ones included, runs.
func (s Selection) Selects(tags []string) bool {
	if len(tags) == 0 {
		tags = untagged
	}
	return s.runs(tags) && !s.skips(tags)
}

// untagged is the tags of a task that has none.
var untagged = []string{"untagged"}

// runs applies --tags.
func (s Selection) runs(tags []string) bool {
	if slices.Contains(tags, "always") || overlap(s.Run, tags) {
		return true
	}
	if slices.Contains(tags, "never") {
		return false
	}
	return len(s.Run) == 0 || slices.Contains(s.Run, "all") || namesTagged(s.Run, tags)
}

// skips applies --skip-tags.
func (s Selection) skips(tags []string) bool {
	if slices.Contains(s.Skip, "all") {
		return !slices.Contains(tags, "always") || slices.Contains(s.Skip, "always")
	}
	return overlap(s.Skip, tags) || namesTagged(s.Skip, tags)
}

func overlap(list, tags []string) bool {
	return slices.ContainsFunc(list, func(tag string) bool { return slices.Contains(tags, tag) })
}

// namesTagged reports whether a list has the word "tagged", and a task has any tag.
func namesTagged(list, tags []string) bool {
	return slices.Contains(list, "tagged") && !slices.Equal(tags, untagged)
}

// OutsideKeywords lists the keywords, other than when, that count whether or not a task's conditions hold.
func OutsideKeywords() []Keyword {
	return []Keyword{DelegateTo, NoLog, IgnoreErrors, CheckMode, RunOnce, Throttle, Tags}
}
