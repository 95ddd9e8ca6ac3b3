package services

import (
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type serviceFact struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Status string `json:"status,omitempty"`
	Source string `json:"source"`
}

// serviceLister asks each init system that the host has.
type serviceLister struct {
	t    *sdk.Task
	root machine.Root
}

func serviceFactsModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.service_facts", Doc: "Lists the host's services and their states.", Check: true}
	return sdk.New(spec, func(t *sdk.Task, _ *struct{}) (*sdk.Result, error) {
		l := serviceLister{t, root}
		var lists [3][]serviceFact
		var group errgroup.Group
		for i, list := range []func() ([]serviceFact, error){l.scripts, l.openRC, l.units} {
			group.Go(func() (err error) {
				lists[i], err = list()
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		services := sdk.NewDict()
		for _, s := range slices.Concat(lists[:]...) {
			services.Set(s.Name, sdk.ValueOf(s))
		}
		if services.Len() == 0 {
			return (&sdk.Result{Skipped: true}).Msgf("Failed to find any services. This can be due to privileges or some other configuration issue."), nil
		}
		return sdk.Changed(false).Set("ansible_facts", sdk.DictOf("services", services)), nil
	})
}

// rows returns the words of each line that a program prints, or none if it is missing.
func (l serviceLister) rows(program string, args ...string) ([][]string, error) {
	path, err := l.t.FindProgram(program)
	if err != nil {
		return nil, nil //nolint:nilerr // the host has another init system
	}
	out, err := l.t.Query(sdk.Cmd{Argv: append([]string{path}, args...), Env: []string{"LC_ALL=C"}})
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for line := range strings.Lines(out.Stdout) {
		rows = append(rows, strings.Fields(line))
	}
	return rows, nil
}

func (l serviceLister) scripts() (facts []serviceFact, err error) {
	if l.t.HasProgram("rc-status") {
		return nil, nil
	}
	if l.t.HasProgram("chkconfig") {
		rows, err := l.rows("chkconfig", "--list")
		for _, row := range rows {
			if len(row) == 8 {
				running, _ := script{t: l.t, root: l.root, name: row[0]}.running()
				facts = append(facts, serviceFact{row[0], sdk.Pick(running, "running", "stopped"), sdk.Pick(row[4] == "3:on", "enabled", "disabled"), "sysv"})
			}
		}
		return facts, err
	}
	rows, err := l.rows("service", "--status-all")
	for _, row := range rows {
		if len(row) == 4 && (row[1] == "+" || row[1] == "-") {
			facts = append(facts, serviceFact{Name: row[3], State: sdk.Pick(row[1] == "+", "running", "stopped"), Source: "sysv"})
		}
	}
	return facts, err
}

func (l serviceLister) openRC() (facts []serviceFact, err error) {
	rows, err := l.rows("rc-status", "--servicelist", "--nocolor")
	for _, row := range rows {
		if len(row) > 2 && row[1] == "[" {
			enabled := slices.ContainsFunc(l.root.List("/etc/runlevels"), func(level string) bool { return l.root.Exists("/etc/runlevels/" + level + "/" + row[0]) })
			facts = append(facts, serviceFact{row[0], row[2], sdk.Pick(enabled, "enabled", "disabled"), "openrc"})
		}
	}
	return facts, err
}

func (l serviceLister) units() (facts []serviceFact, err error) {
	if !l.root.BootedWithSystemd() {
		return nil, nil
	}
	loaded, err := l.rows("systemctl", "list-units", "--no-pager", "--no-legend", "--type", "service", "--all", "--plain")
	if err != nil {
		return nil, err
	}
	bad := func(word string) bool { return word == "not-found" || word == "masked" || word == "failed" }
	for _, row := range loaded {
		if len(row) >= 4 {
			status := row[2]
			if i := slices.IndexFunc(row[1:4], bad); i >= 0 {
				status = row[1+i]
			}
			facts = append(facts, serviceFact{row[0], sdk.Pick(row[3] == "running", "running", "stopped"), status, "systemd"})
		}
	}
	files, err := l.rows("systemctl", "list-unit-files", "--no-pager", "--no-legend", "--type", "service", "--all")
	for _, row := range files {
		if len(row) < 2 {
			continue
		}
		if i := slices.IndexFunc(facts, func(f serviceFact) bool { return f.Name == row[0] }); i < 0 {
			facts = append(facts, serviceFact{row[0], "unknown", row[1], "systemd"})
		} else if !bad(facts[i].Status) {
			facts[i].Status = row[1]
		}
	}
	if err != nil {
		return nil, err
	}
	return facts, l.resolveStates(facts)
}

// resolveStates asks in one call for the states of the units that are not loaded, or are aliases.
func (l serviceLister) resolveStates(facts []serviceFact) error {
	args := []string{"is-active", "--"}
	var asked []*serviceFact
	for i, f := range facts {
		if f.State == "unknown" && !strings.Contains(f.Name, "@.") {
			args, asked = append(args, f.Name), append(asked, &facts[i])
		}
	}
	if asked == nil {
		return nil
	}
	rows, err := l.rows("systemctl", args...)
	for i, row := range rows[:min(len(rows), len(asked))] {
		asked[i].State = strings.Join(row, " ")
	}
	return err
}
