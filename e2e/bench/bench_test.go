//go:build hosts

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

var (
	ansible  = flag.String("ansible", "", "the `folder` of a virtual environment with ansible-core 2.19, for ansible-pull")
	runs     = flag.Int("runs", 21, "how many runs a median is of")
	slowRuns = flag.Int("slow-runs", 3, "the same, for Ansible")
)

// bench is an enrolled host. What the runs write lies on this machine's own disk, so that flushes are real.
type bench struct {
	*rig.Fleet
	b    *testing.B
	host *testhost.Host
	root string
}

func start(b *testing.B, packages string) *bench {
	f := rig.NewFleet(b, programs)
	stripped := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", f.Dir+"/bin/", "krikri/agent/cmd/krikri-agent", "krikri/controller/cmd/krikri-controller")
	stripped.Env = append(os.Environ(), "CGO_ENABLED=0")
	rig.Start(b, stripped).Expect(0)
	options := testhost.Options{Name: "bench", Writable: []string{f.Dir}}
	if *ansible != "" {
		options.ReadOnly = []string{*ansible}
	}
	s := &bench{f, b, testhost.Start(b, options), f.Dir + "/managed"}
	s.host.Shell(fmt.Sprintf(`set -e; printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
		DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends %s >/dev/null
		mkdir -m 700 %[2]s/agent /var/lib/krikri-agent; mount --bind %[2]s/agent /var/lib/krikri-agent
		mkdir %[2]s/managed; ln -s %[2]s/bin/* /usr/local/bin; krikri-agent enroll %s`, packages, f.Dir, f.Token("bench")))
	return s
}

// publish makes a workload the desired state, and brings the host to it.
func (s *bench) publish(w *workload) {
	w.write(s.b, s.Project)
	s.Controller("publish", "-i", "bench,", "site.yml").Expect(0)
	s.host.Shell("krikri-agent run")
}

// time runs commands in turn, each after prepare, and returns the median time of each.
// Each must succeed, and print want.
func (s *bench) time(runs int, prepare string, commands ...contender) []time.Duration {
	s.b.Helper()
	times := make([][]time.Duration, len(commands))
	for range runs {
		for i, c := range commands {
			script := fmt.Sprintf(`set -e; cd %s; %s
				from=$EPOCHREALTIME; %s >/run/output 2>&1 </dev/null || { cat /run/output; exit 1; }; to=$EPOCHREALTIME
				test -z '%s' || grep -q '%[4]s' /run/output || { cat /run/output; exit 1; }; echo $((${to/./} - ${from/./}))`, s.Project, prepare, c.command, c.want)
			output, err := s.host.Command(s.b.Context(), "bash", "-c", script).CombinedOutput()
			micros, _ := strconv.Atoi(strings.TrimSpace(string(output)))
			if err != nil || micros == 0 {
				s.b.Fatalf("%s: %v\n%s", c.command, err, output)
			}
			times[i] = append(times[i], time.Duration(micros)*time.Microsecond)
		}
	}
	medians := make([]time.Duration, len(commands))
	for i, c := range commands {
		medians[i] = slices.Sorted(slices.Values(times[i]))[runs/2]
		s.b.ReportMetric(medians[i].Seconds()*1000, c.name+"-ms")
	}
	s.b.ReportMetric(0, "ns/op")
	return medians
}

type contender struct{ name, command, want string }

const unchanged = "changed=0 .*failed=0"

func krikri(name string) contender { return contender{name, "krikri-agent run", unchanged} }

func cfAgent() contender { return contender{"cf-agent", "cf-agent -K -f $PWD/promises.cf", ""} }

// ansiblePull times it on the current project, if it is to be had.
func (s *bench) ansiblePull() {
	if *ansible == "" {
		s.b.Log("ansible-pull is left out; name ansible-core 2.19 with -ansible")
		return
	}
	s.host.Shell("cd " + s.Project + "; git config --global safe.directory '*'; git init -q -b main; git add .; git -c user.name=- -c user.email=- commit -qm -")
	s.time(*slowRuns, "", contender{"ansible-pull",
		fmt.Sprintf("PATH=%s/bin:$PATH ansible-pull -U $PWD -d /var/tmp/pulled -i localhost, -e ansible_python_interpreter=/usr/bin/python3 site.yml", *ansible), unchanged})
}

func BenchmarkFiles(b *testing.B) {
	s := start(b, "cfengine3")
	s.publish(files(s.root, 200))
	s.host.Shell("cd " + s.Project + "; cp -a " + s.root + " /var/tmp/ours; rm -r " + s.root + "/*; " + cfAgent().command + "; diff -r -x '*.cf-before-edit' /var/tmp/ours " + s.root)
	b.Run("unchanged", func(b *testing.B) { s.in(b).time(*runs, "", krikri("krikri"), cfAgent()) })
	b.Run("first", func(b *testing.B) {
		s.in(b).time(*runs, "rm -r "+s.root+"/*; sync", contender{"krikri", "krikri-agent run", "changed=200 "}, cfAgent())
	})
}

func (s *bench) in(b *testing.B) *bench { return &bench{s.Fleet, b, s.host, s.root} }

func BenchmarkFilesWithAnsible(b *testing.B) {
	s := start(b, "git ansible-core ansible-mitogen")
	s.publish(files(s.root, 200))
	s.time(*slowRuns, "", contender{"mitogen", "ANSIBLE_STRATEGY_PLUGINS=/usr/lib/python3/dist-packages/ansible_mitogen/plugins/strategy " +
		"ANSIBLE_STRATEGY=mitogen_linear ansible-playbook -i localhost, -c local -e ansible_python_interpreter=/usr/bin/python3 site.yml", unchanged})
	s.ansiblePull()
}

func BenchmarkHost(b *testing.B) {
	s := start(b, "git")
	s.publish(files(s.root, 200).withHost())
	s.time(*runs, "", krikri("krikri"))
	s.ansiblePull()
}

func BenchmarkTenTimes(b *testing.B) {
	s := start(b, "procps")
	for _, n := range []int{200, 2000} {
		s.publish(files(s.root, n))
		s.time(*runs, "", krikri(fmt.Sprint(n, "-tasks")))
	}
	for _, n := range []int{1000, 10000} {
		s.publish(loop(s.root, n))
		s.time(*runs/3+1, "", krikri(fmt.Sprint(n, "-items")))
	}
}

func BenchmarkPlay(b *testing.B) {
	s := start(b, "procps")
	files(s.root, 200).write(b, s.Project)
	rig.WriteFiles(b, s.Project, map[string]string{"one.yml": "- {hosts: all, gather_facts: false, tasks: [ping: ]}\n"})
	const play = "krikri-controller play -i localhost, -c local "
	s.host.Shell("cd " + s.Project + "; " + play + "site.yml")
	s.time(*runs, "", contender{"one-task", play + "one.yml", "ok=1 "}, contender{"200-files", play + "site.yml", unchanged})
}

// pss prints the proportional set size of the agent's processes in kB.
const pss = `for pid in $(pgrep -x krikri-agent); do cat /proc/$pid/smaps_rollup; done | awk '/^Pss:/ { sum += $2 } END { print sum }'`

func BenchmarkSize(b *testing.B) {
	s := start(b, "procps")
	megabytes := func(kB, unit string) {
		n, err := strconv.Atoi(strings.TrimSpace(kB))
		if err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(n)*1024/1e6, unit)
	}
	// The run's last task measures it, since both processes only grow.
	w := files(s.root, 200).withHost()
	w.task("shell: %q", pss+" >"+s.Dir+"/pss")
	s.publish(w)
	s.host.Shell("krikri-agent run")
	megabytes(s.Read("pss"), "run-MB")

	s.host.Shell("rm " + s.Dir + "/pss; systemd-run krikri-agent watch")
	rig.Await(b, "the watching agent has run", func() bool { return s.Read("pss") != "" })
	time.Sleep(40 * time.Second) // it has come to rest, and has renewed its long poll
	megabytes(s.host.Shell(pss), "idle-watch-MB")

	info, err := os.Stat(filepath.Join(s.Dir, "bin", "krikri-agent"))
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(info.Size())/1e6, "binary-MB")
	b.ReportMetric(0, "ns/op")
}
