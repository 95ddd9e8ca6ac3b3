package span

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

func watch(f *rig.Fleet, hosts ...string) {
	for _, host := range hosts {
		f.Agent(host, "watch")
	}
}

func TestPlayMixesEnrolledAndLocalHosts(t *testing.T) {
	f := fleet(t, `
-- inventory --
far1 word=one
here ansible_connection=local word=two
far2 word="{{ 'thr' ~ 'ee' }}"
[spare]
lb
-- site.yml --
- hosts: all:!spare
  gather_facts: false
  tasks:
    - {shell: "echo $AGENT '{{ '{{' }} 7 * 7 }}'", register: who}
    - debug: msg="{{ ansible_play_hosts | map('extract', hostvars, ['who', 'stdout']) | join(', ') }}; {{ hostvars.far2.word }}"
    - include_tasks: "{{ 'odd' if word != 'two' else 'even' }}.yml"
    - {shell: "echo $AGENT for {{ word }} >> $FLEET/log", delegate_to: lb, throttle: 1}
    - {shell: "echo $AGENT for {{ word }} >> $FLEET/log", delegate_to: localhost, run_once: true}
    - fetch: {src: "{{ lookup('env', 'FLEET') }}/log", dest: fetched/}
    - add_host: {name: lb, groups: late}
- hosts: late
  gather_facts: false
  tasks:
    - raw: test -t 1 && echo terminal
      register: r
    - debug: var=r.stdout
-- odd.yml --
- template: {src: t.j2, dest: "{{ lookup('env', 'FLEET') }}/{{ inventory_hostname }}"}
-- even.yml --
- debug: msg=even
-- templates/t.j2 --
{{ word }}
`, "far1", "far2", "lb")
	watch(f, "far1", "lb")
	play := f.Controller("play", "-i", "inventory", "site.yml")
	play.AwaitOutput("Waiting for far2")
	f.Agent("far2", "run").Expect(0)
	r := play.Expect(0, "changed: [far1]\nchanged: [here]\nchanged: [far2]\n", "odd.yml for far1, far2", "even.yml for here", `"terminal\r\n"`)
	if want := `"far1 {{ 7 * 7 }}, controller {{ 7 * 7 }}, far2 {{ 7 * 7 }}; three"`; strings.Count(r.Stdout, want) != 3 {
		t.Errorf("want %s three times in %s", want, r)
	}
	log := "lb for one\nlb for two\nlb for three\ncontroller for one\n"
	wantFile(t, f, "log", log)
	wantFile(t, f, "case/fetched/far2"+f.Dir+"/log", log)
	wantFile(t, f, "far2", "three\n")
}

func TestAHostThatNeverComesIsUnreachable(t *testing.T) {
	f := fleet(t, "-- inventory --\nup\ndown\nstranger\n-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [ping: ]}\n", "up", "down")
	watch(f, "up")
	f.Controller("play", "-i", "inventory", "site.yml", "--wait-for", "3s").
		Expect(4, "ok: [up]", "fatal: [down]: UNREACHABLE!", "stranger has no agent. Enrol it")
}

func TestAnInterruptStopsHostsAfterTheirTask(t *testing.T) {
	f := fleet(t, `
-- inventory --
far
here ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: touch $FLEET/began-{{ inventory_hostname }}; while test ! -e $FLEET/go; do sleep 0.02; done
    - shell: echo never >> $FLEET/log
`, "far")
	watch(f, "far")
	play := f.Controller("play", "-i", "inventory", "site.yml")
	rig.Await(t, "both hosts are in the task", func() bool {
		began, _ := filepath.Glob(filepath.Join(f.Dir, "began-*"))
		return len(began) == 2
	})
	if err := play.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	play.AwaitOutput("Interrupted")
	touch(t, f, "go")
	play.Expect(99, "changed: [far]\nchanged: [here]\n\nPLAY RECAP")
	wantFile(t, f, "log", "")
}

func TestExec(t *testing.T) {
	f := fleet(t, "-- inventory --\nfar\nhere ansible_connection=local\n", "far")
	watch(f, "far")
	exec := func(args ...string) *rig.Process {
		return f.Controller(append([]string{"exec", "-i", "inventory"}, args...)...)
	}
	exec("all", "-m", "shell", "-a", "echo $AGENT {{ inventory_hostname }}").
		Expect(0, "far | CHANGED | rc=0 >>\nfar far\n", "here | CHANGED | rc=0 >>\ncontroller here\n")
	exec("far", "-m", "ping").Expect(0, "far | SUCCESS => {\n    \"changed\": false,\n    \"ping\": \"pong\"\n}\n")
	exec("here", "-m", "ping", "-a", `{"data": "x"}`, "-o").Expect(0, `here | SUCCESS => {"changed": false,"ping": "x"}`)
	exec("far", "-a", "false").Expect(2, "far | FAILED | rc=1 >>\nnon-zero return code\n")
	exec("all", "-m", "shell").Expect(5, "No argument passed to shell module")
	exec("all", "--list-hosts").Expect(0, "  hosts (2):\n    far\n    here\n")
}

// BenchmarkLockstep measures what one more task costs when 50 local agents keep in step.
func BenchmarkLockstep(b *testing.B) {
	dir := rig.TempDir(b)
	play := func(tasks int) {
		rig.WriteFiles(b, dir, map[string]string{"inventory": "h[01:50] ansible_connection=local\n",
			"site.yml": fmt.Sprintf("- hosts: all\n  gather_facts: false\n  tasks:\n%s", strings.Repeat("    - ping:\n", tasks))})
		cmd := exec.Command(programs.Controller(), "play", "-i", "inventory", "site.yml")
		cmd.Dir, cmd.Env = dir, rig.Env(dir)
		rig.Start(b, cmd).Expect(0, fmt.Sprintf("ok=%d ", tasks))
	}
	play(1)
	start := b.Elapsed()
	play(1 + b.N)
	b.ReportMetric((b.Elapsed()-2*start).Seconds()*1000/float64(b.N), "ms/task")
}

func TestUnderPlayAHostOutsideTheLimitHasItsLastFacts(t *testing.T) {
	f := fleet(t, `
-- inventory --
lb
web system="{{ ansible_system | lower }}"
-- site.yml --
- hosts: all
  gather_subset: min
- hosts: lb
  gather_facts: false
  tasks:
    - copy: {content: "{{ hostvars.web.ansible_facts.system }} {{ hostvars.web.system }}", dest: $FLEET/seen}
`, "lb", "web")
	f.Agent("web", "run").Expect(0)
	watch(f, "lb")
	f.Controller("play", "-i", "inventory", "site.yml", "--limit", "lb").Expect(0)
	wantFile(t, f, "seen", "Linux linux")
}
