package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"krikri/agent/cycle"
	"krikri/agent/pull"
	"krikri/controller/cli"
	"krikri/controller/publish"
	"krikri/internal/terminal/command"
	"krikri/internal/value"
	"krikri/protocol/api"
	"krikri/protocol/gate"
	"krikri/protocol/operator"
	"krikri/protocol/release"
	"krikri/protocol/report"
	"krikri/protocol/wire"
)

// listed returns the names that the command hosts lists.
func (f *fleet) listed(args ...string) string {
	f.t.Helper()
	var names []string
	for _, host := range decode[operator.Hosts](f.do(append([]string{"hosts", "--json"}, args...)...)).Hosts {
		names = append(names, host.Name)
	}
	return strings.Join(names, " ")
}

func TestHostsTellsNineStatesApart(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	hosts := map[string]*host{}
	for name := range strings.FieldsSeq("changed converged disabled failed held idle silent stale") {
		hosts[name] = f.enroll(name)
	}
	f.enrollOffline("offline")
	f.publishWith(site("say", "stale"), publish.Options{Terms: release.Terms{Expires: f.now().Add(10 * time.Minute)}})
	f.publish(site("@changed change; @failed fail no", "changed", "converged", "disabled", "failed", "offline", "silent"))
	f.publish(site("say", "held"))
	f.do("halt", "3").want(0)
	f.do("disable", "disabled").want(0)
	hosts["stale"].run().want(0)
	hosts["silent"].run().want(0)
	f.pass(operator.SilentAfter)
	for name, h := range hosts {
		if name != "silent" {
			h.run()
		}
	}
	equal(t, "the states", f.states(), "changed=changed converged=converged disabled=disabled failed=failed held=held "+
		"idle=nothing_assigned offline=offline silent=silent stale=stale")
	equal(t, "the hosts of three states", f.listed("--state", "failed,silent", "--state", "nothing assigned"), "failed idle silent")
	f.do("hosts", "--state", "broken").want(5, `cannot list the state "broken": the states are revoked, not_enrolled`)
	for host, code := range map[string]int{"converged": 0, "changed": 0, "disabled": 0, "idle": 0, "offline": 0, "failed": 2, "held": 4, "silent": 4, "stale": 4, "all": 2} {
		f.do("recap", host, "--exit-code").want(code)
	}
	f.do("recap").want(0, "In all: 1 nothing assigned, 1 converged, 1 changed, 1 offline, 1 stale, 1 held, 1 failed, 1 silent, 1 disabled.")
}

func TestHostsFiltersByGroupAndByFreshFacts(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	hosts := map[string]*host{}
	system := func(name, address string) func(context.Context) ([]byte, error) {
		facts := value.NewDict().Set("ansible_distribution", value.Str(name)).Set("ansible_interfaces", value.Strings([]string{"lo", "eth" + address[len(address)-1:]})).
			Set("ansible_default_ipv4", value.NewDict().Set("address", value.Str(address)))
		return factsAre(string(must(gate.SharedFormat.Marshal(map[string]*gate.Values{"": {Facts: facts}}))(t)))
	}
	for name, facts := range map[string][2]string{"web1": {"Debian", "10.0.0.1"}, "web2": {"Rocky", "10.0.0.2"}, "db1": {"Debian", "10.1.0.3"}} {
		hosts[name] = f.newHost()
		hosts[name].Facts = system(facts[0], facts[1])
		check(t, hosts[name].enroll(f.do("token", name).line(), cycle.EnrollOptions{}))
	}
	f.enroll("lb1")
	f.publish(site("say", "web1", "web2", "db1", "lb1"))
	for filter, want := range map[string]string{
		"--group web": "web1 web2", "--group db,lb": "db1 lb1", "--fact distribution=debian": "db1 web1", "--fact ansible_distribution!=Debian": "web2",
		"--fact default_ipv4.address=10.0.*": "web1 web2", "--fact interfaces=eth3": "db1", "--fact distribution=Debian --group web --state pending": "web1",
		"--fact distribution=Debian --fact interfaces!=eth1": "db1", "*1 --fact distribution=Rocky": "",
	} {
		equal(t, filter, f.listed(strings.Fields(filter)...), want)
	}
	f.do("hosts", "--group", "wbe").want(1, `cannot find the group "wbe"`)
	f.do("hosts", "--fact", "distribution").want(1, "write NAME=VALUE")
	f.do("hosts", "--fact", "distro=Debian").want(1, `cannot filter by the fact "distro": none of these hosts has it`)
	f.do("hosts", "--fact", "distribution.major.x=1").want(1, "none of these hosts has it")

	hosts["web2"].Facts = system("Debian", "10.0.0.2")
	hosts["web2"].run().want(0)
	equal(t, "within the day", f.listed("--fact", "distribution=Rocky"), "web2")
	f.pass(25 * time.Hour)
	hosts["web2"].run().want(0)
	equal(t, "a day later", f.listed("--fact", "distribution=Debian"), "db1 web1 web2")
}

func TestTheSameFailureOnManyHostsIsOneEntry(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	names := make([]string, 301)
	for i := range names {
		names[i] = fmt.Sprintf("web%03d", i)
	}
	identities := must(f.server.Fleet.Enrolment.Adopt(names, f.url()))(t)
	f.publish(site("say", names...))
	f.tamper(`UPDATE assignments SET admitted = TRUE`)
	for i, identity := range identities {
		task := taskIn("Start", "nginx", 7)
		task.Message = fmt.Sprintf("process %d holds the lock on %s", 1000+i, names[i])
		if i == 300 {
			task.Message = "no space"
		}
		client := pull.New(*identity, func(api.Identity) {})
		r := &report.Report{Run: "R", Number: 1, Sequence: 1, State: report.Failed, Failures: []report.Task{task}}
		check(t, client.Send(t.Context(), api.RouteReports, must(wire.Encode(r))(t)))
		client.Close()
	}
	failures := decode[operator.Recap](f.do("recap", "--json")).Failures
	equal(t, "the hosts of each failure", fmt.Sprint(len(failures), len(failures[0].Hosts), failures[1].Hosts), "2 300 [web300]")
	f.do("recap", "web").want(0, "FAILED [nginx : Start] at /srv/site/roles/nginx/tasks/main.yml:7:3 on web000, web001,",
		"and 290 more (hosts --cause "+failures[0].ID+" lists them) process 1000 holds the lock on web000 (That is the message of web000;", "on web300 no space")
	equal(t, "the hosts of the first", f.listed("--cause", failures[0].ID), strings.Join(names[:300], " "))
}

func TestATaskThatChangesOnEveryRunIsDrift(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	f.publish(site("say; @a change", "a", "b"))
	for range operator.DriftRuns {
		equal(t, "the drifting hosts so far", f.listed("--drift"), "")
		a.run().want(0)
		b.run().want(0)
	}
	equal(t, "the drifting hosts", f.listed("--drift"), "a")
	const entry = "DRIFT [change] at /project/site.yml:2 changes on every run on a"
	f.do("hosts").want(0, "site 1 drifts", entry)
	f.do("recap").want(0, entry)
	f.do("recap", "b").want(0).without("DRIFT")

	// A new release may have a reason to change the host again.
	f.publish(site("say; @a change", "a", "b"))
	a.run().want(0)
	equal(t, "the drifting hosts after a publish", f.listed("--drift"), "")
}

// following runs a command in the background. stop interrupts it, if it has not ended.
func (f *fleet) following(args ...string) (out *output, wait func() result, stop func()) {
	out = new(output)
	root := cli.New("")
	done := make(chan int, 1)
	root.SetOut(out)
	root.SetErr(out)
	ctx, cancel := context.WithCancelCause(f.t.Context())
	go func() { done <- command.Execute(ctx, root, append([]string{"--state-dir", f.dir}, args...)) }()
	return out, func() result {
		code := <-done
		return result{f.t, code, out.String()}
	}, func() { cancel(command.ErrInterrupted) }
}

func TestRecapFollowsAReleaseToItsEndAcrossARestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	b := f.enroll("b")
	f.enroll("c")
	f.publishWith(site("@a change; @b fail no space", "a", "b", "c"), publish.Options{Waves: "1"})
	out, wait, _ := f.following("recap", "--release", "site", "--follow", "--exit-code")
	awaitOutput(t, out, "Wave 1 (current): 1 pending", 1)
	a.run().want(0)
	awaitOutput(t, out, "a: changed, release 1 of site; ok=1 changed=1 failed=0", 1)
	f.stop()
	awaitOutput(t, out, "trying again", 1)
	f.start()
	b.run().want(2)
	wait().want(2, "b: failed, release 1 of site; ok=0 changed=0 failed=1; [fail no space] at /project/site.yml:2: no space",
		"Release 1 of site is halted: wave 2", "In all: 1 changed, 1 held, 1 failed.")
	f.do("recap", "--follow", "--exit-code").want(5, "never ends: add --release")
	f.do("recap", "--release", "9").want(1, "cannot find release 9")
}

func TestRecapFollowsTheFleetAndAHost(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a := f.enroll("a")
	f.publish(site("say hello", "a"))
	lines, waitForLines, stopLines := f.following("recap", "--follow", "--json")
	runs, waitForRuns, stopRuns := f.following("recap", "a", "-f")
	awaitOutput(t, lines, "\n", 1)
	awaitOutput(t, runs, "No report on release 1", 1)
	for n := 1; n <= 2; n++ {
		a.run().want(0)
		awaitOutput(t, runs, "TASK [say hello]", n)
	}
	awaitOutput(t, lines, "\n", 2)
	f.do("disable", "a").want(0)
	awaitOutput(t, lines, `"disabled"`, 1)
	var states []operator.State
	for line := range strings.Lines(lines.String()) {
		var standing operator.Standing
		check(t, json.Unmarshal([]byte(line), &standing))
		states = append(states, standing.State)
	}
	equal(t, "the states that were told", fmt.Sprint(states), "[pending converged disabled]")
	stopLines()
	stopRuns()
	waitForLines().want(99)
	waitForRuns().want(99)
}
