package span

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/agent/cycle"
	"krikri/agent/job"
	"krikri/e2e/rig"
)

// The vault's password is "pass". The first text holds "password: hunter2-of-a",
// and the second "private-key-text".
const (
	vaultedVariables = `$ANSIBLE_VAULT;1.1;AES256
62363136653038393339626266633437633535323164666532636636303265663935353561363461
3734643834383365326564346365333064343963653937620a303332393464303636313362636463
31626138303166386434386238316532376133613330656130636237393466303731346233353265
3461633362643138610a353265303134626338353561626665316137633861643263346537646139
34623665386264323131343766356365393933313830316332343864346630383665
`
	vaultedFile = `$ANSIBLE_VAULT;1.1;AES256
66306639616334366466333036623539376363663732393731373162323932613333373938336236
6465376634633062386233623330316465663264363438330a343938666162393161656536333536
34306262393031656361356462353761386637363132306162383064653266333733356639656633
3965343737346136640a383338323432633633636639643433323331393061363966353963366663
31663632383264663165343361393333383130616266303763326163323362646466
`
)

// holding returns the files under dir that hold text in the clear.
func holding(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), text) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func publishedWithVault(t *testing.T, project string) *rig.Fleet {
	t.Helper()
	f := rig.NewFleet(t, programs)
	f.Write("-- inventory --\na\nb\n-- password --\npass\n-- host_vars/a.yml --\n" + vaultedVariables + project)
	f.Enrol("a", "b")
	publish(f, "--vault-password-file", "password").Expect(0)
	if err := os.RemoveAll(f.Project); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAFileNamedByHostGoesToThatHostAlone(t *testing.T) {
	t.Parallel()
	f := publishedWithVault(t, `
-- files/a/key --
key-of-a
-- files/b/key --
key-of-b
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - copy: {src: "{{ inventory_hostname }}/key", dest: "{{ lookup('env', 'FLEET') }}/{{ inventory_hostname }}.key"}
`)
	for host, other := range map[string]string{"a": "b", "b": "a"} {
		f.Agent(host, "run").Expect(0)
		if got := f.Read(host + ".key"); got != "key-of-"+host+"\n" {
			t.Errorf("%s got %q", host, got)
		}
		if paths := holding(t, f.State(host), "key-of-"+other); paths != nil {
			t.Errorf("%s holds the key of %s in %v", host, other, paths)
		}
		if shown := f.Controller("show", host).Expect(0, host+"/key").Stdout; strings.Contains(shown, "files/"+other+"/key") {
			t.Errorf("%s is given the key of %s:\n%s", host, other, shown)
		}
	}
}

func TestWhatIsWithheldFailsClosed(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]string{
		"a vaulted file that only a wildcard matches": "lookup('file', said.stdout, errors='ignore')",
		"the password file":                           "lookup('file', said.stdout | replace('private', 'password'), errors='ignore')",
		"another's variables file":                    "lookup('file', said.stdout | replace('private', 'host_vars/a.yml'), errors='ignore')",
		"another's secret by any name":                "hostvars['a'][said.stdout | replace('private', 'password')] | default('none')",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := publishedWithVault(t, "-- files/private --\n"+vaultedFile+`-- site.yml --
- {hosts: a, gather_facts: false, tasks: [debug: ]}
- hosts: b
  gather_facts: false
  tasks:
    - {command: echo private, register: said}
    - debug: {msg: "{{ `+read+` }}"}
`)
			f.Agent("a", "run").Expect(0)
			r := f.Agent("b", "run").Expect(2, "cannot read")
			for _, secret := range []string{"hunter2", "private-key-text"} {
				if strings.Contains(r.String(), secret) || holding(t, f.State("b"), secret) != nil {
					t.Errorf("b has seen %q:\n%s", secret, r)
				}
			}
		})
	}
}

func TestDerivedSecretsAreMaskedInReports(t *testing.T) {
	t.Parallel()
	f := publishedWithVault(t, `
-- secret.j2 --
line {{ password }}
-- site.yml --
- hosts: a
  gather_facts: false
  diff: true
  tasks:
    - set_fact: {loud: "{{ password | upper }}"}
    - debug: var=loud
    - {command: "echo {{ password }}", register: echoed}
    - debug: {msg: "{{ item }}"}
      loop: "{{ echoed.stdout_lines }}"
    - template: {src: secret.j2, dest: "{{ lookup('env', 'FLEET') }}/out"}
    - {command: echo hidden-word, no_log: true, register: hidden}
    - fail: {msg: "not {{ loud }}"}
`)
	f.Agent("a", "run").Expect(2, "HUNTER2-OF-A", "+line hunter2-of-a")
	stored := f.Controller("recap", "a").Expect(0, "TASK [fail]").Stdout + f.Controller("recap", "--json").Expect(0).Stdout + f.Server.Output()
	for _, secret := range []string{"hunter2", "HUNTER2", "hidden-word"} {
		if strings.Contains(stored, secret) {
			t.Errorf("%q was reported:\n%s", secret, stored)
		}
	}
	if paths := holding(t, f.State("controller"), "hunter2"); paths != nil {
		t.Errorf("the controller keeps the secret in %v", paths)
	}
}

func TestAHostsTextIsNeitherRenderedNorLetLooseByOthers(t *testing.T) {
	t.Parallel()
	f := publishedWithVault(t, `
-- site.yml --
- hosts: b
  gather_facts: false
  tasks:
    - {command: 'printf "\\173\\173 6 * 7 }}\\033[2J"', register: said}
    - copy: {content: "{{ said.stdout }}", dest: "$FLEET/on-$AGENT"}
      delegate_to: a
    - fail: {msg: "{{ said.stdout }}"}
`)
	runs := f.RunAll("a", "b")
	runs["a"].Expect(0)
	if r := runs["b"].Expect(2); strings.Contains(r.String()+f.Controller("recap", "b").Expect(0).Stdout, "\x1b") {
		t.Errorf("an escape reached a terminal:\n%q", r.String())
	}
	if got := f.Read("on-a"); got != "{{ 6 * 7 }}\x1b[2J" {
		t.Errorf("the delegate wrote %q", got)
	}
}

func TestSecretsInAFileOfVariablesThatOnlyAWildcardMatchesAreWithheld(t *testing.T) {
	t.Parallel()
	f := publishedWithVault(t, "-- vars/other.yml --\nplain: shown\nkey: !vault |\n  "+strings.ReplaceAll(vaultedFile, "\n", "\n  ")+`
-- site.yml --
- hosts: b
  gather_facts: false
  tasks:
    - {command: echo other, register: said}
    - include_vars: "{{ said.stdout }}.yml"
    - debug: msg="{{ plain }}"
    - debug: msg="{{ key | default('none') }}"
`)
	if r := f.Agent("b", "run").Expect(2, `"msg": "shown"`, `cannot read \"key\": it is vaulted`); strings.Contains(r.String(), "private-key-text") {
		t.Errorf("b has seen the key:\n%s", r)
	}
}

func TestALinkOutOfTheProjectIsNotPublishedInSilence(t *testing.T) {
	f := fleet(t, "-- inventory --\na\n-- site.yml --\n- {hosts: a, tasks: [copy: {src: link, dest: /nowhere}]}\n")
	touch(t, f, "outside")
	if err := os.Symlink("../outside", filepath.Join(f.Project, "link")); err != nil {
		t.Fatal(err)
	}
	publish(f).Expect(0, "/link leads out of the project. What it points to, "+f.Dir+"/outside, is published in its place.")
}

func TestADelegateGetsOnlyTheTasksThatItMayRun(t *testing.T) {
	t.Parallel()
	f := publishedWithVault(t, `
-- site.yml --
- hosts: a
  gather_facts: false
  vars: {told: for-the-delegate, kept: only-in-the-play}
  roles: [{role: r, given: only-in-a-parameter}]
  tasks:
    - {command: "echo only-in-a-task {{ kept }} {{ password }}"}
    - copy: {src: kept.txt, dest: "{{ lookup('env', 'FLEET') }}/kept"}
    - {template: {src: told.j2, dest: "{{ lookup('env', 'FLEET') }}/told"}, delegate_to: b}
-- roles/r/defaults/main.yml --
shown: for-both
hidden: only-in-a-role
-- kept.txt --
only-in-a-file
-- told.j2 --
{{ told }} {{ shown }}
`)
	runs := f.RunAll("a", "b")
	runs["a"].Expect(0)
	wantFile(t, f, "told", "for-the-delegate for-both\n")
	runs["b"].Expect(0)

	// What a host was given is what its runner is handed.
	given := func(host string) (text string) {
		agent := &cycle.Agent{Dir: f.State(host), Out: io.Discard, Err: io.Discard}
		agent.Runner.Run = func(_ context.Context, j job.Job) job.Outcome {
			text = string(j.Share) + string(bytes.Join(j.Bundles, nil))
			return job.Outcome{State: job.Completed}
		}
		if _, err := agent.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		return text
	}
	a, b := given("a"), given("b")
	for _, text := range []string{"only-in-the-play", "only-in-a-parameter", "only-in-a-task", "only-in-a-role", "hunter2"} {
		if !strings.Contains(a, text) || strings.Contains(b, text) {
			t.Errorf("%q: a has it: %v; the delegate has it: %v", text, strings.Contains(a, text), strings.Contains(b, text))
		}
	}
	if paths := holding(t, f.State("b"), "only-in-a-file"); paths != nil {
		t.Errorf("the delegate holds %v", paths)
	}
}
