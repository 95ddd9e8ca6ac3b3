package actions_test

import (
	"testing"

	"krikri/e2e/inprocess"
)

func TestOptionsAreConvertedByTheirType(t *testing.T) {
	for _, c := range []struct{ name, task, field, want string }{
		{"a default", `debug: {}`, "msg", "Hello world!"},
		{"a value keeps its type", `debug: {msg: [1]}`, "msg[0] + 1", "2"},
		{"a value keeps None", `debug: {msg: }`, "msg is none", "True"},
		{"a number from text", `debug: {verbosity: "1"}`, "skipped", "True"},
		{"a number is cut short", `debug: {verbosity: 0.9}`, "msg", "Hello world!"},
		{"a boolean from a word", `pause: {echo: "no"}`, "echo", "False"},
		{"None gives the default", `pause: {echo: }`, "echo", "True"},
		{"a lenient boolean is false unless it is true", `set_stats: {data: {}, aggregate: maybe}`, "ansible_stats.aggregate", "False"},
		{"an alias", `assert: {that: false, msg: alias}`, "msg", "alias"},
		{"the name beats its alias", `assert: {that: false, msg: alias, fail_msg: name}`, "msg", "name"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := rendered(t, "{"+c.task+", register: r, ignore_errors: true}", "", "r."+c.field)

			inprocess.Same(t, c.field, got, c.want)
		})
	}
}

func TestBadOptionsFailTheTaskAndCallNoModule(t *testing.T) {
	for task, want := range map[string]string{
		`assert: {quiet: true}`:            "missing required arguments: that",
		`assert: {that: true, colour: 1}`:  "module: colour. Supported parameters include: fail_msg, quiet, success_msg, that (msg).",
		`assert: {that: true, quiet: odd}`: "argument 'quiet' is of type str and we were unable to convert to bool",
		`debug: {msg: a, var: b}`:          "parameters are mutually exclusive: msg|var",
		`debug: {verbosity: high}`:         "argument 'verbosity' is of type str and we were unable to convert to int",
		`debug: {verbosity: "1.5"}`:        "invalid literal for int() with base 10: '1.5'",
		`fail: {colour: 1, size: 2}`:       "Invalid options for fail: colour,size",
		`pause: {minutes: 1, seconds: 1}`:  "parameters are mutually exclusive: minutes|seconds",
		`set_fact: {cacheable: true}`:      "No key/value pairs provided",
		`set_stats: {data: text}`:          "The 'data' option needs to be a dictionary/hash",
		`group_by: {parents: all}`:         "the 'key' param is required",
		`include_vars: {file: a, dir: b}`:  "You are mixing file only and dir only arguments",
		`copy: {content: a}`:               "dest is required",
		`copy: {dest: /a}`:                 "src (or content) is required",
		`copy: {content: a, dest: /a/}`:    "can not use content with a dir as dest",
		`fetch: {src: /a}`:                 "src and dest are required",
		`package: {name: a, use: nothing}`: `Could not find a matching action for the "nothing" package manager.`,
	} {
		t.Run(task, func(t *testing.T) {
			host := hostWith(t, task, "")

			host.Run()

			host.WantFailure(want)
			inprocess.Same(t, "the number of calls", len(host.Calls), 0)
		})
	}
}
