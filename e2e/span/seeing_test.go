package span

import (
	"crypto/rand"
	"encoding/json"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/e2e/rig"
	"krikri/internal/ansible/vaultfmt"
	"krikri/protocol/operator"
)

func answer[T any](t *testing.T, p *rig.Process) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(p.Expect(0).Stdout), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAReplayHasDiffsTimesAndTerminals(t *testing.T) {
	f := fleet(t, `
-- inventory --
web1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {name: write, copy: {dest: "{{ fleet }}/motd", content: "new\n"}}
    - name: talk
      expect:
        command: sh -c 'printf "10%%\r\033[1m100%%\033[0m\nName? "; read name; echo "hello $name"'
        responses: {Name: Ada}
    - {name: hush, no_log: true, copy: {dest: "{{ lookup('env', 'FLEET') }}/key", content: hunter2}}
    - {name: one, debug: {msg: one}}
    - {name: two, debug: {msg: two}}
    - {name: slow, command: sleep 0.1}
`, "web1")
	rig.WriteFiles(t, f.Dir, map[string]string{"motd": "old\n"})
	publish(f, "--diff", "-e", "fleet="+f.Dir).Expect(0)
	f.Agent("web1", "run").Expect(0)
	shown := f.Controller("recap", "web1").Expect(0, "TASK [write] ***", "-old\n+new\n", "  | 100%\n  | Name? hello Ada\nchanged: [web1]\n", "The slowest tasks:", "PLAY RECAP").Stdout
	if times := regexp.MustCompile(`(?m)^  took \S+s$`).FindAllString(shown, -1); len(times) != 6 || strings.Contains(shown, "hunter2") || strings.Contains(shown, "\x1b") {
		t.Errorf("the replay has %d times, or a secret or an escape:\n%s", len(times), shown)
	}
	first := answer[operator.Recap](t, f.Controller("recap", "web1", "--json")).Replays[0]
	if steps := first.Steps; len(steps) != 6 || !strings.HasSuffix(steps[0].Diff, "-old\n+new") || steps[0].Output != "changed: [web1]" ||
		!strings.HasPrefix(steps[1].Terminal, "100%\n") || steps[5].Seconds < 0.1 || steps[5].Origin.Line != 12 {
		t.Errorf("the steps are %+v", steps)
	}

	f.Agent("web1", "run").Expect(0)
	f.Controller("history", "web1").Expect(0, first.Run.ID)
	f.Controller("recap", "web1", "--run", first.Run.ID).Expect(0, "-old\n+new\n", "changed=4")
	f.Controller("recap", "web1", "--run", "X").Expect(1, `cannot find run "X" of host "web1"`)
	f.Controller("hosts", "--fact", "system="+runtime.GOOS).Expect(0, "web1")
}

func TestARolloutIsSeenBatchByBatch(t *testing.T) {
	f := fleet(t, `
-- inventory --
web[1:5]
-- site.yml --
- name: Roll
  hosts: all
  gather_facts: false
  serial: [1, 2]
  tasks:
    - ping:
`, "web1", "web2", "web3", "web4", "web5")
	publish(f).Expect(0)
	f.Agent("web1", "run").Expect(0)
	f.Agent("web2", "run").Expect(0)
	want := []operator.Stage{
		{Play: "Roll", Number: 1, Phase: operator.Past, Hosts: []string{"web1"}, Totals: map[operator.State]int{operator.Converged: 1}},
		{Play: "Roll", Number: 2, Phase: operator.Current, Hosts: []string{"web2", "web3"}, Totals: map[operator.State]int{operator.Converged: 1, operator.Pending: 1}},
		{Play: "Roll", Number: 3, Phase: operator.Ahead, Hosts: []string{"web4", "web5"}, Totals: map[operator.State]int{operator.Pending: 2}},
	}
	if diff := cmp.Diff(want, answer[operator.Recap](t, f.Controller("recap", "--release", "site", "--json")).Stages[1:]); diff != "" {
		t.Error(diff)
	}
	f.Controller("recap", "--release", "1").Expect(0, `Batch 2 of 3 of the play "Roll": web2, web3`)
}

func TestADryRunNamesWhatWouldChangeAndNoValue(t *testing.T) {
	const web = `
- name: Web
  hosts: web
  vars: {workers: 4}
  roles: [nginx]
`
	const db = `
- name: Database
  hosts: db
  tasks:
    - debug: {msg: "{{ password | length }}"}
`
	f := fleet(t, `
-- inventory --
[web]
web1
web2
[db]
db1
-- site.yml --`+web+db+`
-- roles/nginx/tasks/main.yml --
- template: {src: site.j2, dest: /nowhere}
-- roles/nginx/templates/site.j2 --
port {{ port }}
-- group_vars/web.yml --
port: 80
old: true
-- host_vars/db1.yml --
password: first-secret
`)
	dryRun := func(want string, files map[string]string, flags ...string) {
		t.Helper()
		rig.WriteFiles(t, f.Project, files)
		if got := publish(f, append(flags, "--dry-run")...).Expect(0).Stdout; got != want {
			t.Errorf("after a change of %d files, the dry run says (-want +got):\n%s", len(files), cmp.Diff(want, got))
		}
	}
	dryRun("site would be new to web1, web2, db1.\nNothing was published: 0 changed, 3 new, 0 unchanged.\n", nil)
	publish(f).Expect(0, "release 1")
	dryRun("No change on web1, web2, db1.\nNothing was published: 0 changed, 0 new, 3 unchanged.\n", map[string]string{
		"site.yml": "# moved down\n" + web + db, "roles/nginx/templates/site.j2": "port {{ port }}\n", "group_vars/web.yml": "\nold: true\nport: 80\n",
	})
	dryRun(`Would change on web1, web2:
  ~ tasks     roles/nginx/tasks/main.yml
  - variable  old
  ~ variable  play Web: workers
  ~ variable  port
  + variable  tls
  ~ file      roles/nginx/templates/site.j2
Would change on db1:
  ~ variable  password
Nothing was published: 3 changed, 0 new, 0 unchanged.
`, map[string]string{
		"site.yml": strings.Replace(web, "4", "8", 1) + db, "group_vars/web.yml": "port: 81\ntls: true\n", "host_vars/db1.yml": "password: other-secret\n",
		"roles/nginx/templates/site.j2": "PORT {{ port }}\n", "roles/nginx/tasks/main.yml": "- template: {src: site.j2, dest: /elsewhere}\n",
	})
	publish(f).Expect(0, "release 2")
	dryRun("Would change on db1:\n  ~ play      Database\nNo change on web1, web2.\nNothing was published: 1 changed, 0 new, 2 unchanged.\n",
		map[string]string{"site.yml": strings.Replace(web, "4", "8", 1) + db + "    - ping:\n"})
	publish(f).Expect(0, "release 3")
	dryRun("Would change on web1, web2, db1:\n  ~ setting   flags and ansible.cfg\nNothing was published: 3 changed, 0 new, 0 unchanged.\n", nil, "--diff")

	// Vaulted text differs with each encryption, and what counts is what it holds.
	vaulted := func(secret string) map[string]string {
		text, err := vaultfmt.Encrypt([]byte("password: "+secret+"\n"), []byte("open"), vaultfmt.DefaultID, []byte(rand.Text()))
		if err != nil {
			t.Fatal(err)
		}
		return map[string]string{"password": "open", "host_vars/db1.yml": string(text)}
	}
	rig.WriteFiles(t, f.Project, vaulted("hunter2"))
	publish(f, "--vault-password-file", "password").Expect(0, "release 4")
	dryRun("No change on web1, web2, db1.\nNothing was published: 0 changed, 0 new, 3 unchanged.\n", vaulted("hunter2"), "--vault-password-file", "password")
	dryRun("Would change on db1:\n  ~ variable  password\nNo change on web1, web2.\nNothing was published: 1 changed, 0 new, 2 unchanged.\n",
		vaulted("hunter3"), "--vault-password-file", "password")
	f.Controller("audit").Expect(0, "dry run")
}
