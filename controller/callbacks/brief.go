package callbacks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/terminal/console"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// minimal prints each host's results and nothing else, as the ansible command does.
type minimal struct{ console *console.Console }

func (m minimal) handle(c *call) {
	if c.method == onDiff {
		m.console.ShowDiff(c.result.Diff.Value)
	}
	if c.method.endsTask() {
		m.console.Explain(c.result.Error)
		m.console.ShowAs(statusOf(c), c.host+" | "+m.describe(c))
	}
}

func (m minimal) describe(c *call) string {
	r := c.result
	if c.method == onSkipped {
		return "SKIPPED"
	}
	if showsStreams(c) {
		return fmt.Sprintf("%s | rc=%s >>\n%s%s%s\n", stateOf(c), exitCode(r), r.text("stdout"), r.text("stderr"), r.text("msg"))
	}
	fields := r.shown(c.task, m.console.Verbosity)
	if c.method == onOK && isDebug(c.task) {
		return "SUCCESS => " + m.console.Dump(onlyMessage(fields))
	}
	return exclaimed(c) + " => " + m.console.Dump(fields)
}

// onlyMessage returns what a debug task is there to show.
func onlyMessage(fields *value.Dict) *value.Dict {
	if msg, ok := fields.Get("msg"); ok {
		return value.NewDict().Set("msg", msg)
	}
	return without(fields, "changed", "skip_reason", "ansible_loop_var", "ansible_index_var", "ansible_loop")
}

// oneline prints each of a host's results on one line.
type oneline struct {
	console *console.Console
	// isStrict keeps a failure to one line too, where Ansible prints two.
	isStrict bool
}

func (o oneline) handle(c *call) {
	if c.method.endsTask() {
		o.console.ShowAs(statusOf(c), strings.Join(o.lines(c), "\n"))
	}
}

func (o oneline) lines(c *call) []string {
	r := c.result
	start := c.host + " | "
	switch c.method {
	case onSkipped:
		return []string{start + "SKIPPED"}
	case onUnreachable:
		return []string{start + "UNREACHABLE!: " + r.text("msg")}
	}
	dump := r.unindented(r.shown(c.task, o.console.Verbosity), o.console.Verbosity)
	whole := start + exclaimed(c) + " => " + strings.ReplaceAll(dump, "\n", "")
	hasTwo := c.method == onFailed && r.data.Has("exception") && !o.isStrict
	switch {
	case hasTwo && showsStreams(c):
		return []string{start + streamsOnOneLine(c), whole}
	case hasTwo:
		return []string{"An exception occurred during task execution. To see the full traceback, use -vvv. The error was: " + noTraceback, whole}
	case showsStreams(c) && (c.method == onOK || (o.isStrict && r.data.Has("rc"))):
		return []string{start + streamsOnOneLine(c)}
	}
	return []string{whole}
}

func streamsOnOneLine(c *call) string {
	r := c.result
	line := fmt.Sprintf("%s | rc=%s | (stdout) %s", stateOf(c), exitCode(r), r.text("stdout"))
	if stderr := r.text("stderr"); stderr != "" {
		line += " (stderr) " + stderr
	}
	return strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(line)
}

// showsStreams reports whether a result is shown as a command's output, and not as its fields.
func showsStreams(c *call) bool {
	if !slices.Contains([]string{"command", "shell", "raw"}, fqcn.Short(c.task.Action)) {
		return false
	}
	if c.method == onFailed {
		return !c.result.data.Has("module_stderr")
	}
	return c.method == onOK && !c.result.data.Has("ansible_job_id")
}

func exitCode(r *result) string { return cmp.Or(r.text("rc"), "-1") }

func statusOf(c *call) event.Status { return min(c.result.Status, event.Unreachable) }

func stateOf(c *call) string {
	return [...]string{"SUCCESS", "CHANGED", "SKIPPED", "FAILED", "UNREACHABLE"}[statusOf(c)]
}

// exclaimed is stateOf with the mark that a failure has before its fields.
func exclaimed(c *call) string {
	if c.result.Status >= event.Failed {
		return stateOf(c) + "!"
	}
	return stateOf(c)
}
