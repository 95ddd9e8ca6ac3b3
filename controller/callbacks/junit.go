package callbacks

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/py/ospath"
	"krikri/internal/terminal/console"
	"krikri/internal/value"
	"krikri/protocol/event"
)

// junit writes a file with a test case for each host's result of each task. Such a file is
// made to be passed on, so a task that has used a secret shows only what a report would.
type junit struct {
	console *console.Console
	junitOptions
	playbook, play string
	// cases holds the test cases by the id of their task, and order those ids as they first came.
	cases map[string][]junitCase
	order []string
}

// junitOptions holds the variables that start with JUNIT_.
type junitOptions struct {
	dir, relativeTo, casePrefix string
	// outOfTree replaces the folder of a file outside relativeTo, if replacesOutOfTree is set.
	outOfTree         string
	replacesOutOfTree bool

	classPerFile, failsOnChange, failsOnIgnore, hidesSetup, hidesArguments bool
}

func newJUnit(c *console.Console) (*junit, error) {
	isSetTo := func(name, text string) bool { return strings.EqualFold(os.Getenv("JUNIT_"+name), text) }
	options := junitOptions{
		dir:            cmp.Or(os.Getenv("JUNIT_OUTPUT_DIR"), ospath.ExpandUser("~/.ansible.log")),
		relativeTo:     os.Getenv("JUNIT_TASK_RELATIVE_PATH"),
		casePrefix:     os.Getenv("JUNIT_TEST_CASE_PREFIX"),
		classPerFile:   isSetTo("TASK_CLASS", "true"),
		failsOnChange:  isSetTo("FAIL_ON_CHANGE", "true"),
		failsOnIgnore:  isSetTo("FAIL_ON_IGNORE", "true"),
		hidesSetup:     isSetTo("INCLUDE_SETUP_TASKS_IN_REPORT", "false"),
		hidesArguments: !isSetTo("HIDE_TASK_ARGUMENTS", "") && !isSetTo("HIDE_TASK_ARGUMENTS", "false"),
	}
	options.outOfTree, options.replacesOutOfTree = os.LookupEnv("JUNIT_REPLACE_OUT_OF_TREE_PATH")
	return &junit{console: c, junitOptions: options, cases: map[string][]junitCase{}}, os.MkdirAll(options.dir, 0o777)
}

func (j *junit) handle(c *call) {
	switch {
	case c.method == onStart:
		j.playbook = strings.TrimSuffix(filepath.Base(c.playbook), filepath.Ext(c.playbook))
	case c.method == onPlayStart:
		j.play = c.play.Name
	case c.method.endsTask():
		j.addResult(c)
	case c.method == onInclude:
		j.addInclude(c)
	case c.method == onStats:
		if err := j.write(); err != nil {
			j.console.Warn(diag.Errorf(diag.Pos{}, "cannot write the report of the callback 'junit': %v", err))
		}
	}
}

func (j *junit) addResult(c *call) {
	r := j.withoutSecrets(c.result)
	name := j.nameOf(c.task)
	added := j.newCase(c.host, c.task)
	added.Time = junitSeconds(r.Duration)
	dump := r.unindented(r.shown(c.task, j.console.Verbosity), j.console.Verbosity)
	hasFailed := j.hasFailed(c, name)
	switch {
	case hasFailed && r.Error != nil:
		added.Error = &junitFault{Type: "error", Message: r.Error.Error(), Text: dump}
	case hasFailed:
		added.Failure = &junitFault{Type: "failure", Message: cmp.Or(r.text("msg"), "rc="+cmp.Or(r.text("rc"), "0")), Text: dump}
	case c.method == onSkipped:
		added.Skipped = cmp.Or(r.text("skip_reason"), "skipped")
	default:
		added.Output = dump
	}
	if hasFailed || strings.HasPrefix(name, j.casePrefix) {
		j.add(c.task, added)
	}
}

func (j *junit) withoutSecrets(r *result) *result {
	if !r.Secret || r.NoLog {
		return r
	}
	return newResult(event.Event{Result: &r.Result}.Masked(nil).Result)
}

// hasFailed judges a result by the options, and by the words that a task's name can hold for that.
func (j *junit) hasFailed(c *call, name string) bool {
	r := c.result
	if c.method == onSkipped {
		return false
	}
	failed := r.Status >= event.Failed && (!r.Ignored || j.failsOnIgnore)
	failed = failed || (j.failsOnChange && r.is("changed"))
	if failed && strings.Contains(name, "EXPECTED FAILURE") {
		return false
	}
	return failed != strings.Contains(name, "TOGGLE RESULT")
}

// addInclude gives an include one more case, which lists all that it has brought in.
func (j *junit) addInclude(c *call) {
	if !strings.HasPrefix(j.nameOf(c.task), j.casePrefix) {
		return
	}
	added := j.newCase("include", c.task)
	what := event.Event{Included: c.included}.Masked(nil).Included
	added.Output = fmt.Sprintf("%s: [%s]", what.Name, strings.Join(c.hosts, ", "))
	cases := j.cases[c.task.id]
	if last := len(cases) - 1; last >= 0 && cases[last].Name == added.Name {
		cases[last].Output += "\n" + added.Output
		return
	}
	j.add(c.task, added)
}

func (j *junit) add(task *taskInfo, added junitCase) {
	if j.hidesSetup && fqcn.Short(task.Action) == "setup" {
		return
	}
	if j.cases[task.id] == nil {
		j.order = append(j.order, task.id)
	}
	j.cases[task.id] = append(j.cases[task.id], added)
}

func (j *junit) newCase(host string, task *taskInfo) junitCase {
	return junitCase{Name: fmt.Sprintf("[%s] %s: %s", host, j.play, j.nameOf(task)), Class: j.classOf(task.Origin)}
}

// nameOf returns a task's name with its arguments.
func (j *junit) nameOf(task *taskInfo) string {
	name := strings.TrimSpace(cmp.Or(task.Unrendered, task.title()))
	if j.hidesArguments || task.Details == nil || task.Details.Args.Len() == 0 {
		return name
	}
	var pairs []string
	for key, v := range task.Details.Args.Named() {
		pairs = append(pairs, key+"="+value.Text(v))
	}
	return name + " " + strings.Join(pairs, ", ")
}

func (j *junit) classOf(origin diag.Pos) string {
	if j.relativeTo != "" {
		base, _ := filepath.Abs(j.relativeTo)
		if relative, err := filepath.Rel(base, origin.File); err == nil {
			origin.File = relative
		}
	}
	if j.replacesOutOfTree && strings.HasPrefix(origin.File, "../") {
		origin.File = j.outOfTree + filepath.Base(origin.File)
	}
	if stem, isYAML := strings.CutSuffix(origin.File, ".yml"); isYAML && j.classPerFile {
		return stem
	}
	return pathOf(origin)
}

func (j *junit) write() error {
	var cases []junitCase
	for _, id := range j.order {
		cases = append(cases, j.cases[id]...)
	}
	document, err := junitDocument(j.playbook, cases)
	if err != nil {
		return err
	}
	now := time.Now()
	name := fmt.Sprintf("%s-%d.%06d.xml", j.playbook, now.Unix(), now.Nanosecond()/1000)
	return os.WriteFile(filepath.Join(j.dir, name), document, 0o666)
}
