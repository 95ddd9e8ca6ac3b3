package conformance

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	banner     = regexp.MustCompile(`^(PLAY|TASK|RUNNING HANDLER) \[`)
	hostStatus = regexp.MustCompile(`^(?:ok|changed|skipping|failed|fatal|FAILED - RETRYING): \[([^\] ]+)(?: -> ([\w.-]+))?`)
	asyncEnd   = regexp.MustCompile(`^ASYNC \w+ on (\S+):`)
	inclusion  = regexp.MustCompile(`^(included: .*? for )(.*?)( => .*|$)`)
	recapLine  = regexp.MustCompile(`^(\S+) +: ok=`)
)

// parts returns each host's own steps, each under the banners of its play and task.
// A banner under which a host has no status is not in that host's part.
func (a answer) parts() map[string][]string {
	parts := map[string][]string{}
	var play, task, latest string
	var inPlay, inTask []string // the hosts that have been given the current banners
	add := func(host, step string) {
		if !slices.Contains(inPlay, host) {
			inPlay = append(inPlay, host)
			parts[host] = append(parts[host], play)
		}
		if !slices.Contains(inTask, host) {
			inTask = append(inTask, host)
			parts[host] = append(parts[host], task)
		}
		parts[host] = append(parts[host], step)
		latest = host
	}
	for _, step := range a.steps() {
		switch {
		case strings.HasPrefix(step, "PLAY ["):
			play, inPlay = step, nil
		case banner.MatchString(step):
			task, inTask = step, nil
		case hostStatus.MatchString(step):
			add(hostStatus.FindStringSubmatch(step)[1], step)
		case asyncEnd.MatchString(step):
			add(asyncEnd.FindStringSubmatch(step)[1], step)
		case step == "...ignoring":
			add(latest, step)
		case inclusion.MatchString(step):
			found := inclusion.FindStringSubmatch(step)
			for host := range strings.SplitSeq(found[2], ", ") {
				add(host, found[1]+host+found[3])
			}
		case recapLine.MatchString(step):
			host := recapLine.FindStringSubmatch(step)[1]
			parts[host] = append(parts[host], strings.Join(strings.Fields(step), " "))
		}
	}
	return parts
}

// delegates returns the hosts to which a task was delegated.
func (a answer) delegates() []string {
	var hosts []string
	for _, step := range a.steps() {
		if found := hostStatus.FindStringSubmatch(step); found != nil && found[2] != "" {
			hosts = append(hosts, found[2])
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func TestAHostsPartIsItsOwnStepsUnderTheirBanners(t *testing.T) {
	a := answer{Stdout: `
PLAY [web] ***
TASK [first] ***
fatal: [h1 -> lb]: FAILED! => {"changed": false, "msg": "no \"way\""}
...ignoring
ok: [h2] => {
    "msg": "ok: [h1]"
}
TASK [more] ***
included: a.yml for h1, h2 => (item=x)
PLAY [db] ***
TASK [last] ***
changed: [h2]
PLAY RECAP ***
h1     : ok=2    changed=0
`}
	want := map[string][]string{
		"h1": {"PLAY [web]", "TASK [first]", `fatal: [h1 -> lb]: FAILED! "msg": "no \"way\""`, "...ignoring",
			"TASK [more]", "included: a.yml for h1 => (item=x)", "h1 : ok=2 changed=0"},
		"h2": {"PLAY [web]", "TASK [first]", "ok: [h2] => {\n    \"msg\": \"ok: [h1]\"\n}",
			"TASK [more]", "included: a.yml for h2 => (item=x)", "PLAY [db]", "TASK [last]", "changed: [h2]"},
	}
	if diff := cmp.Diff(want, a.parts()) + cmp.Diff([]string{"lb"}, a.delegates()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
