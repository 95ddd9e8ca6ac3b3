package shares_test

import (
	"strings"
	"testing"

	"krikri/controller/publish/shares"
	"krikri/protocol/play"
)

func TestWhichPlaysHaveGates(t *testing.T) {
	for _, c := range []struct {
		play string
		// asks is set if there is a plan, and gates are then the play's.
		asks  bool
		gates play.Gates
	}{
		{play: `{hosts: web, tasks: [ping: ]}`},
		{play: `{hosts: web, tasks: [debug: {msg: "{{ hostvars[inventory_hostname].colour }} {{ groups.db }}"}]}`},
		{play: `{hosts: web1, tasks: [{ping: , run_once: true}]}`},
		{play: `{hosts: web, serial: 1}`, asks: true, gates: play.Gates{Batches: true, Leases: true}},
		{play: `{hosts: web, any_errors_fatal: true, tasks: [ping: ]}`, asks: true, gates: play.Gates{Lockstep: true}},
		{play: `{hosts: web, tasks: [{block: [ping: ], any_errors_fatal: true}]}`, asks: true, gates: play.Gates{Lockstep: true}},
		{play: `{hosts: web, tasks: [{ping: , run_once: true}]}`, asks: true},
		{play: `{hosts: web, tasks: [{ping: , throttle: 1}]}`, asks: true},
		{play: `{hosts: web, tasks: [{ping: , delegate_to: db1}]}`, asks: true},
		{play: `{hosts: web, tasks: [debug: {msg: "{{ hostvars.web2.ansible_hostname }}"}]}`, asks: true},
		{play: `{hosts: web, tasks: [group_by: {key: new}]}`, asks: true},
	} {
		t.Run(c.play, func(t *testing.T) {
			got := setup{files: "-- site.yml --\n- " + c.play + "\n"}.publish(t)

			same(t, "whether there is a plan", got.plan != nil, c.asks)
			same(t, "whether the host asks", got.hosts["web1"].fleet.Settings.Gated, c.asks)
			same(t, "the host's gates", got.hosts["web1"].plays[0].Gates, c.gates)
			if got.plan != nil {
				same(t, "the plan's gates", got.plan.Plays[0].Gates, c.gates)
			}
		})
	}
}

func TestThePlanHasTheBatchesOfAPlay(t *testing.T) {
	got := setup{files: `
-- site.yml --
- {name: roll, hosts: web:db, order: sorted, serial: [1, 50%], max_fail_percentage: 20}
`}.publish(t)

	planned := got.plan.Plays[0]
	same(t, "the name", planned.Name, "roll")
	same(t, "the hosts", planned.Hosts, []string{"db1", "web1", "web2"})
	same(t, "serial", planned.Serial, []string{"1", "50%"})
	same(t, "max_fail_percentage", planned.MaxFail, 20)
}

func TestAPlayForANewGroupOrHostIsDynamic(t *testing.T) {
	for change, pattern := range map[string]string{
		`group_by: {key: "os_{{ ansible_os_family }}"}`: "os_Debian",
		`add_host: {name: db1, groups: "one, two"}`:     "two",
		`add_host: {name: "db1:2222"}`:                  "db1",
	} {
		t.Run(change, func(t *testing.T) {
			got := setup{files: "-- site.yml --\n- {hosts: web, tasks: [" + change + "]}\n- {hosts: " + pattern + "}\n"}.publish(t)

			same(t, "whether the first play changes the inventory", got.plan.Plays[0].Changes, true)
			same(t, "the second play's gates", got.plan.Plays[1].Gates, play.Gates{Dynamic: true})
			same(t, "its pattern", got.plan.Plays[1].Pattern, pattern)
		})
	}
}

func TestOnlyANamedDelegateCanBeGivenFacts(t *testing.T) {
	// The file is reached twice, and gives facts only the second time.
	p := setup{files: `
-- gather.yml --
- {setup: , delegate_to: db1}
-- site.yml --
- hosts: web
  tasks:
    - import_tasks: gather.yml
    - {import_tasks: gather.yml, delegate_facts: true}
    - {ping: , delegate_to: lb1}
`}.open(t)
	builder := shares.New(p, shares.Options{})
	content, err := builder.Standing(t.Context())
	check(t, err)

	same(t, "the plan's targets", decode(t, content).plan.Plays[0].FactTargets, []string{"db1"})
	same(t, "whether db1 can be given facts", builder.MayGive(p.Playbook.Plays[0], "db1"), true)
	same(t, "whether lb1 can be given facts", builder.MayGive(p.Playbook.Plays[0], "lb1"), false)
}

func TestThePoolsMembersAreAskedForWhereHostsAreListed(t *testing.T) {
	for expression, asks := range map[string]bool{
		"inventory_hostname":                  false,
		"groups.all":                          true,
		"ansible_play_hosts":                  true,
		"query('inventory_hostnames', 'all')": true,
	} {
		t.Run(expression, func(t *testing.T) {
			got := setup{files: `
-- inventory --
workers krikri_pool=true
-- site.yml --
- {hosts: all, tasks: [debug: {msg: "{{ ` + expression + ` }}"}]}
`}.publish(t)

			same(t, "whether there is a plan", got.plan != nil, asks)
		})
	}
}

func TestARebootWithNoConditionNeedsOnce(t *testing.T) {
	const reboot = "-- site.yml --\n- {name: restart, hosts: web1, tasks: [reboot: ]}\n"
	if message := (setup{files: reboot}).refusal(t); !strings.Contains(message, "cannot publish a reboot that has no condition") {
		t.Errorf("the refusal is %q", message)
	}
	setup{files: reboot, options: shares.Options{Once: true}}.publish(t).wantRuns(t, "web1", "restart")
}
