package console

import (
	"fmt"
	"io"
	"strings"

	"krikri/protocol/event"
)

// Event prints one event of a host. Hosts that are given the same *event.Task
// share its banner.
func (c *Console) Event(host string, e event.Event) {
	if c.Log != nil {
		c.Log.Event(host, e.Masked(c.Secrets))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case e.Play != nil:
		c.play(e.Play)
	case e.Task != nil:
		c.tasks[host] = e.Task
		if !c.free && !c.HideOK && !c.HideSkipped {
			c.taskBanner(host)
		}
	case e.Item != nil:
		c.result(host, e.Item, true)
	case e.Result != nil:
		c.result(host, e.Result, false)
	case e.Retry != nil:
		c.retry(host, e.Retry)
	case e.Included != nil:
		c.included([]string{host}, e.Included)
	case e.Notice != nil:
		c.notice(e.Notice)
	case e.Async != nil:
		c.async(host, e.Async)
	}
}

// Included prints that several hosts brought in the same file or role.
func (c *Console) Included(hosts []string, what *event.Included) {
	if c.Log != nil {
		c.Log.Included(hosts, event.Event{Included: what}.Masked(c.Secrets).Included)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.included(hosts, what)
}

func (c *Console) included(hosts []string, what *event.Included) {
	line := fmt.Sprintf("included: %s for %s", what.Name, strings.Join(hosts, ", "))
	if what.Looped {
		line += " => (item=" + what.Label + ")"
	}
	c.print(c.Out, line, cyan)
}

func (c *Console) checkMarker(check bool) string {
	if check && c.CheckMarkers {
		return " [CHECK MODE]"
	}
	return ""
}

func (c *Console) play(p *event.Play) {
	c.free, c.shown = p.Free, nil
	if name := strings.TrimSpace(p.Name); name == "" {
		c.banner("PLAY" + c.checkMarker(p.Check))
	} else {
		c.banner("PLAY [" + name + "]" + c.checkMarker(p.Check))
	}
	if p.NoHosts {
		c.print(c.Out, "skipping: no hosts matched", cyan)
	}
}

func (c *Console) taskBanner(host string) {
	task := c.tasks[host]
	if task == nil || task == c.shown {
		return
	}
	c.shown = task
	kind := "TASK"
	if task.Handler {
		kind = "RUNNING HANDLER"
	}
	c.banner(kind + " [" + strings.TrimSpace(task.Name) + "]" + c.checkMarker(task.Check))
	if c.Verbosity >= 2 {
		c.taskPath(task, darkGrey)
	}
}

func (c *Console) taskPath(task *event.Task, tint colour) {
	if task != nil && task.Origin.Line > 0 {
		c.print(c.Out, fmt.Sprintf("task path: %s:%d", task.Origin.File, task.Origin.Line), tint)
	}
}

func (c *Console) notice(n *event.Notice) {
	if n.Message == nil {
		return
	}
	switch n.Level {
	case event.Warning:
		c.once(c.Err, "[WARNING]: ", n.Message, brightPurple)
	case event.Deprecation:
		c.deprecate(n.Message)
	case event.Error:
		c.once(c.Err, "[ERROR]: ", n.Message, red)
	case event.Banner:
		c.banner(n.Message.Msg)
	default:
		c.print(c.Out, n.Message.Msg, plain)
	}
}

func (c *Console) retry(host string, r *event.Retry) {
	name := ""
	if task := c.tasks[host]; task != nil {
		name = task.Name
	}
	line := fmt.Sprintf("FAILED - RETRYING: [%s]: %s (%d retries left).", host, name, r.Left)
	if r.Fields != nil {
		line += "Result was: " + c.dump(r.Fields, true)
	}
	c.print(c.Out, line, darkGrey)
}

func (c *Console) async(host string, a *event.Async) {
	switch {
	case a.Failed:
		c.print(c.Out, fmt.Sprintf("ASYNC FAILED on %s: jid=%s", host, a.Job), darkGrey)
	case a.Finished:
		c.print(c.Out, fmt.Sprintf("ASYNC OK on %s: jid=%s", host, a.Job), darkGrey)
	default:
		c.print(c.Out, fmt.Sprintf("ASYNC POLL on %s: jid=%s started=True finished=False", host, a.Job), darkGrey)
	}
}

func (c *Console) result(host string, r *event.Result, item bool) {
	who := host
	if r.Delegate != "" && r.Delegate != host {
		who += " -> " + r.Delegate
	}
	if r.Status == event.Changed && !r.Diff.IsZero() {
		if diff := c.Diff(r.Diff.Value); diff != "" {
			c.taskBanner(host)
			_, _ = io.WriteString(c.Out, diff)
		}
	}
	switch r.Status {
	case event.Failed, event.Unreachable:
		c.failure(host, who, r, item)
	case event.Skipped:
		if c.HideSkipped {
			return
		}
		c.taskBanner(host)
		line := "skipping: [" + host + "]"
		if item {
			line += " => (item=" + r.Label + ") "
		}
		c.print(c.Out, line+c.details(r), cyan)
	default:
		c.success(host, who, r, item)
	}
}

func (c *Console) success(host, who string, r *event.Result, item bool) {
	line, tint := "ok: ["+who+"]", green
	if r.Status == event.Changed {
		line, tint = "changed: ["+who+"]", yellow
	} else if c.HideOK && !r.Silent {
		return
	}
	if task := c.tasks[host]; r.Silent && (item || task == nil || task.Meta) {
		return
	}
	c.taskBanner(host)
	c.once(c.Out, "[ERROR]: ", r.Error, red)
	if item {
		line += " => (item=" + r.Label + ")"
	}
	if !r.Silent && !r.Looped {
		c.print(c.Out, line+c.details(r), tint)
	}
}

func (c *Console) details(r *event.Result) string {
	if r.Fields == nil || (c.Verbosity == 0 && !r.Verbose) {
		return ""
	}
	return " => " + c.dump(r.Fields, r.Verbose)
}

func (c *Console) failure(host, who string, r *event.Result, item bool) {
	c.taskBanner(host)
	to := c.Out
	if c.FailedToStderr {
		to = c.Err
	}
	c.once(to, "[ERROR]: ", r.Error, red)
	switch fields := c.dump(r.Fields, r.Verbose); {
	case item:
		c.print(to, fmt.Sprintf("failed: [%s] (item=%s) => %s", who, r.Label, fields), red)
	case r.Status == event.Unreachable:
		c.print(to, fmt.Sprintf("fatal: [%s]: UNREACHABLE! => %s", who, fields), brightRed)
	case !r.Looped:
		if c.TaskPathOnFailure && c.Verbosity < 2 {
			c.taskPath(c.tasks[host], darkGrey)
		}
		c.print(to, fmt.Sprintf("fatal: [%s]: FAILED! => %s", who, fields), red)
	}
	if r.Ignored {
		c.print(c.Out, "...ignoring", cyan)
	}
}
