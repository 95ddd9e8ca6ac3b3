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

func TestPlayInHosts(t *testing.T) {
	for _, c := range cases(t, ".") {
		if !slices.Contains(c.needs, "host") {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			home := rig.TempDir(t)
			host := testhost.Start(t, testhost.Options{Offline: slices.Contains(c.needs, "offline"),
				Writable: []string{home}, ReadOnly: []string{string(programs)}})
			c.judge(t, c.play(t, home, func(work string, argv ...string) *exec.Cmd {
				return host.CommandIn(t.Context(), work, slices.Concat([]string{"env", "-i"}, rig.Env(home), argv)...)
			}))
		})
	}
}

// It is here, among the slow tests, because the controller's patience is a minute.
func TestATemporaryAgentIsHeardDuringALongTask(t *testing.T) {
	t.Parallel()
	c := recorded{inputs: map[string]string{"inventory": "h1 ansible_connection=local\n",
		"site.yml": "- {hosts: all, gather_facts: false, tasks: [{command: sleep 75}]}\n"}}
	if got := c.play(t, rig.TempDir(t), onThisMachine); got.RC != "0\n" || !strings.Contains(got.Stdout, "changed: [h1]") {
		t.Errorf("got %+v", got)
	}
}
