package control

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"krikri/e2e/rig"
	"krikri/internal/ansible/python"
)

// projectApart returns a fleet with a project, whose enrolled hosts have nothing of the operator's.
func projectApart(t *testing.T, archive string, hosts ...string) *rig.Fleet {
	t.Helper()
	t.Parallel()
	f := watchedFleet(t)
	f.Write(archive)
	f.Enrol(hosts...)
	return f
}

func wantInHome(t *testing.T, f *rig.Fleet, host, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(f.Home(host), name)); string(got) != want {
		t.Errorf("%s of %s holds %q (%v), want %q", name, host, got, err, want)
	}
}

func TestWhatALookupGivesIsKeptOutOfReports(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "home is {{ lookup('env', 'HOME') }}"}
    - debug: {msg: "{{ lookup('pipe', 'echo from-a | tr a b') }} {{ lookup('file', '~/token') }}"}
    - copy: {dest: ~/out, content: "{{ lookup('env', 'AGENT') }}-{{ lookup('file', '~/token') }}"}
      diff: true
`, "h1")
	rig.WriteFiles(t, f.Dir, map[string]string{"token": "s3cret-token"})
	publishInventoryAndSite(f).Expect(0)
	f.Agent("h1", "run").Expect(0, "from-b s3cret-token")
	report := f.Controller("recap", "h1").Expect(0, "home is "+f.Dir).Stdout
	if strings.Contains(report, "from-b") || strings.Contains(report, "s3cret-token") {
		t.Errorf("the report holds a secret:\n%s", report)
	}
}

func TestThePublisherRunsOnlyWhatAHostCanReach(t *testing.T) {
	f := projectApart(t, `
-- inventory --
[db]
h1 stage=live
[web]
h2
-- site.yml --
- hosts: all
  gather_facts: false
  vars:
    pairs: [{a: 1, b: x}, {a: 2, b: y}]
    unused: "{{ lookup('pipe', 'echo unused >>~/log') }}"
  roles: [app]
  tasks:
    - debug: {msg: "{{ lookup('pipe', 'echo only-db-' ~ inventory_hostname ~ ' >>~/log') }}"}
      when: "'db' in group_names"
    - debug: {msg: "{{ lookup('pipe', 'echo ' ~ item.a ~ item.b ~ ' >>~/log') }}"}
      loop: "{{ pairs }}"
      run_once: true
    - debug: {msg: "{{ lookup('pipe', 'echo never >>~/log') if stage == 'none' else '' }}"}
    - block:
        - debug: {msg: "{{ lookup('pipe', 'echo never >>~/log') }}"}
      when: false
    - debug: {msg: "{{ lookup('pipe', 'echo ' ~ lookup('env', 'AGENT') | default('never', true) ~ ' >>~/log') }}"}
      when: stage == 'live'
-- roles/app/defaults/main.yml --
stage: "{{ lookup('pipe', 'echo default-' ~ inventory_hostname ~ ' >>~/log; echo test') }}"
-- roles/app/tasks/main.yml --
- debug: {var: stage}
`, "h1", "h2")
	publishInventoryAndSite(f).Expect(0)
	got := strings.Fields(f.Read("log"))
	// A variable that has given the same answer twice is not asked a third time.
	want := []string{"1x", "2y", "controller", "default-h2", "default-h2", "only-db-h1"}
	if !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		t.Errorf("the publisher ran %v, want %v", got, want)
	}
	for _, run := range f.RunAll("h1", "h2") {
		run.Expect(0)
	}
}

func TestAFailedLookupFailsOnlyTheHostThatReachesIt(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
h2
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - command: printenv AGENT
      register: name
      changed_when: false
    - debug: {msg: "{{ lookup('pipe', 'exit 3') }}"}
      when: name.stdout == 'h1'
    - debug: {msg: "{{ lookup('pipe', 'echo ' ~ name.stdout, errors='ignore') | default('') }}"}
      when: name.stdout == 'h2'
`, "h1", "h2")
	publishInventoryAndSite(f).Expect(0, "rests on facts or results")
	f.Agent("h1", "run").Expect(2, "lookup_plugin.pipe(exit 3) returned 3")
	f.Agent("h2", "run").Expect(2, "--localhost")
}

func TestPublishRefusesWhatItIsSureNotToAnswer(t *testing.T) {
	for name, task := range map[string]string{
		"a command":        `debug: {msg: "{{ lookup('pipe', 'echo ' ~ ansible_hostname) }}"}`,
		"a variable's":     `debug: {msg: "{{ key }}"}`,
		"a test":           `assert: {that: "('/etc/' ~ ansible_hostname) is exists"}`,
		"a source":         `copy: {src: "/srv/{{ ansible_hostname }}", dest: /tmp/x}`,
		"a missing source": `copy: {src: /no/such/file, dest: /tmp/x}`,
	} {
		t.Run(name, func(t *testing.T) {
			f := projectApart(t, "-- inventory --\nh1\n-- site.yml --\n- hosts: all\n"+
				`  vars: {key: "{{ lookup('file', '~/keys/' ~ ansible_hostname) }}"}`+"\n  tasks:\n    - "+task+"\n")
			publishInventoryAndSite(f).Expect(1, "--localhost", "site.yml:4")
			publishInventoryAndSite(f, "--localhost", "each").Expect(0)
		})
	}
}

func TestEachHostAnswersItselfAsUnderAnsiblePull(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: ~/out, content: "{{ lookup('env', 'AGENT') }} {{ lookup('pipe', 'echo $AGENT') }} {{ lookup('env', 'LANG') }}"}
`, "h1")
	publishInventoryAndSite(f, "--localhost", "each", "--env", "LANG").Expect(0)
	f.Agent("h1", "run").Expect(0)
	wantInHome(t, f, "h1", "out", "h1 h1 C.UTF-8")
}

func TestADownloadOnLocalhostIsEachHostsOwn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "fresh") }))
	t.Cleanup(server.Close)
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {file: {path: ~/cache, state: directory}, delegate_to: localhost}
    - {get_url: {url: "`+server.URL+`", dest: ~/cache/app}, delegate_to: localhost}
    - copy: {src: ~/cache/app, dest: ~/app}
    - copy: {src: ~/cache/key, dest: ~/key}
`, "h1")
	rig.WriteFiles(t, f.Dir, map[string]string{"cache/app": "stale", "cache/key": "the publisher's"})
	publishInventoryAndSite(f).Expect(0)
	f.Agent("h1", "run").Expect(0)
	wantInHome(t, f, "h1", "app", "fresh")
	wantInHome(t, f, "h1", "key", "the publisher's")
}

// The vault answers no request until it has two at once.
func TestAVaultIsAskedForEachHostInParallel(t *testing.T) {
	var waiting atomic.Int32
	both := make(chan struct{})
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if waiting.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
			fmt.Fprintf(w, "%s for %s", r.URL.Path, r.Header.Get("X-Token"))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(vault.Close)
	f := projectApart(t, `
-- inventory --
h1
h2
-- site.yml --
- hosts: all
  gather_subset: [min]
  vars: {vault: "`+vault.URL+`"}
  tasks:
    - copy:
        dest: ~/out
        content: "{{ lookup('url', vault ~ '/' ~ inventory_hostname, headers={'X-Token': lookup('file', '~/.token')}) }}"
    - copy: {dest: ~/own, content: "{{ lookup('url', vault ~ '/' ~ ansible_system) }}"}
`, "h1", "h2")
	rig.WriteFiles(t, f.Dir, map[string]string{".token": "the publisher"})
	publishInventoryAndSite(f).Expect(0, "acts on each host")
	for host, run := range f.RunAll("h1", "h2") {
		run.Expect(0)
		wantInHome(t, f, host, "out", "/"+host+" for the publisher")
		wantInHome(t, f, host, "own", "/Linux for ")
	}
	if got := waiting.Load(); got != 4 {
		t.Errorf("the vault had %d requests, want two of the publisher's and two of hosts", got)
	}
}

func TestADryRunSeesThatAnAnswerHasChanged(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks: [{name: key, copy: {dest: ~/out, content: "{{ lookup('file', '~/key') }}"}}]
`, "h1")
	rig.WriteFiles(t, f.Dir, map[string]string{"key": "one"})
	publishInventoryAndSite(f).Expect(0)
	if said := publishInventoryAndSite(f, "--dry-run").Expect(0).Stdout; strings.Contains(said, "lookup:") {
		t.Errorf("nothing has changed, but the dry run says:\n%s", said)
	}
	rig.WriteFiles(t, f.Dir, map[string]string{"key": "two"})
	publishInventoryAndSite(f, "--dry-run").Expect(0, `lookup: file in "key"`)
}

func TestAVaultPasswordNeverLeavesTheControlMachine(t *testing.T) {
	f := projectApart(t, `
-- inventory --
h1
-- site.yml --
- hosts: all
  gather_facts: false
  ignore_errors: true
  tasks:
    - copy: {dest: ~/out, content: "{{ lookup('file', '~/.vault') }}"}
    - copy: {dest: ~/out, src: ~/.vault}
`, "h1")
	rig.WriteFiles(t, f.Dir, map[string]string{".vault": "pw"})
	password := []string{"--vault-password-file", filepath.Join(f.Dir, ".vault")}
	publishInventoryAndSite(f, password...).Expect(0)
	f.Agent("h1", "run").Expect(0, "a vault password never leaves", "ignored=2")
	f.Agent("h1", "watch")
	f.Controller(append([]string{"play", "-i", "inventory", "site.yml"}, password...)...).Expect(0, "a vault password never leaves", "ignored=2")
	wantInHome(t, f, "h1", "out", "")
}

const ownLookup = `
-- lookup_plugins/whoami.py --
import os
from ansible.plugins.lookup import LookupBase

class LookupModule(LookupBase):
    def run(self, terms, variables=None, **options):
        return ["%s %s %s" % (os.environ["AGENT"], terms[0], variables.get(options["read"], "unset"))]
`

func TestAPythonLookupRunsOnTheControlMachine(t *testing.T) {
	f := projectApart(t, ownLookup+`
-- inventory --
h1 zone=north
-- site.yml --
- hosts: all
  gather_subset: [min]
  tasks:
    - copy: {dest: "~/{{ item }}", content: "{{ lookup('whoami', 'x', read='item') }}"}
      loop: [a, b]
    - copy: {dest: ~/zone, content: "{{ lookup('whoami', 'x', read='zone') }}"}
    - copy: {dest: ~/term, content: "{{ lookup('whoami', ansible_system, read='zone') }}"}
    - copy: {dest: ~/fact, content: "{{ lookup('whoami', 'x', read='ansible_system') }}"}
`, "h1")
	publishInventoryAndSite(f).Expect(0, "Python is needed on h1")
	f.Agent("h1", "run").Expect(0)
	for name, want := range map[string]string{
		"a": "controller x a", "b": "controller x b", "zone": "controller x north", "term": "h1 Linux north", "fact": "h1 x Linux",
	} {
		wantInHome(t, f, "h1", name, want)
	}
	f.Controller("retire", "site").Expect(0)
	f.Agent("h1", "watch")
	f.Controller("play", "-i", "inventory", "site.yml").Expect(0)
	wantInHome(t, f, "h1", "term", "controller Linux north")
	wantInHome(t, f, "h1", "fact", "controller x Linux")
}

func TestASecretManagerWorksWithThePublishersCredentials(t *testing.T) {
	site := python.FindSite()
	if _, err := exec.LookPath("pass"); err != nil || site == "" {
		if os.Getenv("CI") != "" {
			t.Fatal("needs pass, and ansible-playbook on PATH")
		}
		t.Skip("needs pass, and ansible-playbook on PATH")
	}
	f := projectApart(t, `
-- inventory --
h1
h2
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: ~/out, content: "{{ lookup('community.general.passwordstore', 'db/' ~ inventory_hostname) }}"}
`, "h1", "h2")
	operator := func(script string) {
		t.Helper()
		rig.Start(t, rig.ThisMachine(f.Dir, append(rig.Env(f.Dir), "SITE="+site), "sh", "-ec", script)).Expect(0)
	}
	t.Cleanup(func() { operator("gpgconf --kill all") })
	operator(`mkdir -p .local/lib/python3 && ln -s "$SITE" .local/lib/python3/site-packages
		gpg --batch --passphrase '' --quick-generate-key operator@example.org future-default >/dev/null 2>&1
		pass init operator@example.org
		for host in h1 h2; do echo "secret of $host" | pass insert --echo db/$host; done`)

	if said := publishInventoryAndSite(f).Expect(0).String(); strings.Contains(said, "Python is needed") {
		t.Errorf("the hosts need no Python, but publish says:\n%s", said)
	}
	for host, run := range f.RunAll("h1", "h2") {
		run.Expect(0)
		wantInHome(t, f, host, "out", "secret of "+host)
	}
}

func TestEachHostReadsForADelegateThatHasALocalConnection(t *testing.T) {
	device := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "up") }))
	t.Cleanup(device.Close)
	f := projectApart(t, `
-- inventory --
h1
switch ansible_host=`+device.Listener.Addr().String()+`
-- site.yml --
- hosts: h1
  gather_facts: false
  tasks:
    - uri: {url: "http://{{ hostvars.switch.ansible_host }}/", return_content: true}
      delegate_to: switch
      connection: local
      register: status
    - copy: {dest: ~/out, content: "{{ status.content }}"}
`, "h1")
	publishInventoryAndSite(f).Expect(0)
	for range 2 {
		f.Agent("h1", "run").Expect(0, "[h1 -> switch")
		wantInHome(t, f, "h1", "out", "up")
	}
}
