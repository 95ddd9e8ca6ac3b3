package load

import (
	"fmt"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/event"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// The project has ten roles of twenty tasks, each role with five templates.
const (
	roles        = 10
	tasksPerRole = 20
	templates    = 5
	// changing is the template that a later publish changes.
	changing = "roles/role3/templates/part1.conf.j2"
)

func hostName(i int) string { return fmt.Sprintf("host%05d", i) }

func taskFile(role int) string { return fmt.Sprintf("roles/role%d/tasks/main.yml", role) }

// project returns the files of a project for n hosts, in ten groups and each with
// variables of its own. keywords go into its play, and tasks after its roles.
func project(n int, keywords, tasks string) map[string]string {
	var inventory, site strings.Builder
	for i := range n {
		if group := i * 10 / n; i == 0 || group != (i-1)*10/n {
			fmt.Fprintf(&inventory, "[zone%d]\n", group)
		}
		fmt.Fprintf(&inventory, "%s address=10.%d.%d.%d rack=%d\n", hostName(i), i>>16, i>>8&255, i&255, i/40)
	}
	files := map[string]string{"inventory": inventory.String(), "group_vars/all.yml": "domain: example.test\nresolvers: [10.0.0.2, 10.0.0.3]\n"}
	fmt.Fprintf(&site, "- hosts: all\n  %s\n  tasks: [%s]\n  roles:\n", keywords, tasks)
	for role := range roles {
		fmt.Fprintf(&site, "  - role%d\n", role)
		dir := fmt.Sprintf("roles/role%d/", role)
		files[fmt.Sprintf("group_vars/zone%d.yml", role)] = fmt.Sprintf("zone: %d\n", role)
		files[dir+"defaults/main.yml"] = fmt.Sprintf("role%d_port: %d\n", role, 8000+role)
		files[dir+"handlers/main.yml"] = fmt.Sprintf("- name: restart %d\n  service: {name: app%d, state: restarted}\n", role, role)
		for task := range tasksPerRole {
			path := fmt.Sprintf("/etc/app%d/part%d.conf", role, task)
			action := fmt.Sprintf("lineinfile: {path: %s, line: 'listen {{ address }}:{{ role%d_port }}'}", path, role)
			if task < templates {
				action = fmt.Sprintf("template: {src: part%d.conf.j2, dest: %s}", task, path)
				files[fmt.Sprintf("%stemplates/part%d.conf.j2", dir, task)] = settings(role*templates + task)
			}
			files[taskFile(role)] += fmt.Sprintf("- name: set up part %d\n  %s\n  notify: restart %d\n", task, action, role)
		}
	}
	files["site.yml"] = site.String()
	return files
}

// settings is a template of about 3 kB.
func settings(seed int) (text string) {
	for line := range 50 {
		text += fmt.Sprintf("option_%x = {{ inventory_hostname }}.{{ domain }}:%d\n", (seed*50+line)*2654435761%(1<<32), line)
	}
	return text
}

// outcome returns what a run of the project reports, if some of its tasks change
// something, and if its last one fails.
func outcome(changes int, fails bool) report.Report {
	r := report.Report{State: report.Completed}
	log, _ := report.AppendEvent(nil, event.Event{Play: &event.Play{Name: "all"}})
	for i := range roles * tasksPerRole {
		role, part := i/tasksPerRole, i%tasksPerRole
		task := report.Task{Name: fmt.Sprintf("role%d : set up part %d", role, part), Origin: diag.Pos{File: taskFile(role), Line: 3*part + 1, Col: 3}}
		result := &event.Result{Duration: time.Duration(200_000 + i*i*7919%900_000), Fields: value.NewDict().
			Set("changed", value.Bool(i < changes)).Set("path", value.Str(fmt.Sprintf("/etc/app%d/part%d.conf", role, part))).
			Set("checksum", value.Str(fmt.Sprintf("%016x", uint64(i+1)*0x9e3779b97f4a7c15)))}
		switch r.Stats.OK++; {
		case fails && i == roles*tasksPerRole-1:
			task.Message = "Destination /etc/app9/part19.conf does not exist !"
			result.Status, result.Error = event.Failed, &diag.Error{Msg: task.Message}
			r.State, r.ExitCode, r.Failures, r.Stats.Failed, r.Stats.OK = report.Failed, 2, []report.Task{task}, 1, i
		case i < changes:
			result.Status, r.Changes = event.Changed, append(r.Changes, task)
			r.Stats.Changed++
		}
		log, _ = report.AppendEvent(log, event.Event{Task: &event.Task{Name: task.Name, Action: "lineinfile", Origin: task.Origin}})
		log, _ = report.AppendEvent(log, event.Event{Result: result})
	}
	r.Body = new(wire.Deflater).Deflate(log)
	return r
}
