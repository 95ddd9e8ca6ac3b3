package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/e2e/rig"
)

var recapLine = regexp.MustCompile(`(?m)^(\S+) +: ok=.*$`)

// TestPublish runs each playbook case as a standing state on enrolled agents, with
// the project deleted, so that a release must carry all that it needs.
func TestPublish(t *testing.T) {
	differs := listed(t, "not-published.txt")
	for _, c := range cases(t, "playbooks") {
		if _, known := differs[c.name]; known || slices.Contains(c.needs, "host") {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if need := lacking(t, c); need != "" {
				t.Skip("needs " + need)
			}
			c.publish(t)
		})
	}
}

func (c recorded) publish(t *testing.T) {
	f := rig.NewFleet(t, programs)
	c.prepare(t, f.Project, onThisMachine)
	published := f.Controller(append(c.args(t, "publish"), "--name", "case", "--localhost", "each", "--create-passwords", "--wait-for", "20s")...).Wait()
	if !strings.Contains(published.Stdout, "Published release") {
		got := answer{RC: fmt.Sprintln(published.Code), Stdout: normalised(published.Stdout, f.Project), State: c.want.State}
		if diff := cmp.Diff(c.want.outcome(), got.outcome()); diff != "" {
			t.Fatalf("publish ended otherwise (-want +got):\n%s\n%s", diff, published)
		}
		return
	}
	if err := os.RemoveAll(f.Project); err != nil {
		t.Fatal(err)
	}
	var hosts []string
	for _, line := range recapLine.FindAllStringSubmatch(c.want.Stdout, -1) {
		hosts = append(hosts, line[1])
	}
	if named := regexp.MustCompile(`Not enrolled yet: ([^ ]*(, [^ ]*)*)\.\n`).FindStringSubmatch(published.Stdout); named != nil {
		hosts = strings.Split(named[1], ", ")
	} else if len(hosts) < 2 {
		hosts = []string{"h1"}
	}
	f.Enrol(hosts...)
	runs := f.RunAll(hosts...)
	if len(hosts) == 1 {
		c.compareRun(t, f, hosts[0], runs[hosts[0]].Wait())
		return
	}
	// Each agent prints its own part, so only the recaps can be compared.
	var recaps []string
	output := ""
	for _, host := range hosts {
		r := runs[host].Wait()
		recaps, output = append(recaps, recapLine.FindAllString(r.Stdout, -1)...), output+r.String()
	}
	slices.Sort(recaps)
	if diff := cmp.Diff(recapLine.FindAllString(c.want.Stdout, -1), recaps); diff != "" {
		t.Errorf("the recaps differ (-want +got):\n%s\n%s", diff, output)
	}
}

// compareRun takes the host's copy of the project for the project.
func (c recorded) compareRun(t *testing.T, f *rig.Fleet, host string, r rig.Result) {
	trees, _ := filepath.Glob(filepath.Join(f.State(host), "assignments/*/current/root"))
	if len(trees) != 1 {
		t.Fatalf("want one copy of the project, found %v", trees)
	}
	work := trees[0] + f.Project
	got := answer{RC: fmt.Sprintln(r.Code), Stdout: normalised(strings.ReplaceAll(r.Stdout, trees[0], ""), f.Project)}
	if script, ok := c.inputs["state.sh"]; ok {
		got.State = normalised(strings.ReplaceAll(rig.Start(t, onThisMachine(work, "sh", "-c", script)).Wait().Stdout, trees[0], ""), f.Project)
	}
	if diff := cmp.Diff(c.want.outcome(), got.outcome()); diff != "" {
		t.Errorf("the outcome differs (-want +got):\n%s\n%s", diff, r)
	}
}
