package console

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"krikri/internal/value"
	"krikri/protocol/event"
)

// Brief prints the results of one task as the ansible command does.
type Brief struct {
	*Console
	OneLine bool
	Module  string
}

// Included prints nothing.
func (*Brief) Included([]string, *event.Included) {}

// Event prints a host's result, and any warning.
func (b *Brief) Event(host string, e event.Event) {
	if e.Notice != nil {
		b.Console.Event(host, e)
	}
	r := e.Result
	if r == nil || r.Silent {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Status == event.Changed && !r.Diff.IsZero() {
		_, _ = io.WriteString(b.Out, b.Diff(r.Diff.Value))
	}
	state := [...]string{"SUCCESS", "CHANGED", "SKIPPED", "FAILED", "UNREACHABLE!"}[min(r.Status, event.Unreachable)]
	tint := [...]colour{green, yellow, cyan, red, brightRed}[min(r.Status, event.Unreachable)]
	b.once(b.Out, "[ERROR]: ", r.Error, red)
	b.print(b.Out, host+" | "+b.describeResult(state, r), tint)
}

func (b *Brief) describeResult(state string, r *event.Result) string {
	text := func(key string) string {
		if v, _ := r.Fields.Get(key); !value.IsNone(v) {
			return value.Text(v)
		}
		return ""
	}
	streams := slices.Contains([]string{"command", "shell", "raw"}, strings.TrimPrefix(b.Module, "ansible.builtin.")) &&
		r.Fields.Has("rc") && !r.Fields.Has("ansible_job_id")
	escape := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace
	switch {
	case r.Status == event.Skipped:
		return state
	case streams && b.OneLine && text("stderr") != "":
		return fmt.Sprintf("%s | rc=%s | (stdout) %s (stderr) %s", state, text("rc"), escape(text("stdout")), escape(text("stderr")))
	case streams && b.OneLine:
		return fmt.Sprintf("%s | rc=%s | (stdout) %s", state, text("rc"), escape(text("stdout")))
	case streams:
		return fmt.Sprintf("%s | rc=%s >>\n%s%s%s\n", state, text("rc"), text("stdout"), text("stderr"), text("msg"))
	case r.Status == event.Unreachable && b.OneLine:
		return state + ": " + text("msg")
	case r.Status == event.Failed:
		state += "!"
	}
	if b.OneLine {
		flat, _ := value.JSONStyle{SortKeys: true, Multiline: true}.Format(r.Fields.Clone())
		return state + " => " + strings.ReplaceAll(flat, "\n", "")
	}
	return state + " => " + b.dump(r.Fields, true)
}
