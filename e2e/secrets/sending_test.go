package secrets

import (
	"strings"
	"testing"
)

const dbPassword = "correct-horse-of-db"

// databasePlays has db write the variable password to a file, while web only pings.
const databasePlays = `
-- site.yml --
- {hosts: web, gather_facts: false, tasks: [ping: ]}
- hosts: db
  gather_facts: false
  tasks:
    - name: Write the password
      copy: {content: "{{ password }}", dest: "$FLEET/{{ inventory_hostname }}.conf"}
`

func TestTheVaultOfAllGoesToItsReaders(t *testing.T) {
	s := newSite(t, databasePlays+"-- group_vars/all/vars.yml --\npassword: '{{ vault_password }}'\n", "web1", "db1")
	s.vault("group_vars/all/vault.yml", "vault_password: "+dbPassword+"\nvault_unused: nobody-reads-this")
	s.publish().Expect(0)
	s.Agent("db1", "run").Expect(0)
	s.wantFile("db1.conf", dbPassword)
	s.wantHolders(dbPassword, map[string]bool{"db1": true, "web1": false})
	s.wantHolders("nobody-reads-this", map[string]bool{"db1": false, "web1": false})
}

func TestAnOverriddenSecretIsNotSent(t *testing.T) {
	s := newSite(t, databasePlays, "db1", "db2")
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	s.vault("host_vars/db1.yml", "password: password-of-first")
	s.publish().Expect(0)
	s.wantHolders(dbPassword, map[string]bool{"db1": false, "db2": true})
}

func TestVaultedExtraVariablesGoToTheirReaders(t *testing.T) {
	s := newSite(t, databasePlays, "web1", "db1")
	s.vault("extra.yml", "password: "+dbPassword)
	s.publish("-e", "@extra.yml").Expect(0)
	s.Agent("db1", "run").Expect(0)
	s.wantFile("db1.conf", dbPassword)
	s.wantHolders(dbPassword, map[string]bool{"db1": true, "web1": false})
}

func TestASentVariableGoesToTheReadersOfItsAlias(t *testing.T) {
	plays := strings.Replace(databasePlays, "hosts: web", "hosts: all", 1)
	s := newSite(t, plays+"-- group_vars/all.yml --\npassword: \"{{ lookup('env', 'PASSWORD') }}\"\n", "web1", "db1")
	s.environment = []string{"PASSWORD=" + dbPassword}
	s.publish("--env", "PASSWORD").Expect(0)
	s.wantHolders(dbPassword, map[string]bool{"db1": true, "web1": false})
}

func TestAPeersSecretGoesToItsReaders(t *testing.T) {
	s := newSite(t, strings.Replace(databasePlays, "{{ password }}", "{{ hostvars['db1'].password }}", 1), "web1", "db1", "db2")
	s.vault("host_vars/db1.yml", "password: password-of-first")
	s.vault("host_vars/db2.yml", "password: password-of-second")
	s.publish().Expect(0)
	s.Agent("db2", "run").Expect(0)
	s.wantFile("db2.conf", "password-of-first")
	s.wantHolders("password-of-first", map[string]bool{"db1": true, "db2": true, "web1": false})
	s.wantHolders("password-of-second", map[string]bool{"db1": false, "db2": false, "web1": false})
}

func TestASkippedRoleKeepsItsVaultedFile(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  roles:
    - {role: db, when: "'db' in group_names"}
-- roles/db/tasks/main.yml --
- copy: {src: tls.key, dest: "$FLEET/{{ inventory_hostname }}.key"}
`, "web1", "db1")
	s.vault("roles/db/files/tls.key", dbPassword)
	s.publish().Expect(0)
	s.Agent("web1", "run").Expect(0)
	s.Agent("db1", "run").Expect(0)
	s.wantFile("db1.key", dbPassword)
	s.wantHolders(dbPassword, map[string]bool{"db1": true, "web1": false})
	// Also the host that has used the file keeps it only sealed.
	s.wantNotStored([]string{"web1", "db1"}, dbPassword)
}

func TestAFeatureThatNothingTurnsOnGetsNoSecret(t *testing.T) {
	for name, copied := range map[string]string{
		"a variable":               `content: "{{ password }}"`,
		"a lookup":                 `content: "{{ lookup('env', 'PASSWORD') }}"`,
		"a file":                   `src: tls.key`,
		"a file by its whole path": `src: $FLEET/case/files/tls.key`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, `
-- site.yml --
- hosts: web
  gather_facts: false
  tasks:
    - copy: {`+copied+`, dest: $FLEET/conf}
      when: wants_database | default(false)
`, "web1")
			s.vault("group_vars/all.yml", "password: "+dbPassword)
			s.vault("files/tls.key", dbPassword)
			s.environment = []string{"PASSWORD=" + dbPassword}
			s.publish().Expect(0)
			s.wantHolders(dbPassword, map[string]bool{"web1": false})
		})
	}
}

func TestTheVaultedSourceOfADelegatedTaskGoesToTheDelegate(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: web
  gather_facts: false
  tasks:
    - {copy: {src: tls.key, dest: $FLEET/conf}, delegate_to: db1}
`, "web1", "db1")
	s.vault("files/tls.key", dbPassword)
	s.publish().Expect(0)
	s.wantHolders(dbPassword, map[string]bool{"db1": true, "web1": false})
}

func TestAKeyThatAFactNamesGoesToTheHostOfThatName(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - command: echo {{ inventory_hostname }}
      register: said
    - set_fact: {ansible_hostname: "{{ said.stdout }}"}
    - copy: {src: "certs/{{ ansible_hostname }}.key", dest: "$FLEET/{{ inventory_hostname }}.key"}
`, "web1", "db1")
	s.vault("certs/web1.key", "the-key-of-the-web-host")
	s.vault("certs/db1.key", "the-key-of-the-database")
	s.publish().Expect(0)
	s.Agent("web1", "run").Expect(0)
	s.wantFile("web1.key", "the-key-of-the-web-host")
	s.wantHolders("the-key-of-the-web-host", map[string]bool{"web1": true, "db1": false})
	s.wantHolders("the-key-of-the-database", map[string]bool{"web1": false, "db1": true})
}

func TestAPlainBecomePasswordIsNeverSent(t *testing.T) {
	s := newSite(t, `
-- inventory --
web1 ansible_become_password=sudo-password-of-web colour=ultramarine-blue
db1
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - debug: {msg: "{{ hostvars['web1'].colour }}"}
`, "web1", "db1")
	s.publish().Expect(0)
	s.wantHolders("ultramarine-blue", map[string]bool{"web1": true, "db1": true})
	s.wantHolders("sudo-password-of-web", map[string]bool{"web1": false, "db1": false})
}

func TestShowMarksASecretAndNamesItsTask(t *testing.T) {
	s := newSite(t, databasePlays, "web1", "db1")
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	s.publish().Expect(0)
	shown := s.Controller("show", "db1").Expect(0, `password  [secret] for Write the password (`+s.Project+"/site.yml:5:7)")
	if strings.Contains(shown.Stdout, dbPassword) {
		t.Errorf("show prints the value:\n%s", shown)
	}
	if shown := s.Controller("show", "web1").Expect(0); strings.Contains(shown.Stdout, "[secret]") {
		t.Errorf("web1 is said to have a secret:\n%s", shown)
	}
}

func TestShowListsTheHoldersInEveryKeptRelease(t *testing.T) {
	s := newSite(t, databasePlays, "web1", "db1")
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	s.publish().Expect(0)
	s.vault("group_vars/all.yml", "password: another-password")
	s.publish().Expect(0)
	s.Controller("retire", "site", "all").Expect(0)
	listed := strings.Join(strings.Fields(s.Controller("show", "--secret", "pass*").Expect(0).Stdout), " ")
	if !strings.Contains(listed, `db1 password site 2 1 for Write the password`) || strings.Contains(listed, "web1") {
		t.Errorf("want db1 and not web1 in %q", listed)
	}
	s.Controller("show", "--secret", "token").Expect(0, "No kept release gives any host a secret of that name")
}

// computedName reads the variable password by a name that only a run can tell.
const computedName = `
-- site.yml --
- hosts: db
  gather_facts: false
  tasks:
    - {command: echo password, register: found}
    - copy: {content: "{{ lookup('vars', found.stdout, default='none') }}", dest: $FLEET/conf}
`

func TestASecretOfAComputedNameIsWithheldUntilItIsShared(t *testing.T) {
	s := newSite(t, computedName, "db1")
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	s.publish().Expect(0, "--share NAME sends it: password")
	s.wantHolders(dbPassword, map[string]bool{"db1": false})
	s.Agent("db1", "run").Expect(2, "--share")
	s.wantFile("conf", "")

	s.publish("--share", "pass*").Expect(0)
	s.Agent("db1", "run").Expect(0)
	s.wantFile("conf", dbPassword)
	s.Controller("show", "db1").Expect(0, "sent by --share")
}

func TestSharingANameThatFitsNothingIsRefused(t *testing.T) {
	s := newSite(t, computedName)
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	refusal := s.publish("--share", "token").Wait()
	if refusal.Code == 0 || !strings.Contains(refusal.Stderr, `cannot --share "token"`) {
		t.Errorf("want a refusal, got %s", refusal)
	}
}
