package callbacks

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"krikri/controller/project"
	"krikri/internal/terminal/console"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// jsonReport prints a whole run as one JSON document, when it has ended.
type jsonReport struct {
	console *console.Console
	style   value.JSONStyle
	plays   []*jsonPlay
	// entries finds the entry of each task that has started in the current play.
	entries map[*taskInfo]*jsonTask
}

// A jsonHeading names a play or a task, and says when it started and had its last result.
type jsonHeading struct {
	name, id, path string
	start, end     time.Time
}

type jsonPlay struct {
	jsonHeading
	tasks []*jsonTask
}

type jsonTask struct {
	jsonHeading
	hosts *value.Dict
}

// maxIndent is far more than anyone reads, and keeps a mistyped json_indent from filling the memory.
const maxIndent = 100

func newJSONReport(p *project.Project) (*jsonReport, error) {
	indent, err := strconv.Atoi(p.Config.JSONIndent)
	if err != nil || indent > maxIndent {
		return nil, fmt.Errorf("json_indent is %q, and must be a whole number of at most %d", p.Config.JSONIndent, maxIndent)
	}
	style := value.JSONStyle{SortKeys: true, ASCII: true, Multiline: indent > 0, Indent: strings.Repeat(" ", max(indent, 0))}
	return &jsonReport{console: p.Console, style: style}, nil
}

func (j *jsonReport) handle(c *call) {
	switch {
	case c.method == onPlayStart:
		heading := jsonHeading{name: c.play.Name, id: c.play.id, path: pathOf(c.play.Origin), start: time.Now()}
		j.plays = append(j.plays, &jsonPlay{jsonHeading: heading})
		j.entries = map[*taskInfo]*jsonTask{}
	case c.method.startsTask():
		j.entryOf(c.task)
	case c.method.endsTask():
		j.addResult(c)
	case c.method == onStats:
		// The console would spell out the one control character that JSON leaves as it is.
		j.console.Line(strings.ReplaceAll(format(j.style, j.document(c)), "\x7f", `\u007f`))
	}
}

func (j *jsonReport) entryOf(task *taskInfo) *jsonTask {
	if j.entries[task] == nil {
		heading := jsonHeading{name: task.title(), id: task.id, path: pathOf(task.Origin), start: time.Now()}
		j.entries[task] = &jsonTask{jsonHeading: heading, hosts: value.NewDict()}
		play := j.plays[len(j.plays)-1]
		play.tasks = append(play.tasks, j.entries[task])
	}
	return j.entries[task]
}

func (j *jsonReport) addResult(c *call) {
	fields := c.result.given(c.task).Set("action", value.Str(c.task.Action))
	switch c.method {
	case onFailed:
		fields.Set("failed", value.Bool(true))
	case onSkipped:
		fields.Set("skipped", value.Bool(true))
	}
	entry := j.entryOf(c.task)
	entry.hosts.Set(c.host, fields)
	entry.end = time.Now()
	j.plays[len(j.plays)-1].end = entry.end
}

func (j *jsonReport) document(c *call) *value.Dict {
	plays := value.NewList()
	for _, play := range j.plays {
		tasks := value.NewList()
		for _, task := range play.tasks {
			tasks.Append(value.NewDict().Set("task", task.asDict()).Set("hosts", task.hosts))
		}
		plays.Append(value.NewDict().Set("play", play.asDict()).Set("tasks", tasks))
	}
	stats := value.NewDict()
	for host, counts := range c.stats {
		stats.Set(host, summary(counts))
	}
	ofHosts := value.NewDict()
	ofRun := value.NewDict()
	for host, totals := range c.totals {
		switch {
		case !j.console.CustomStats:
		case host == "":
			ofRun = totals
		default:
			ofHosts.Set(host, totals)
		}
	}
	return value.NewDict().Set("plays", plays).Set("stats", stats).Set("custom_stats", ofHosts).Set("global_custom_stats", ofRun)
}

func (h jsonHeading) asDict() *value.Dict {
	const layout = "2006-01-02T15:04:05.000000Z"
	duration := value.NewDict().Set("start", value.Str(h.start.UTC().Format(layout)))
	if !h.end.IsZero() {
		duration.Set("end", value.Str(h.end.UTC().Format(layout)))
	}
	return value.NewDict().Set("name", value.Str(h.name)).Set("id", value.Str(h.id)).Set("path", value.Str(h.path)).Set("duration", duration)
}

// summary returns a host's line of the recap under the names that callbacks know.
func summary(s event.Stats) *value.Dict {
	return value.NewDict().
		Set("ok", value.Int(s.OK)).
		Set("failures", value.Int(s.Failed)).
		Set("unreachable", value.Int(s.Unreachable)).
		Set("changed", value.Int(s.Changed)).
		Set("skipped", value.Int(s.Skipped)).
		Set("rescued", value.Int(s.Rescued)).
		Set("ignored", value.Int(s.Ignored))
}
