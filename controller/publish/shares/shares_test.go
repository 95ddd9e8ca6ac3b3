package shares_test

import (
	"strings"
	"testing"

	"krikri/controller/publish/shares"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/release"
)

const twoPlays = `
-- site.yml --
- name: serve
  hosts: web
  vars: {greeting: for-the-web}
  tasks: [{debug: {msg: "{{ greeting }} {{ colour }}"}}]
- name: store
  hosts: db:web2
  tasks: [{debug: {msg: for-the-store}}]
`

func TestAHostGetsOnlyItsOwnPlaysAndVariables(t *testing.T) {
	got := setup{files: twoPlays}.publish(t)

	same(t, "the hosts", got.names, []string{"web1", "web2", "db1"})
	got.wantRuns(t, "web1", "serve")
	got.wantRuns(t, "web2", "serve", "store")
	got.wantRuns(t, "db1", "store")
	got.wantHolders(t, "for-the-web", "web1", "web2")
	got.wantHolders(t, "for-the-store", "web2", "db1")
	got.wantHolders(t, "blue", "web2")
}

func TestALimitLeavesHostsOut(t *testing.T) {
	got := setup{files: twoPlays, limit: "web2"}.publish(t)

	same(t, "the hosts", got.names, []string{"web2"})
	got.wantRuns(t, "web2", "serve", "store")
	same(t, "the hosts that groups shows", got.hosts["web2"].fleet.Graph.Members("web"), []string{"web1", "web2"})
}

func TestAPlaybookForNoHostIsRefused(t *testing.T) {
	message := setup{files: twoPlays, limit: "lb1"}.refusal(t)
	if !strings.Contains(message, "it matches no host") {
		t.Errorf("the refusal is %q", message)
	}
}

func TestAVaultValueGoesToTheHostsThatUseIt(t *testing.T) {
	got := setup{files: `
-- group_vars/db.yml vaulted --
root_password: secret-of-the-group
-- host_vars/web1.yml vaulted --
token: secret-of-the-host
-- vars/web.yml vaulted --
api_key: secret-of-the-play
-- site.yml --
- hosts: web
  vars_files: [vars/web.yml]
  tasks: [{debug: {msg: "{{ api_key }} {{ token | default('') }}"}}]
- hosts: db
  tasks: [{debug: {var: root_password}}]
`}.publish(t)

	got.wantHolders(t, "secret-of-the-group", "db1")
	got.wantHolders(t, "secret-of-the-host", "web1")
	got.wantHolders(t, "secret-of-the-play", "web1", "web2")
	got.wantHolders(t, "open sesame")
}

func TestAFileGoesToTheHostsThatCanNameIt(t *testing.T) {
	got := setup{files: `
-- files/motd --
-- files/unused --
-- files/red.css --
-- files/blue.css --
-- files/os/Debian.conf --
-- files/os/RedHat.conf --
-- files/web1.key vaulted --
key-of-web1
-- files/web2.key vaulted --
key-of-web2
-- site.yml --
- hosts: web
  tasks:
    - copy: {src: motd, dest: /x}
    - copy: {src: "{{ colour }}.css", dest: /x}
    - copy: {src: "os/{{ ansible_os_family }}.conf", dest: /x}
    - copy: {src: "{{ inventory_hostname }}.key", dest: /x}
- hosts: db
  tasks: [ping: ]
`}.publish(t)

	got.wantFiles(t, "web1", "files/motd", "files/os/Debian.conf", "files/os/RedHat.conf", "files/red.css", "opened:files/web1.key")
	got.wantFiles(t, "web2", "files/blue.css", "files/motd", "files/os/Debian.conf", "files/os/RedHat.conf", "opened:files/web2.key")
	got.wantFiles(t, "db1")
	got.wantHolders(t, "key-of-web1", "web1")
}

func TestAWildcardOpensNoSecret(t *testing.T) {
	got := setup{files: `
-- files/plain.pem --
-- files/private.pem vaulted --
secret-in-a-file
-- vars/Debian.yml vaulted --
password: secret-in-variables
-- group_vars/db.yml --
password: secret-of-another-group
-- site.yml --
- hosts: web1
  tasks:
    - copy: {src: "{{ ansible_hostname }}.pem", dest: /x}
    - include_vars: "{{ ansible_os_family }}.yml"
    - copy: {src: "{{ playbook_dir }}/group_vars/{{ ansible_hostname }}", dest: /x}
    - copy: {src: "{{ playbook_dir }}/{{ ansible_hostname }}", dest: /x}
    - copy: {src: password, dest: /x}
`}.publish(t)

	got.wantFiles(t, "web1", "files/plain.pem")
	for _, secret := range []string{"secret-in-a-file", "secret-in-variables", "secret-of-another-group", "open sesame"} {
		got.wantHolders(t, secret)
	}
	listed := strings.Join(got.hosts["web1"].fleet.Files, " ")
	if !strings.Contains(listed, "/files/private.pem") {
		t.Errorf("the withheld file would look absent among %s", listed)
	}
}

func TestAFileOfVariablesNamedByHostGoesToThatHost(t *testing.T) {
	got := setup{files: `
-- vars/web1.yml vaulted --
token: token-of-web1
-- vars/web2.yml vaulted --
token: token-of-web2
-- site.yml --
- hosts: web
  tasks:
    - include_vars: "{{ inventory_hostname }}.yml"
    - debug: {var: token}
`}.publish(t)

	got.wantHolders(t, "token-of-web1", "web1")
	got.wantHolders(t, "token-of-web2", "web2")
}

func TestIncludeSendsAFileThatNoTaskNames(t *testing.T) {
	options := shares.Options{Include: []string{"extra/*.txt"}}
	got := setup{files: twoPlays + "-- extra/a.txt --\n-- extra/b.dat --\n", options: options}.publish(t)

	got.wantFiles(t, "db1", "extra/a.txt")
}

const delegation = `
-- files/drain.sh --
-- files/site.tar --
-- host_vars/web1.yml --
weight: weight-of-web1
private: kept-by-web1
-- site.yml --
- name: deploy
  hosts: web
  vars: {pool: read-by-the-delegate, release: kept-by-the-play}
  tasks:
    - name: drain
      script: drain.sh {{ pool }} {{ weight | default(1) }}
      delegate_to: lb1
    - name: only-on-the-web
      unarchive: {src: site.tar, dest: "/srv/{{ release }}/{{ private | default('') }}"}
`

func TestADelegateGetsAnExcerpt(t *testing.T) {
	got := setup{files: delegation}.publish(t)

	got.wantRuns(t, "lb1")
	got.wantFiles(t, "lb1", "files/drain.sh")
	got.wantHolders(t, "read-by-the-delegate", "web1", "web2", "lb1")
	got.wantHolders(t, "weight-of-web1", "web1", "lb1")
	got.wantHolders(t, "kept-by-web1", "web1")
	got.wantHolders(t, "kept-by-the-play", "web1", "web2")
	got.wantHolders(t, "only-on-the-web", "web1", "web2")
	got.wantHolders(t, "192.0.2.9", "web1", "web2", "lb1")
	same(t, "the plan's delegates", got.plan.Plays[0].Delegates, []string{"lb1"})

	withheld, _ := got.hosts["lb1"].plays[0].Vars.Get("release")
	if unavailable, ok := withheld.(value.Unavailable); !ok || !diag.Is(unavailable.Err, diag.Withheld) {
		t.Errorf("a variable that the delegate lacks is %#v, and would not fail when it is read", withheld)
	}
}

func TestADelegateOutsideTheLimitServesOnlyThoseWithin(t *testing.T) {
	got := setup{files: delegation, limit: "web2"}.publish(t)

	same(t, "the hosts", got.names, []string{"web2", "lb1"})
	got.wantHolders(t, "weight-of-web1")
	if requesters := got.hosts["lb1"].requesters[0].Hosts; len(requesters) != 1 || requesters["web2"] == nil {
		t.Errorf("the delegate serves %v", requesters)
	}
}

func TestPeersShareOnlyWhatIsRead(t *testing.T) {
	got := setup{files: `
-- host_vars/db1.yml --
address: "{{ subnet }}.5"
subnet: subnet-of-db1
private: kept-by-db1
-- site.yml --
- hosts: web1
  tasks: [{debug: {msg: "{{ hostvars.db1.address }}"}}]
`}.publish(t)

	same(t, "the sharing", got.hosts["web1"].fleet.Sharing, play.Sharing{Names: []string{"address"}})
	got.wantHolders(t, "subnet-of-db1", "web1")
	got.wantHolders(t, "kept-by-db1")
}

func TestAComputedNameSharesNoSecretOfAPeer(t *testing.T) {
	got := setup{files: `
-- host_vars/db1.yml vaulted --
password: secret-of-db1
-- site.yml --
- hosts: web
  tasks: [{debug: {msg: "{{ hostvars.db1[ansible_hostname] }}"}}]
`}.publish(t)

	got.wantHolders(t, "green", "web1", "web2")
	got.wantHolders(t, "secret-of-db1")
}

func TestGroupByBringsTheVariablesOfTheGroupItMakes(t *testing.T) {
	got := setup{files: `
-- group_vars/Red-Hat.yml --
packager: of-the-new-group
-- group_vars/unrelated.yml --
packager: of-another-group
-- site.yml --
- hosts: web1
  tasks:
    - group_by: {key: Red Hat}
    - debug: {var: packager}
`}.publish(t)

	got.wantHolders(t, "of-the-new-group", "web1")
	got.wantHolders(t, "of-another-group")
}

const localPlay = `
-- files/build.sh --
-- host_vars/localhost.yml --
mirror: of-localhost
-- site.yml --
- name: build
  hosts: localhost
  tasks: [{name: compile, script: "build.sh {{ mirror }}"}]
- name: serve
  hosts: web
  tasks: [ping: ]
`

func TestATaskThatWritesOnLocalhostNeedsAFlag(t *testing.T) {
	message := setup{files: localPlay}.refusal(t)
	if !strings.Contains(message, "cannot tell what localhost means") || !strings.Contains(message, "site.yml:3: compile") {
		t.Errorf("the refusal is %q", message)
	}
	message = setup{files: localPlay, options: shares.Options{Localhost: "nobody"}}.refusal(t)
	if !strings.Contains(message, "cannot use --localhost nobody") {
		t.Errorf("the refusal is %q", message)
	}
}

func TestOneHostCanStandForLocalhost(t *testing.T) {
	got := setup{files: localPlay, options: shares.Options{Localhost: "lb1"}}.publish(t)

	got.wantRuns(t, "lb1", "build as localhost")
	got.wantRuns(t, "web1", "serve")
	got.wantFiles(t, "web1")
	got.wantHolders(t, "of-localhost", "lb1")
	same(t, "the control machine", got.hosts["web1"].fleet.Settings.Localhost, "lb1")
}

func TestEachHostCanBeItsOwnLocalhost(t *testing.T) {
	got := setup{files: localPlay, limit: "web:localhost", options: shares.Options{Localhost: "each"}}.publish(t)

	got.wantRuns(t, "web1", "build as localhost", "serve")
	got.wantHolders(t, "of-localhost", "web1", "web2")
}

func TestADownloadOnLocalhostNeedsNoFlag(t *testing.T) {
	got := setup{files: `
-- site.yml --
- name: install
  hosts: web1
  tasks:
    - {get_url: {url: "https://example.org/a", dest: /tmp/a}, delegate_to: localhost}
    - copy: {src: /tmp/a, dest: /opt/a}
`}.publish(t)

	got.wantRuns(t, "web1", "install")
	same(t, "the control machine", got.hosts["web1"].fleet.Settings.Localhost, "")
}

func TestWithNoInventoryAllHostsAreOnePool(t *testing.T) {
	got := setup{noInventory: true, files: `
-- site.yml --
- {name: pull, hosts: localhost, tasks: [command: uptime]}
`}.publish(t)

	same(t, "the hosts", got.names, []string{release.Everyone})
	same(t, "whether it is a pool", got.hosts[release.Everyone].pool, true)
	got.wantRuns(t, release.Everyone, "pull as localhost")
}

func TestAPoolGetsWhatAnyMemberCanName(t *testing.T) {
	got := setup{files: `
-- inventory --
workers krikri_pool=true
single
-- files/conf/a.conf --
-- files/conf/b.conf --
-- files/conf/single.conf --
-- site.yml --
- hosts: all
  tasks: [{copy: {src: "conf/{{ inventory_hostname }}.conf", dest: /x}}]
`}.publish(t)

	same(t, "the pools", got.hosts["single"].fleet.Pools, []string{"workers"})
	same(t, "whether workers is a pool", got.hosts["workers"].pool, true)
	got.wantFiles(t, "single", "files/conf/single.conf")
	files := strings.Join(got.hosts["workers"].files, " ")
	if !strings.Contains(files, "files/conf/a.conf files/conf/b.conf") {
		t.Errorf("the pool gets %s", files)
	}
}

func TestUnderPlayAnEnrolledHostGetsItsShareAndATemporaryAgentEveryPlay(t *testing.T) {
	builder := shares.New(setup{files: twoPlays}.open(t), shares.Options{})
	content, err := builder.Live(map[string]string{"web1": ""}, []string{"db1"})
	check(t, err)
	got := decode(t, content)

	got.wantRuns(t, "web1", "serve")
	got.wantHolders(t, "for-the-web", "web1", "db1")
	got.wantHolders(t, "for-the-store", "db1")
}
