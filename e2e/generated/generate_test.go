package generated

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// hundred is the last of the seeds that every test run covers.
const hundred = 100

// A seed in a report or a commit must keep naming its project.
func TestASeedKeepsItsProject(t *testing.T) {
	const want = "df9bdc3138e4e035"
	digest := sha256.New()
	for seed := uint64(1); seed <= hundred; seed++ {
		digest.Write(txtar.Format(render(t, Generate(seed)).Archive()))
	}
	if got := fmt.Sprintf("%.8x", digest.Sum(nil)); got != want {
		t.Errorf("the projects have the digest %s, and had %s. Draw new choices from a stream of their own", got, want)
	}
}

func TestACaseSurvivesItsArchive(t *testing.T) {
	want := render(t, Generate(1))
	failure := Failure{Way: Rollout, Got: Outcome{Output: "printed\n", Records: map[string]string{"h1/1": "seen\n"}}}
	got, err := ParseCase(txtar.Parse(txtar.Format(failure.Archive(want))))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// more matches any further lines of a task, up to the keyword that follows.
const more = `.*\n(?: +[a-z].*\n)*? +`

// features holds a pattern for each thing that the projects must have.
var features = []string{
	`project/host_vars/`, `project/group_vars/(web|db)`, `project/group_vars/by`, `extra-vars.yml`, `defaults/main.yml`,
	`(?m)^  vars:\n    v`, `!vault`, `!unsafe`, `'\{\{ app_port \}\}'`, `(?m)^ *v\d+: .*ansible_local`,
	`vars\['`, `lookup\('vars', '`, `varnames`, `lookup\('template'`, `lookup\('env'`, `lookup\('pipe'`, `lookup\('file'`,
	`set_fact`, `register:`, `include_role`, `include_tasks: tasks`, `include_tasks: ".*\{\{`, `include_vars: ".*\{\{`,
	`include_vars:` + more + `run_once`, `vars/part.*\nv\d+: .*\{\{`,
	`hostvars\['h\d'\]`, `hostvars\[buddy\]`, `hostvars\[inventory_hostname\]`, `hostvars\[.*\]\.ansible_facts`,
	`\.j2\n(?:.*>\n)*hostvars for`, `\| default\(`,
	`delegate_to: h\d`, `delegate_to: "\{\{ [^i]`, `delegate_to: "\{\{ item`, `when:` + more + `delegate_to`, `ansible_delegated_vars`,
	`AGENT`, `delegate_facts`, `delegate_to:` + more + `run_once`, `setup:\n +gather_subset`,
	`serial: 1`, `serial: 2`, `group_by`, `hosts: by\d`, `notify:`, `flush_handlers`,
	`rescue:`, `always:`, `name: fatal`, `ansible_play_hosts\b`, `ansible_play_batch`, `\.first`,
	`h5`,
}

func TestTheHundredHaveEveryFeature(t *testing.T) {
	patterns := features
	for _, f := range append(formsForOneHost, formsForManyHosts...) {
		patterns = append(patterns, "hostvars "+f.label+":")
	}
	var projects []string
	for seed := uint64(1); seed <= hundred; seed++ {
		projects = append(projects, render(t, Generate(seed)).fingerprint())
	}
	all := strings.Join(projects, "")
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(all) {
			t.Errorf("no project matches %s", pattern)
		}
	}
}

func TestProjectsAreSmall(t *testing.T) {
	const seeds = 3000
	tasks := 0
	for seed := range uint64(seeds) {
		p := Generate(seed)
		tasks += len(p.tasks())
		if len(p.Hosts) < 2 || len(p.Hosts) > maxHosts || len(p.tasks()) > 30 {
			t.Errorf("seed %d has %d hosts and %d tasks", seed, len(p.Hosts), len(p.tasks()))
		}
	}
	if mean := tasks / seeds; mean < 6 || mean > 10 {
		t.Errorf("a project has %d tasks on average", mean)
	}
}
