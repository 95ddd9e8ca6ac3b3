// Package replay turns the stored events of a run into what people read: Ansible's
// output on a console, or a list of steps. The events are a host's word, so they
// neither steer a terminal nor name files to be read here.
package replay

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"krikri/controller/fleet/wording"
	"krikri/internal/terminal/console"
	"krikri/internal/terminal/harmless"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/operator"
	"krikri/protocol/report"
)

// screen shows no source, since the files that events name are not this machine's.
func screen(out io.Writer) *console.Console {
	return console.New(console.Options{Out: out, Err: out, Source: func(string) (string, bool) { return "", false }})
}

// Of returns the steps of a run, given its body.
func Of(host string, run operator.PastRun, body []byte) operator.Replay {
	events, err := report.Events(body)
	replay := operator.Replay{Host: host, Run: run, Steps: steps(host, events)}
	if err != nil {
		replay.Damage = harmless.Line(err.Error())
	}
	return replay
}

func steps(host string, events []event.Event) []operator.Step {
	all := []operator.Step{}
	var step operator.Step
	var output, diffs strings.Builder
	var terminal transcript
	var printer *console.Console
	// next closes the step under way. Each has a console of its own, so that an error is told again.
	next := func(following operator.Step, task *event.Task) {
		step.Output = strings.TrimSpace(output.String())
		step.Diff = strings.TrimSpace(diffs.String())
		step.Terminal = terminal.take()
		if step.Task != "" || step.Output != "" {
			all = append(all, step)
		}
		step = following
		printer = screen(&output)
		if task != nil {
			printer.Event(host, event.Event{Task: task})
		}
		output.Reset()
		diffs.Reset()
	}
	next(step, nil)
	for _, e := range events {
		switch result := cmp.Or(e.Result, e.Item); {
		case e.Play != nil:
			next(operator.Step{Play: harmless.Line(e.Play.Name)}, nil)
		case e.Task != nil:
			origin := e.Task.Origin
			origin.File = harmless.Line(origin.File)
			next(operator.Step{
				Play: step.Play, Task: harmless.Line(cmp.Or(e.Task.Name, e.Task.Action)), Action: harmless.Line(e.Task.Action), Origin: origin, Handler: e.Task.Handler,
			}, e.Task)
		case e.Terminal != nil:
			terminal.add(e.Terminal)
		case result != nil:
			if result.Status == event.Changed && !result.Diff.IsZero() {
				diffs.WriteString(printer.Diff(result.Diff.Value))
			}
			result.Diff = (value.Box{})
			if result == e.Result {
				step.Status = statusOf(result)
				step.Seconds = result.Duration.Seconds()
			}
			printer.Event(host, e)
		default:
			printer.Event(host, e)
		}
	}
	next(step, nil)
	return all
}

func statusOf(r *event.Result) string {
	switch {
	case r.Ignored:
		return "ignored"
	case r.Rescued:
		return "rescued"
	}
	return [...]string{"ok", "changed", "skipped", "failed", "unreachable"}[min(r.Status, event.Unreachable)]
}

// slowest is how many tasks the end of a replay names.
const slowest = 5

// Print writes a run as ansible-playbook prints it, with each task's terminal and
// time, and then the slowest tasks. It prints what it can of a body that is damaged.
func Print(out io.Writer, host string, body []byte) error {
	type timed struct {
		task string
		took time.Duration
	}
	events, err := report.Events(body)
	printer := screen(out)
	var terminal transcript
	flush := func() {
		if text := terminal.take(); text != "" {
			printer.Line("  | " + strings.ReplaceAll(text, "\n", "\n  | "))
		}
	}
	var task string
	var times []timed
	for _, e := range events {
		if e.Terminal != nil {
			terminal.add(e.Terminal)
			continue
		}
		flush()
		printer.Event(host, e)
		switch r := e.Result; {
		case e.Task != nil:
			task = harmless.Line(e.Task.Name)
		case r != nil && !r.Silent && r.Status != event.Skipped:
			times = append(times, timed{task, r.Duration})
			printer.Line("  took " + wording.Span(r.Duration))
		}
	}
	flush()
	if len(times) > slowest {
		slices.SortStableFunc(times, func(a, b timed) int { return cmp.Compare(b.took, a.took) })
		printer.Line("\nThe slowest tasks:")
		for _, t := range times[:slowest] {
			printer.Line(fmt.Sprintf("%9s  %s", wording.Span(t.took), t.task))
		}
	}
	return err
}
