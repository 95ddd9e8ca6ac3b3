package durability

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"krikri/e2e/rig"
)

var sampleName = flag.String("write-sample", "", "store a saved run of today's formats in this new `folder` of testdata/saved-runs")

// The run is stopped in its wait_for, within a loop, an include, a block and a role, with a handler notified.
const sampled = `
-- inventory --
h word=inventory
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {out: "{{ lookup('env', 'FLEET') }}/out"}
  roles: [{role: r, given: parameter}]
-- roles/r/defaults/main.yml --
numbers: [1, 2.5, 12345678901234567890123]
-- roles/r/tasks/main.yml --
- set_fact: {system: Linux, cacheable: true}
- {command: echo result, register: before, notify: write}
- set_fact: {day: "{{ '2020-02-29' | to_datetime('%Y-%m-%d') }}", text: !unsafe "{{ data }}"}
- block:
    - {include_tasks: wait.yml, loop: [first, second]}
  always:
    - debug: msg=always
-- roles/r/tasks/wait.yml --
- {wait_for: {path: "{{ lookup('env', 'FLEET') }}/go"}, when: item == 'second'}
- debug: msg="past {{ item }}"
-- roles/r/handlers/main.yml --
- {name: write, template: {src: out.j2, dest: "{{ out }}"}}
-- roles/r/templates/out.j2 --
{{ word }} {{ given }} {{ numbers }} {{ before.stdout }} {{ day.year }} {{ text }} {{ ansible_facts.system }}
`

func writeSample(t *testing.T, dir string) {
	f := rig.NewFleet(t, programs)
	f.Write(sampled)
	f.Agent("h", "enroll", f.Token("h", "--offline")).Expect(0)
	f.Controller("publish", "-i", "inventory", "site.yml").Expect(0)
	f.Controller("export", "h", "-o", f.Dir+"/parcel").Expect(0)
	run := f.Agent("h", "apply", f.Dir+"/parcel")
	run.AwaitOutput("past first\"\n}\n\nTASK [r : wait_for]")
	if err := run.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	run.Wait()
	// Version control would not keep the files' times, so the agent is left to unpack them again.
	if err := os.RemoveAll(filepath.Join(f.State("h"), "assignments", "site", "current", "root")); err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(dir, os.DirFS(f.State("h"))); err != nil {
		t.Fatal(err)
	}
}

// A sample holds a compiled play and a journal. It is never changed: when a format is, another is added beside it.
func TestSavedRunsOfEarlierVersionsGoOn(t *testing.T) {
	t.Parallel()
	if *sampleName != "" {
		writeSample(t, filepath.Join("testdata", "saved-runs", *sampleName))
	}
	samples, _ := filepath.Glob("testdata/saved-runs/[0-9]*")
	if len(samples) == 0 {
		t.Fatal("there is no sample")
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			f := rig.NewFleet(t, programs)
			if err := os.CopyFS(f.State("h"), os.DirFS(sample)); err != nil {
				t.Fatal(err)
			}
			rig.WriteFiles(t, f.Dir, map[string]string{"go": ""})
			const want = "inventory parameter [1, 2.5, 12345678901234567890123] result 2020 {{ data }} Linux\n"
			for run, recap := range []string{"ok=10   changed=2 ", "ok=10   changed=1 "} {
				r := f.Agent("h", "run").Expect(0, "past second", `"always"`, recap)
				if again := strings.Contains(r.Stdout, "past first"); again != (run == 1) || f.Read("out") != want {
					t.Errorf("run %d wrote %q:\n%s", run+1, f.Read("out"), r)
				}
			}
		})
	}
}
