package services

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type cronParams struct {
	Name         string  `arg:"name,required" doc:"The job's label, or with env the variable's name."`
	State        string  `arg:"state" default:"present" choices:"present,absent" doc:"Whether it is to exist."`
	Job          *string `arg:"job" aliases:"value" doc:"The command, or with env the variable's value."`
	User         string  `arg:"user" doc:"Whose table it is, or with cron_file whom the job runs as."`
	File         string  `arg:"cron_file,path" doc:"A file in /etc/cron.d, or a path, to use in place of a user's table."`
	Backup       bool    `arg:"backup" default:"false" doc:"Keep a copy of the table from before a change."`
	Minute       string  `arg:"minute" default:"*" doc:"The minutes at which it runs."`
	Hour         string  `arg:"hour" default:"*" doc:"The hours in which it runs."`
	Day          string  `arg:"day" default:"*" aliases:"dom" doc:"The days of the month on which it runs."`
	Month        string  `arg:"month" default:"*" doc:"The months in which it runs."`
	Weekday      string  `arg:"weekday" default:"*" aliases:"dow" doc:"The days of the week on which it runs."`
	Special      string  `arg:"special_time" choices:"reboot,yearly,annually,monthly,weekly,daily,hourly" doc:"A schedule by name, in place of the five fields."`
	Disabled     bool    `arg:"disabled" default:"false" doc:"Keep the job as a comment."`
	Env          bool    `arg:"env" default:"false" doc:"Manage a variable of the table instead of a job."`
	InsertAfter  string  `arg:"insertafter" doc:"The variable after which a new one goes."`
	InsertBefore string  `arg:"insertbefore" doc:"The variable before which a new one goes."`
}

const jobLabel = "#Ansible: "

func cronModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.cron", Doc: "Keeps a job or a variable in a crontab.", Check: true, Diff: true,
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"insertafter", "insertbefore"}}},
	}, func(t *sdk.Task, p *cronParams) (*sdk.Result, error) {
		table := crontab{t: t, user: p.User}
		if p.File != "" {
			table.path = sdk.Pick(filepath.IsAbs(p.File), p.File, filepath.Join(string(root)+"/etc/cron.d", p.File))
		}
		if err := p.validate(t); err != nil {
			return nil, err
		}
		return p.run(table)
	})
}

func (p *cronParams) schedule() string {
	return strings.Join([]string{p.Minute, p.Hour, p.Day, p.Month, p.Weekday}, " ")
}

func (p *cronParams) validate(t *sdk.Task) error {
	const safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if base := filepath.Base(p.File); p.File != "" && p.File != "/etc/crontab" && strings.Trim(base, safe) != "" {
		t.Warnf(`Filename portion of cron_file ("%s") should consist solely of upper- and lower-case letters, digits, underscores, and hyphens`, base)
	}
	switch present := p.State == "present"; {
	case p.File == "/etc/crontab":
		return sdk.Failf("Will not manage /etc/crontab via cron_file, see documentation.")
	case p.Special != "" && p.schedule() != "* * * * *":
		return sdk.Failf("You cannot combine special_time with any of the time or day/date parameters.")
	case present && p.File != "" && p.User == "":
		return sdk.Failf("To use cron_file=... parameter you must specify user=... as well")
	case present && p.Job == nil:
		return sdk.Failf("You must specify 'job' to install a new cron job or variable")
	case present && !p.Env && p.InsertAfter+p.InsertBefore != "":
		return sdk.Failf("Insertafter and insertbefore parameters are valid only with env=yes")
	case p.Env && strings.ContainsAny(p.Name, " \r\n"):
		return sdk.Failf("Invalid name for environment variable")
	case present && p.Env && strings.ContainsAny(strings.Trim(*p.Job, "\r\n"), "\r\n"):
		return sdk.Failf("cannot set %s to several lines: cron reads a variable from one. Join the lines", p.Name)
	case present && !p.Env && strings.ContainsAny(strings.Trim(*p.Job, "\r\n"), "\r\n"):
		t.Warnf("Job should not contain line breaks")
	}
	return nil
}

func (p *cronParams) run(table crontab) (*sdk.Result, error) {
	before, err := table.read()
	if err != nil {
		return nil, err
	}
	old := linesOf(before)
	lines, err := sdk.Pick(p.Env, p.editVariable, p.editJob)(slices.Clone(old))
	if err != nil {
		return nil, err
	}
	after := strings.TrimRight(strings.Join(lines, "\n"), "\r\n")
	after += sdk.Pick(after != "", "\n", "")
	// Cron passes over a last line that has no newline.
	result := sdk.Changed(!slices.Equal(lines, old) || before != "" && !strings.HasSuffix(before, "\n"))
	if p.File != "" {
		result.Set("cron_file", p.File)
	}
	emptied := result.Changed && p.File != "" && !p.Env && strings.TrimSpace(after) == ""
	if emptied {
		result.Set("state", p.State)
	} else {
		describeTable(lines, result)
	}
	if !result.Changed {
		return result, nil
	}
	if table.t.Diff {
		header := cmp.Or(table.path, "crontab"+sdk.Pick(p.User != "", ` for user "`+p.User+`"`, ""))
		result.Set("diff", sdk.TextDiff(header, before, sdk.Pick(emptied, "/dev/null", header), after))
	}
	return result, table.t.Change(func() error {
		if p.Backup {
			path, err := saveCopy(before)
			if result.Set("backup_file", path); err != nil {
				return err
			}
		}
		return table.write(after, emptied)
	})
}

func describeTable(lines []string, result *sdk.Result) {
	var jobs, variables []string
	for _, line := range lines {
		if name, ok := strings.CutPrefix(line, jobLabel); ok {
			jobs = append(jobs, name)
		} else if name, _, ok := strings.Cut(line, "="); ok && name != "" && !strings.ContainsAny(name, " \t") {
			variables = append(variables, name)
		}
	}
	result.Set("jobs", jobs).Set("envs", variables)
}

// linesOf splits text into lines, without their ends.
func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// endOfJob returns the end of the job that starts at a line. A table does not show
// which lines continue one, so those count that also continue the wanted job.
func endOfJob(lines []string, start int, wanted []string) int {
	continues := func(line string) bool {
		return slices.ContainsFunc(wanted[1:], func(own string) bool { return strings.TrimLeft(own, "#") == strings.TrimLeft(line, "#") })
	}
	end := start + 1
	for end < len(lines) && continues(lines[end]) {
		end++
	}
	return end
}

// jobLines returns the job as the table is to hold it.
func (p *cronParams) jobLines() []string {
	schedule := sdk.Pick(p.Special != "", "@"+p.Special, p.schedule())
	user := sdk.Pick(p.File != "", p.User+" ", "")
	lines := linesOf(schedule + " " + user + strings.Trim(sdk.Or(p.Job, ""), "\r\n"))
	if p.Disabled {
		for i := range lines {
			lines[i] = "#" + lines[i]
		}
	}
	return lines
}

func (p *cronParams) editJob(lines []string) ([]string, error) {
	label := jobLabel + strings.Join(linesOf(p.Name), " ")
	job := p.jobLines()
	entry := slices.Concat([]string{label}, job)
	if p.State == "absent" {
		entry = nil
	}
	if at := slices.Index(lines, label); at >= 0 {
		end := at + 1
		// The job under a label may have been deleted by hand.
		if end < len(lines) && !strings.HasPrefix(lines[end], jobLabel) {
			end = endOfJob(lines, end, job)
		}
		return slices.Replace(lines, at, end, entry...), nil
	}
	switch same := slices.Index(lines, job[0]); {
	case entry == nil:
		return lines, nil
	case same > 0 && lines[same-1] == jobLabel:
		return slices.Replace(lines, same-1, endOfJob(lines, same, job), entry...), nil
	case same == 0 || same > 0 && !strings.HasPrefix(lines[same-1], jobLabel): // adopt a job written by hand
		return slices.Replace(lines, same, endOfJob(lines, same, job), entry...), nil
	}
	return append(lines, entry...), nil
}

func (p *cronParams) editVariable(lines []string) ([]string, error) {
	sets := func(name string) func(string) bool {
		return func(line string) bool { return strings.HasPrefix(line, name+"=") }
	}
	if p.State == "absent" {
		return slices.DeleteFunc(lines, sets(p.Name)), nil
	}
	assignment, found := p.Name+`="`+strings.Trim(*p.Job, "\r\n")+`"`, false
	for i, line := range lines {
		if sets(p.Name)(line) {
			lines[i], found = assignment, true
		}
	}
	neighbour := p.InsertAfter + p.InsertBefore
	switch at := slices.IndexFunc(lines, sets(neighbour)); {
	case found:
		return lines, nil
	case neighbour == "":
		return slices.Insert(lines, 0, assignment), nil
	case at < 0:
		return nil, sdk.Failf("Variable named '%s' not found.", neighbour)
	default:
		return slices.Insert(lines, at+sdk.Pick(p.InsertAfter != "", 1, 0), assignment), nil
	}
}
