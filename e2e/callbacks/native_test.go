package callbacks

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/e2e/rig"
)

func TestMinimalAndOnelinePrintWhatAnsiblesDo(t *testing.T) {
	f := newFleet(t, archive(t, "recorded"))
	for _, name := range []string{"minimal", "oneline"} {
		configure(f, "stdout_callback = "+name)
		same(t, name, recorded(f, name), play(f, "site.yml").Expect(2).Stdout)
	}
}

func TestJSONAndJUnitHoldWhatAnsiblesDo(t *testing.T) {
	f := newFleet(t, archive(t, "recorded"))
	configure(f, "stdout_callback = ansible.posix.json", "show_custom_stats = true", "callbacks_enabled = junit")
	got := play(f, "site.yml").Expect(2)
	if diff := cmp.Diff(steadyJSON(t, recorded(f, "json")), steadyJSON(t, got.Stdout)); diff != "" {
		t.Errorf("json differs (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(parseJUnit(t, recorded(f, "junit")), parseJUnit(t, junitFile(t, f))); diff != "" {
		t.Errorf("junit differs (-want +got):\n%s", diff)
	}
}

// steadyJSON parses a document, and blanks what differs from run to run, or is a module's own.
func steadyJSON(t *testing.T, text string) (document any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var blank func(v any)
	blank = func(v any) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				blank(item)
			}
		case map[string]any:
			for key, item := range v {
				blank(item)
				if slices.Contains([]string{"id", "start", "end", "invocation"}, key) {
					v[key] = nil
				}
			}
		}
	}
	blank(document)
	return document
}

type junitSuite struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Errors   int    `xml:"errors,attr"`
	Failures int    `xml:"failures,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		Class   string `xml:"classname,attr"`
		Output  string `xml:"system-out"`
		Skipped string `xml:"skipped"`
		Error   struct {
			Message string `xml:"message,attr"`
		} `xml:"error"`
	} `xml:"testcase"`
}

func parseJUnit(t *testing.T, text string) junitSuite {
	t.Helper()
	var document struct {
		Suite junitSuite `xml:"testsuite"`
	}
	// Ansible prints an include's arguments and variables, which are not known here.
	text = regexp.MustCompile(` \(args=\{\} vars=\{\}\)`).ReplaceAllString(text, "")
	if err := xml.Unmarshal([]byte(text), &document); err != nil || document.Suite.Tests == 0 {
		t.Fatalf("no test cases (%v) in:\n%s", err, text)
	}
	return document.Suite
}

func junitFile(t *testing.T, f *rig.Fleet) string {
	t.Helper()
	files, _ := filepath.Glob(f.Dir + "/.ansible.log/site-*.xml")
	if len(files) != 1 {
		t.Fatalf("want one report, got %v", files)
	}
	data, err := os.ReadFile(files[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestProfileTasksAndTimerFollowTheRun(t *testing.T) {
	f := newFleet(t, `
-- inventory --
h[1:2] ansible_connection=local
-- site.yml --
- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - {name: One, debug: {msg: one}}
    - {name: Two, debug: {msg: two}}
    - {name: Three, debug: {msg: three}}
`)
	configure(f, "callbacks_enabled = ansible.posix.profile_tasks, timer, profile_tasks", "[callback_profile_tasks]", "sort_order = none", "task_output_limit = 2")
	got := play(f, "site.yml").Expect(0)
	const stamp = `\w+ \d\d \w+ \d{4}  \d\d:\d\d:\d\d \+0000 \(0:\d\d:\d\d\.\d{3}\) {7}0:\d\d:\d\d\.\d{3} \*{3,} \n`
	if count := len(regexp.MustCompile(`TASK \[\w+\] \*+\n`+stamp+`ok: `).FindAllString(got.Stdout, -1)); count != 6 {
		t.Errorf("%d banners have their time, want 6:\n%s", count, got)
	}
	const ending = `ignored=0 +\n\n\nTASKS RECAP \*+\n` + stamp + `={79} \nOne -+ \d+\.\d\ds\nTwo -+ \d+\.\d\ds\n` +
		`\nPLAYBOOK RECAP \*+\nPlaybook run took 0 days, 0 hours, \d+ minutes, \d+ seconds\n\r\n$`
	if !regexp.MustCompile(ending).MatchString(got.Stdout) || got.Stderr != "" {
		t.Errorf("the run does not end in both summaries, with no warning:\n%s", got)
	}

	configure(f, "callbacks_enabled = profile_tasks", "[callback_profile_tasks]", "sort_order = random")
	play(f, "site.yml").Expect(0, `Failed to load callback plugin 'profile_tasks': sort_order is "random"`)
}

func TestTheLogAndJUnitKeepNoSecretWhicheverCallbackPrints(t *testing.T) {
	f := newFleet(t, `
-- password --
open
-- secrets.yml --
token: tell-nobody
-- site.yml --
- hosts: all
  gather_facts: false
  vars_files: [secrets.yml]
  tasks:
    - {name: "Show {{ token }}", debug: {msg: "{{ token }}"}}
    - {name: Loop, debug: {var: item}, loop: ["{{ token }}"]}
    - {name: Fail, fail: {msg: "{{ token }}"}}
`)
	configure(f, "stdout_callback = json", "callbacks_enabled = junit", "log_path = run.log", "vault_password_file = password")
	f.Controller("vault", "encrypt", "secrets.yml").Expect(0)
	play(f, "site.yml").Expect(2, `"msg": "tell-nobody"`)
	holds(t, read(f, "run.log"), "TASK [Loop]", "PLAY RECAP")
	holds(t, junitFile(t, f), "[h1] all: Fail", `errors="1"`)
	lacks(t, read(f, "run.log")+junitFile(t, f), "tell-nobody")
}

func TestAStdoutCallbackThatCannotPrintIsRefused(t *testing.T) {
	f := newFleet(t, "-- site.yml --\n- {hosts: all, gather_facts: false, tasks: [{command: touch ran}]}\n")
	for _, name := range []string{"nobody.wrote.this", "timer"} {
		configure(f, "stdout_callback = "+name)
		play(f, "site.yml").Expect(1, "cannot use the callback '"+name+"' that stdout_callback names")
	}
	if _, err := os.Stat(f.Project + "/ran"); err == nil {
		t.Error("the playbook has run")
	}
}
