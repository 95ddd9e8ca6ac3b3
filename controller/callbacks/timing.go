package callbacks

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"krikri/controller/project"
	"krikri/internal/terminal/console"
)

// timer prints how long a run has taken.
type timer struct {
	console *console.Console
	started time.Time
}

func (t timer) handle(c *call) {
	if c.method != onStats {
		return
	}
	seconds := int(time.Since(t.started).Seconds())
	t.console.Banner("PLAYBOOK RECAP")
	t.console.Line(fmt.Sprintf("Playbook run took %d days, %d hours, %d minutes, %d seconds\n\r", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60))
}

// profile is profile_tasks. It prints the time under each task's banner, and the slowest tasks at the end.
type profile struct {
	console     *console.Console
	limit       int
	order       string
	summaryOnly bool
	// isReplay is set if the tasks have ended before it hears of them. Each then counts as long as its slowest host took.
	isReplay bool

	// started is when the run began, and stamped when the time was last printed.
	started, stamped time.Time
	tasks            []*timedTask
	byID             map[string]*timedTask
	// current is the task that has been running since currentSince, or nil.
	current      *timedTask
	currentSince time.Time
}

type timedTask struct {
	name, path string
	took       time.Duration
}

func newProfile(p *project.Project, isReplay bool) (*profile, error) {
	c := p.Config
	limit, err := strconv.Atoi(c.ProfileLimit)
	if c.ProfileLimit == "all" {
		limit = math.MaxInt
	} else if err != nil || limit < 0 {
		return nil, fmt.Errorf("task_output_limit is %q, and must be a number of tasks or all", c.ProfileLimit)
	}
	if !slices.Contains([]string{"descending", "ascending", "none"}, c.ProfileOrder) {
		return nil, fmt.Errorf("sort_order is %q, and must be descending, ascending or none", c.ProfileOrder)
	}
	now := time.Now()
	return &profile{
		console: p.Console, limit: limit, order: c.ProfileOrder, summaryOnly: c.ProfileSummaryOnly || isReplay, isReplay: isReplay,
		started: now, stamped: now, byID: map[string]*timedTask{},
	}, nil
}

func (p *profile) handle(c *call) {
	switch {
	case c.method.startsTask() && !p.isReplay:
		if !p.summaryOnly {
			p.printTime()
		}
		p.switchTo(p.timed(c.task))
	case c.method.endsTask() && p.isReplay:
		task := p.timed(c.task)
		task.took = max(task.took, c.result.Duration)
	case c.method == onStats:
		p.switchTo(nil)
		p.printSummary()
	}
}

func (p *profile) timed(task *taskInfo) *timedTask {
	if p.byID[task.id] == nil {
		p.byID[task.id] = &timedTask{name: task.title(), path: pathOf(task.Origin)}
		p.tasks = append(p.tasks, p.byID[task.id])
	}
	return p.byID[task.id]
}

// switchTo adds the time that has passed to the current task, and makes another the current one.
func (p *profile) switchTo(next *timedTask) {
	now := time.Now()
	if p.current != nil {
		p.current.took += now.Sub(p.currentSince)
	}
	p.current = next
	p.currentSince = now
}

// lineWidth is the width of the lines that do not follow the terminal's.
const lineWidth = 79

func (p *profile) printTime() {
	now := time.Now()
	text := fmt.Sprintf("%s (%s)       %s ", now.Format("Monday 02 January 2006  15:04:05 -0700"), clock(now.Sub(p.stamped)), clock(now.Sub(p.started)))
	p.stamped = now
	p.console.Line(text + strings.Repeat("*", max(3, lineWidth-len(text))) + " ")
}

// clock returns a span as hours, minutes, seconds and milliseconds.
func clock(span time.Duration) string {
	millis := span.Milliseconds()
	return fmt.Sprintf("%d:%02d:%02d.%03d", millis/3600000, millis/60000%60, millis/1000%60, millis%1000)
}

func (p *profile) printSummary() {
	p.console.Banner("TASKS RECAP")
	p.printTime()
	p.console.Line(strings.Repeat("=", lineWidth) + " ")
	tasks := slices.Clone(p.tasks)
	switch p.order {
	case "ascending":
		slices.SortStableFunc(tasks, func(a, b *timedTask) int { return cmp.Compare(a.took, b.took) })
	case "descending":
		slices.SortStableFunc(tasks, func(a, b *timedTask) int { return cmp.Compare(b.took, a.took) })
	}
	const timeWidth = 9
	width := p.console.Columns()
	for _, task := range tasks[:min(p.limit, len(tasks))] {
		name := task.name + " "
		took := fmt.Sprintf(" %.2fs", task.took.Seconds())
		p.console.Line(name + dashesAfter(name, width-timeWidth) + dashesAfter(took, timeWidth) + took)
		if p.console.Verbosity >= 2 {
			p.console.Line(task.path + " " + dashesAfter(task.path+" ", width))
		}
	}
}

// dashesAfter returns the dashes that fill a width together with a text.
func dashesAfter(text string, width int) string {
	return strings.Repeat("-", max(0, width-utf8.RuneCountInString(text)))
}
