//go:build hosts

package conformance

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

// inHost boots a test host as the machine of a case.
func (c recorded) inHost(t *testing.T) machine {
	home := rig.TempDir(t)
	host := testhost.Start(t, testhost.Options{Offline: slices.Contains(c.needs, "offline"),
		Writable: []string{home}, ReadOnly: []string{string(programs)}})
	return machine{home: home, command: func(dir string, env []string, argv ...string) *exec.Cmd {
		return host.CommandIn(t.Context(), dir, slices.Concat([]string{"env", "-i"}, env, argv)...)
	}}
}

// eachHostCase runs a test for each case under a folder that needs a test host.
func eachHostCase(t *testing.T, folder string, test func(*testing.T, recorded)) {
	for _, c := range cases(t, folder) {
		if !slices.Contains(c.needs, "host") {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func TestPlayInHosts(t *testing.T) {
	eachHostCase(t, ".", func(t *testing.T, c recorded) { c.judge(t, c.play(t, c.inHost(t))) })
}

// The controller and the agents all run inside the test host.
func TestEnrolledPlayInHosts(t *testing.T) {
	eachHostCase(t, "playbooks", func(t *testing.T, c recorded) { c.playOnEnrolledHosts(t, c.inHost) })
}

func TestPublishInHosts(t *testing.T) {
	eachHostCase(t, "playbooks", func(t *testing.T, c recorded) { c.publish(t, c.inHost) })
}

// It is here, among the slow tests, because the controller's patience is a minute.
func TestATemporaryAgentIsHeardDuringALongTask(t *testing.T) {
	t.Parallel()
	c := recorded{inputs: map[string]string{"inventory": "h1 ansible_connection=local\n",
		"site.yml": "- {hosts: all, gather_facts: false, tasks: [{command: sleep 75}]}\n"}}
	if got := c.play(t, thisMachine(t)); got.RC != "0\n" || !strings.Contains(got.Stdout, "changed: [h1]") {
		t.Errorf("got %+v", got)
	}
}
