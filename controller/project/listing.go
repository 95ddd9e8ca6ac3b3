package project

import (
	"fmt"
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/internal/value"
)

// Listing says what to print in place of running. With nothing set, it names the
// playbooks, as --syntax-check does.
type Listing struct{ Hosts, Tasks, Tags bool }

// List prints the playbooks' plays.
func (p *Project) List(what Listing) error {
	for _, file := range p.Playbook.Files {
		p.Console.Line("\nplaybook: " + file.Name)
		if what == (Listing{}) {
			continue
		}
		for i, play := range file.Plays {
			if err := p.listPlay(i+1, play, what); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Project) listPlay(number int, play *compile.Play, what Listing) error {
	schedule, err := p.Schedule(play, nil)
	if err != nil {
		return err
	}
	pattern := strings.Join(schedule.Patterns, ",")
	tags := strings.Join(play.Tags(), ",")
	p.Console.Line(fmt.Sprintf("\n  play #%d (%s): %s\tTAGS: [%s]", number, pattern, schedule.Name, tags))
	if what.Hosts {
		hosts, err := p.Inventory.Hosts(schedule.Patterns...)
		if err != nil {
			return err
		}
		p.Console.Line(fmt.Sprintf("    pattern: %s\n    hosts (%d):", value.Repr(value.Strings(schedule.Patterns)), len(hosts)))
		for _, host := range hosts {
			p.Console.Line("      " + host)
		}
	}
	if what.Tasks {
		p.Console.Line("    tasks:")
	}
	var all []string
	for _, task := range play.Selected(p.Settings.Selection) {
		all = append(all, task.Tags...)
		if what.Tasks {
			p.Console.Line(fmt.Sprintf("      %s\tTAGS: [%s]", task.Title(), strings.Join(task.Tags, ", ")))
		}
	}
	if what.Tags {
		slices.Sort(all)
		p.Console.Line("      TASK TAGS: [" + strings.Join(slices.Compact(all), ", ") + "]")
	}
	return nil
}
