package durability

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"krikri/e2e/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

func published(t *testing.T, archive string, flags ...string) *rig.Fleet {
	t.Parallel()
	f := rig.NewFleet(t, programs)
	f.Write("-- inventory --\nh\n" + archive)
	f.Enrol("h")
	f.Controller(append([]string{"publish", "-i", "inventory", "site.yml", "-e", "fleet=" + f.Dir}, flags...)...).Expect(0)
	return f
}

// Each handler loads a file that a task changes, so a lost handler shows in the end state.
const changing = `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {dir: "{{ fleet }}/managed"}
  tasks:
    - file: {path: "{{ dir }}/{{ item }}", state: directory}
      loop: [etc, run]
    - include_tasks: part.yml
      loop: [a, b]
    - block:
        - lineinfile: {path: "{{ dir }}/etc/lines", line: "line {{ item }}", create: true}
          loop: [1, 2, 3]
          notify: load lines
      always:
        - copy: {content: done, dest: "{{ dir }}/run/always"}
  handlers:
    - {name: load a, copy: {src: "{{ dir }}/etc/a", dest: "{{ dir }}/run/a", remote_src: true}}
    - {name: load b, copy: {src: "{{ dir }}/etc/b", dest: "{{ dir }}/run/b", remote_src: true}}
    - {name: load lines, command: "cp {{ dir }}/etc/lines {{ dir }}/run/lines"}
-- part.yml --
- template: {src: big.j2, dest: "{{ dir }}/etc/{{ item }}"}
  notify: "load {{ item }}"
-- big.j2 --
{{ item * 100000 }}
`

func snapshot(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(path)
			files[strings.TrimPrefix(path, dir)] = fmt.Sprintf("%d bytes: %.30s", len(data), data)
		}
		return nil
	})
	return files
}

// converge runs the agent until a run completes with no change.
func converge(t *testing.T, f *rig.Fleet) {
	t.Helper()
	var outputs []string
	for range 5 {
		r := f.Agent("h", "run").Wait()
		if outputs = append(outputs, r.String()); r.Code == 0 && strings.Contains(r.Stdout, "changed=0") {
			return
		}
	}
	t.Fatalf("the host does not converge:\n%s", strings.Join(outputs, "\n"))
}

// killAtRandom kills what victim returns at seeded points of a run that changes everything.
func killAtRandom(t *testing.T, seed uint64, times int, kill func(f *rig.Fleet, run *rig.Process)) {
	f := published(t, changing)
	managed := filepath.Join(f.Dir, "managed")
	converge(t, f)
	want := snapshot(t, managed)
	random, span, cut := rand.New(rand.NewPCG(seed, 0)), time.Duration(0), 0
	for round := 0; cut < times; round++ {
		if err := os.RemoveAll(managed); err != nil || round > 20*times {
			t.Fatalf("only %d of %d runs were cut short: %v", cut, round, err)
		}
		run, began := f.Agent("h", "run"), time.Now()
		if round%20 == 0 { // how long a run takes depends on the machine's load
			run.Expect(0)
			span = time.Since(began)
			continue
		}
		<-time.After(time.Duration(random.Int64N(int64(span))))
		if !strings.Contains(run.Output(), "PLAY RECAP") {
			cut++
		}
		kill(f, run)
		for name, text := range snapshot(t, managed) {
			if whole := want[name]; (name == "/etc/a" || name == "/etc/b") && text != whole {
				t.Fatalf("round %d left %s half written: %s", round, name, text)
			}
		}
		converge(t, f)
		if diff := cmp.Diff(want, snapshot(t, managed)); diff != "" {
			t.Fatalf("round %d ended otherwise (-want +got):\n%s\n%s", round, diff, run.Output())
		}
	}
	var status struct {
		Undelivered int `json:"spooled_reports"`
	}
	text := f.Agent("h", "status", "--json").Expect(0, "spooled_reports").Stdout
	if err := json.Unmarshal([]byte(text), &status); err != nil || status.Undelivered != 0 {
		t.Errorf("reports are left undelivered: %v\n%s", err, text)
	}
}

func TestTheAgentIsKilledAtRandomPoints(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			killAtRandom(t, seed, 100, func(_ *rig.Fleet, run *rig.Process) { run.Kill() })
		})
	}
}

func TestTheControllerIsKilledAtRandomPoints(t *testing.T) {
	killAtRandom(t, 2, 50, func(f *rig.Fleet, run *rig.Process) {
		f.Server.Kill()
		f.Serve()
		run.Expect(0)
	})
}

const stalling = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {shell: "echo first >> {{ fleet }}/log; echo kept", register: first}
    - block:
        - shell: echo $$ > {{ fleet }}/pid; echo began >> {{ fleet }}/log; exec sleep 100
          notify: restart
      rescue:
        - shell: echo rescue {{ first.stdout }} >> {{ fleet }}/log
      always:
        - shell: echo always >> {{ fleet }}/log
  handlers:
    - {name: restart, shell: "echo restart >> {{ fleet }}/log"}
`

func TestAnInterruptedTaskFailsAndIsNotRunAgain(t *testing.T) {
	for name, signal := range map[string]os.Signal{"kill": os.Kill, "term": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			f := published(t, stalling)
			run := f.Agent("h", "run")
			rig.Await(t, "the command has begun", func() bool { return strings.Contains(f.Read("log"), "began") })
			if err := run.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			run.Wait()
			rig.Await(t, "the command is gone", func() bool { return hasEnded(f.Read("pid")) })
			f.Agent("h", "run").Expect(0, "the agent stopped in the middle of this task", "rescued=1")
			if got, want := f.Read("log"), "first\nbegan\nrescue kept\nalways\nrestart\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestAWaitIsTakenUpAgain(t *testing.T) {
	f := published(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - shell: echo once >> {{ fleet }}/log
    - wait_for: {path: "{{ fleet }}/go"}
`)
	run := f.Agent("h", "run")
	run.AwaitOutput("TASK [wait_for]")
	run.Kill()
	rig.WriteFiles(t, f.Dir, map[string]string{"go": ""})
	f.Agent("h", "run").Expect(0, "ok=2 ", "failed=0")
	if got := f.Read("log"); got != "once\n" {
		t.Errorf("the command ran again: %q", got)
	}
}

func TestAFailedRunOwesItsHandler(t *testing.T) {
	f := published(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  pre_tasks:
    - debug: msg=early
  tasks:
    - {copy: {content: x, dest: "{{ fleet }}/conf"}, notify: restart}
    - {command: "test -e {{ fleet }}/mended", changed_when: false}
  handlers:
    - {name: restart, shell: "echo restart >> {{ fleet }}/log"}
`)
	f.Agent("h", "run").Expect(2)
	f.Agent("h", "run").Expect(2)
	rig.WriteFiles(t, f.Dir, map[string]string{"mended": ""})
	f.Agent("h", "run").Expect(0, "RUNNING HANDLER [restart]")
	f.Agent("h", "run").Expect(0, "changed=0")
	if got := f.Read("log"); got != "restart\n" {
		t.Errorf("got %q, want one restart", got)
	}
}

func TestSavedStateHoldsNoSecretInTheClear(t *testing.T) {
	f := published(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {command: "echo {{ 'sword' ~ 'fish' }}", register: secret, no_log: true}
    - shell: touch {{ fleet }}/began; sleep 100
`)
	run := f.Agent("h", "run")
	rig.Await(t, "the second task has begun", func() bool { _, err := os.Stat(f.Dir + "/began"); return err == nil })
	run.Kill()
	saved := false
	for name := range maps.Keys(snapshot(t, f.State("h"))) {
		data, _ := os.ReadFile(f.State("h") + name)
		if saved = saved || strings.HasSuffix(name, "/journal"); strings.Contains(string(data), "swordfish") {
			t.Errorf("%s holds the secret", name)
		}
	}
	if !saved {
		t.Error("there is no journal")
	}
}

// The boot id that this reboot reads is new each time, and its command does nothing.
func TestARebootLoopIsStopped(t *testing.T) {
	f := published(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {slurp: {src: "{{ fleet }}/times"}, register: times}
    - reboot: {reboot_command: /bin/true, boot_time_command: cat /proc/sys/kernel/random/uuid}
      loop: "{{ range(times.content | b64decode | int) | list }}"
      when: true
`)
	const loop = "cannot reboot: this is a reboot loop"
	rig.WriteFiles(t, f.Dir, map[string]string{"times": "1"})
	for range 3 {
		f.Agent("h", "run").Expect(0, "changed=1")
	}
	f.Agent("h", "run").Expect(2, loop, "one in each of the 3 runs before")
	f.Agent("h", "run").Expect(2, loop)

	rig.WriteFiles(t, f.Dir, map[string]string{"times": "0"})
	f.Agent("h", "run").Expect(0, "changed=0")
	rig.WriteFiles(t, f.Dir, map[string]string{"times": "21"})
	f.Agent("h", "run").Expect(2, "changed: [h] => (item=19)", loop, "with 20 reboots in this run")
}
