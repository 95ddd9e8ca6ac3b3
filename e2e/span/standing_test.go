package span

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

func fleet(t *testing.T, archive string, hosts ...string) *rig.Fleet {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write(archive)
	f.Enrol(hosts...)
	return f
}

func publish(f *rig.Fleet, flags ...string) *rig.Process {
	return f.Controller(append([]string{"publish", "-i", "inventory", "site.yml"}, flags...)...)
}

func wantFile(t *testing.T, f *rig.Fleet, name, want string) {
	t.Helper()
	if got := f.Read(name); got != want {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func touch(t *testing.T, f *rig.Fleet, name string) {
	rig.WriteFiles(t, f.Dir, map[string]string{name: ""})
}

const rolling = `
-- inventory --
lb
[web]
web1
web2
web3
-- site.yml --
- hosts: web
  gather_facts: false
  serial: 1
  tasks:
    - name: drain
      shell: echo $AGENT drains {{ inventory_hostname }} >> $FLEET/log
      delegate_to: lb
    - name: upgrade
      shell: |
        echo $AGENT upgrades >> $FLEET/log
        while test -e $FLEET/stall-$AGENT; do sleep 0.02; done
        test ! -e $FLEET/broken-$AGENT
    - name: enable
      shell: echo $AGENT enables {{ inventory_hostname }} >> $FLEET/log
      delegate_to: lb
`

func rolled(host string) string {
	return "lb drains " + host + "\n" + host + " upgrades\nlb enables " + host + "\n"
}

func TestRollingDeployHaltsAtAFailedBatch(t *testing.T) {
	f := fleet(t, rolling, "lb", "web1", "web2", "web3")
	touch(t, f, "broken-web2")
	publish(f, "--every", "1ms").Expect(0)
	runs := f.RunAll("web3", "web2", "web1", "lb")
	runs["web1"].Expect(0, "changed: [web1 -> lb]")
	runs["web2"].Expect(2, "fatal: [web2]")
	runs["web3"].Expect(4, "halted")
	runs["lb"].Expect(0)
	wantFile(t, f, "log", rolled("web1")+"lb drains web2\nweb2 upgrades\n")
	f.Controller("releases").Expect(0, "every host failed: web2")

	f.Controller("resume", "site").Expect(0)
	runs = f.RunAll("web3")
	runs["web3"].AwaitOutput("TASK [drain]")
	f.Agent("lb", "run").Expect(0)
	runs["web3"].Expect(0)
	wantFile(t, f, "log", rolled("web1")+"lb drains web2\nweb2 upgrades\n"+rolled("web3"))
}

func TestRolloutOutlivesItsController(t *testing.T) {
	f := fleet(t, rolling, "lb", "web1", "web2", "web3")
	touch(t, f, "stall-web2")
	publish(f, "--every", "1ms").Expect(0)
	runs := f.RunAll("web1", "web2", "web3", "lb")
	rig.Await(t, "web2 upgrades", func() bool { return strings.Contains(f.Read("log"), "web2 upgrades") })
	f.Server.Kill()
	if err := os.Remove(filepath.Join(f.Dir, "stall-web2")); err != nil {
		t.Fatal(err)
	}
	f.Serve()
	for _, run := range runs {
		run.Expect(0)
	}
	wantFile(t, f, "log", rolled("web1")+rolled("web2")+rolled("web3"))
}

func TestAnAbsentHostIsPassedOverAndCatchesUp(t *testing.T) {
	f := fleet(t, `
-- inventory --
a
b
c
-- site.yml --
- hosts: all
  gather_subset: min
  serial: 1
  tasks:
    - shell: echo $AGENT {{ groups.all | map('extract', hostvars, 'ansible_system') | select('defined') | list | length }} >> $FLEET/log
      when: inventory_hostname != 'never'
`, "a", "b", "c")
	publish(f, "--wait-for", "1s").Expect(0)
	for _, run := range f.RunAll("a", "c") {
		run.Expect(0)
	}
	f.Agent("b", "run").Expect(0)
	// As in Ansible, a later batch has no facts yet. The absent b has those of its enrolment.
	wantFile(t, f, "log", "a 1\nc 3\nb 2\n")
}

const cluster = `
-- inventory --
n1
n2
n3
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - name: make a token
      shell: echo $AGENT >> $FLEET/made; echo 'token-{{ "{{" }} 1 + 1 }}'
      run_once: true
      register: token
    - set_fact: {address: "addr-{{ inventory_hostname }}"}
    - name: join
      copy:
        dest: "{{ lookup('env', 'FLEET') }}/{{ inventory_hostname }}.conf"
        content: "{{ token.stdout }} {{ ansible_play_hosts | map('extract', hostvars, 'address') | join(',') }}"
`

func TestOneHostMakesATokenAndTheOthersJoin(t *testing.T) {
	f := fleet(t, cluster, "n1", "n2", "n3")
	publish(f).Expect(0, "note: site.yml:4: run_once")
	for _, run := range f.RunAll("n3", "n2", "n1") {
		run.Expect(0)
	}
	wantFile(t, f, "made", "n1\n")
	for _, host := range []string{"n1", "n2", "n3"} {
		wantFile(t, f, host+".conf", "token-{{ 1 + 1 }} addr-n1,addr-n2,addr-n3")
	}
	f.Agent("n2", "run").Expect(0, "changed=0")
	f.Server.Kill()
	f.Agent("n2", "run").Expect(0, "changed=0")
	wantFile(t, f, "made", "n1\n")
}

func TestWithoutItsControllerASerialPlayIsHeld(t *testing.T) {
	f := fleet(t, "-- inventory --\na\nb\n-- site.yml --\n- {hosts: all, gather_facts: false, serial: 1, tasks: [ping: ]}\n", "a", "b")
	publish(f).Expect(0)
	f.Agent("a", "run").Expect(0, "ok=1")
	f.Server.Kill()
	f.Agent("a", "run").Expect(4, "the play runs on one batch of hosts at a time")
}

func TestAnyErrorsFatalKeepsHostsInStep(t *testing.T) {
	f := fleet(t, `
-- inventory --
a
b
-- site.yml --
- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - shell: test $AGENT = a
    - shell: echo $AGENT >> $FLEET/log
`, "a", "b")
	publish(f).Expect(0)
	for _, run := range f.RunAll("a", "b") {
		run.Expect(2)
	}
	wantFile(t, f, "log", "")
	f.Controller("releases").Expect(0, "HALTED")
}

func TestThrottleLetsOneHostInAtATime(t *testing.T) {
	f := fleet(t, `
-- inventory --
h[1:4]
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: mkdir $FLEET/lock && sleep 0.1 && rmdir $FLEET/lock
      throttle: 1
`, "h1", "h2", "h3", "h4")
	publish(f).Expect(0)
	for _, run := range f.RunAll("h1", "h2", "h3", "h4") {
		run.Expect(0, "changed=1")
	}
}

func TestWavesHaltAndRollBack(t *testing.T) {
	f := fleet(t, `
-- inventory --
a
b
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - copy: {content: "{{ version }}", dest: "{{ lookup('env', 'FLEET') }}/{{ inventory_hostname }}"}
    - assert: {that: version != 'bad'}
`, "a", "b")
	publish(f, "-e", "version=good").Expect(0)
	f.Agent("a", "run").Expect(0)
	f.Agent("b", "run").Expect(0)
	publish(f, "-e", "version=bad", "--waves", "1,100%").Expect(0, "2 waves")
	f.Agent("a", "run").Expect(2)
	f.Agent("b", "run").Expect(0, "changed=0")
	wantFile(t, f, "a", "bad")
	wantFile(t, f, "b", "good")
	f.Controller("releases").Expect(0, "wave 1 of 2 failed")
	f.Controller("rollback", "site").Expect(0)
	f.Agent("a", "run").Expect(0, "changed=1")
	wantFile(t, f, "a", "good")
}

func TestAPoolMemberJoinsAfterThePublish(t *testing.T) {
	f := fleet(t, `
-- inventory --
lb
[web]
workers krikri_pool=true port=8080
-- site.yml --
- hosts: web
  gather_facts: false
  tasks:
    - copy: {content: "{{ port }} {{ group_names }}", dest: "{{ lookup('env', 'FLEET') }}/{{ inventory_hostname }}"}
- hosts: lb
  gather_facts: false
  tasks:
    - copy:
        content: "{% for h in groups.web %}{{ h }}:{{ hostvars[h].port }} {% endfor %}"
        dest: "{{ lookup('env', 'FLEET') }}/backends"
`, "lb")
	publish(f).Expect(0)
	token := f.Token("workers", "--pool")
	f.Agent("w1", "enroll", token, "--name", "w1", "--run").Expect(0, "changed: [w1]")
	f.Agent("w2", "enroll", token, "--name", "w2", "--run").Expect(0)
	f.Agent("lb", "run").Expect(0)
	wantFile(t, f, "w1", "8080 ['web']")
	wantFile(t, f, "backends", "w1:8080 w2:8080 ")
}

func TestAnAnsiblePullRepositoryPublishesUnchanged(t *testing.T) {
	f := fleet(t, `
-- local.yml --
- hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - template: {src: motd.j2, dest: "{{ lookup('env', 'FLEET') }}/{{ lookup('env', 'AGENT') }}.motd"}
      run_once: true
    - copy: {content: "{{ lookup('password', 'secrets/db') }}", dest: "{{ lookup('env', 'FLEET') }}/{{ lookup('env', 'AGENT') }}.key"}
-- templates/motd.j2 --
{{ inventory_hostname }} {{ colour }}
-- group_vars/all.yml --
colour: teal
`, "a", "b")
	f.Controller("publish", "local.yml").Expect(0)
	for _, run := range f.RunAll("a", "b") {
		run.Expect(0, "changed: [localhost]")
	}
	wantFile(t, f, "a.motd", "localhost teal\n")
	wantFile(t, f, "b.motd", "localhost teal\n")
	if f.Read("a.key") == f.Read("b.key") {
		t.Errorf("both hosts have the password %q", f.Read("a.key"))
	}
	f.Controller("publish", "local.yml").Expect(0)
	f.Agent("a", "run").Expect(0, "changed=0")
}

// Each agent downloads to a folder of its own, so a copy can only work from its own
// download, or through the host that stands for localhost.
const download = `
-- inventory --
build
[web]
a
b
-- site.yml --
- hosts: web
  gather_facts: false
  vars: {fleet: "{{ lookup('env', 'FLEET') }}", here: "{{ fleet }}/{{ agent.ansible_facts.ansible_env.AGENT }}.download"}
  tasks:
    - {setup: {gather_subset: ['!all', '!min', env]}, delegate_to: localhost, register: agent}
    - get_url: {url: "file://{{ fleet }}/upstream", dest: "{{ here }}"}
      delegate_to: localhost
      run_once: true
      register: got
    - copy: {src: "{{ got.dest }}", dest: "{{ fleet }}/{{ inventory_hostname }}.installed"}
`

func downloaded(t *testing.T, f *rig.Fleet) (names []string) {
	paths, _ := filepath.Glob(filepath.Join(f.Dir, "*.download"))
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	for _, host := range []string{"a", "b"} {
		if f.Read(host+".installed") != f.Read("upstream") {
			t.Errorf("%s has %d bytes of the download", host, len(f.Read(host+".installed")))
		}
	}
	return names
}

func TestADownloadOnLocalhostUnderBothMeanings(t *testing.T) {
	for meaning, want := range map[string]string{"": "a.download b.download", "build": "build.download"} {
		t.Run(meaning, func(t *testing.T) {
			f := fleet(t, download, "a", "b", "build")
			rig.WriteFiles(t, f.Dir, map[string]string{"upstream": strings.Repeat("0123456789", 300_000)})
			publish(f, "--localhost="+meaning).Expect(0, "delegated to localhost")
			for _, run := range f.RunAll("a", "b", "build") {
				run.Expect(0)
			}
			if got := strings.Join(downloaded(t, f), " "); got != want {
				t.Errorf("downloads: got %s, want %s", got, want)
			}
		})
	}
}

func TestPublishAsksWhatLocalhostMeans(t *testing.T) {
	f := fleet(t, `
-- inventory --
a
b
-- site.yml --
- hosts: a
  gather_facts: false
  tasks:
    - name: make a key
      command: echo key
      delegate_to: localhost
    - fetch: {src: "{{ lookup('env', 'FLEET') }}/upstream", dest: "{{ lookup('env', 'FLEET') }}/{{ lookup('pipe', 'echo $AGENT') }}.fetched", flat: true}
`, "a", "b")
	publish(f).Expect(1, "site.yml:4: make a key", "site.yml:7: fetch", "--localhost each", "--localhost HOST")
	rig.WriteFiles(t, f.Dir, map[string]string{"upstream": "text"})
	publish(f, "--localhost", "b").Expect(0)
	runs := f.RunAll("a", "b")
	runs["a"].Expect(0, "changed: [a -> localhost]", "changed=2")
	runs["b"].Expect(0)
	wantFile(t, f, "b.fetched", "text")
	wantFile(t, f, "a.fetched", "")
}

func TestNotesNameWhatWouldChangeOnEveryRun(t *testing.T) {
	f := fleet(t, `
-- inventory --
a
-- site.yml --
- hosts: all
  tasks:
    - command: date
    - {command: date, changed_when: false}
    - service: name=nginx state=restarted
    - zypper_repository: name=x
      when: ansible_os_family == 'Suse'
    - include_tasks: "{{ ansible_os_family }}.yml"
    - debug: msg="{{ broken | }}"
-- Suse.yml --
- no_such_module:
-- boot.yml --
- {hosts: all, tasks: [reboot: ]}
`)
	r := publish(f, "--dry-run", "--every", "1h").Expect(0, "note: site.yml:3: this command runs", "note: site.yml:5: the service is restarted",
		"cannot run the module 'community.general.zypper_repository'", "couldn't resolve module/action 'no_such_module'",
		"Syntax error in template", "Nothing was published")
	if strings.Contains(r.Stdout, "site.yml:4") {
		t.Errorf("a guarded command has a note:\n%s", r)
	}
	f.Controller("publish", "-i", "inventory", "boot.yml").Expect(1, "every host would reboot in every run", "boot.yml:1")
	f.Controller("publish", "-i", "inventory", "boot.yml", "--once").Expect(0)
	publish(f, "--tags", "x").Expect(5, "--name")
}
