//go:build hosts

package foreign

import (
	"path/filepath"
	"runtime"
	"testing"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

// runInHost publishes to a new host that has no Ansible, and returns it and a way to run its agent.
func runInHost(t *testing.T, f *rig.Fleet, options testhost.Options) (*testhost.Host, func() *rig.Process) {
	t.Helper()
	options.ReadOnly = []string{string(programs)}
	host := testhost.Start(t, options)
	host.Shell("cp " + programs.Agent() + " /usr/bin/; krikri-agent enroll " + f.Token("web1"))
	f.Controller("publish", "-i", "inventory", "site.yml").Expect(0)
	return host, func() *rig.Process { return rig.Start(t, host.Command(t.Context(), "krikri-agent", "run")) }
}

func TestAGoPluginUnderBecome(t *testing.T) {
	f := fleet(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  become: true
  become_user: nobody
  tasks:
    - greet: {path: /tmp/greeting, mode: "0640"}
    - {greet: {path: /etc/greeting}, register: refused, ignore_errors: true}
    - assert: {that: refused is failed}
-- library/README.md --
`)
	inExample(t, "build", "-o", filepath.Join(f.Project, "library/greet.krikri-"+runtime.GOARCH), ".")
	host, run := runInHost(t, f, testhost.Options{Bare: true})
	run().Expect(0, "ok=3    changed=1 ", "ignored=1")
	run().Expect(0, "ok=3    changed=0 ")
	if got := host.Shell("stat -c '%U %a' /tmp/greeting; cat /tmp/greeting; test ! -e /etc/greeting"); got != "nobody 640\nhello" {
		t.Errorf("got %q", got)
	}
}

func TestPostgreSQLModulesAgainstAServer(t *testing.T) {
	f := withAnsible(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  become: true
  become_user: postgres
  tasks:
    - community.postgresql.postgresql_user: {name: app, password: secret, role_attr_flags: CREATEDB}
    - postgresql_db: {name: shop, owner: app}
`)
	host, run := runInHost(t, f, testhost.Options{})
	// The host shares this machine's ports, so the server listens on its socket only.
	host.Shell(`apt-get update -qq; export DEBIAN_FRONTEND=noninteractive
		apt-get install -y -qq --no-install-recommends postgresql-common python3-psycopg2
		echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf
		apt-get install -y -qq --no-install-recommends postgresql
		pg_createcluster --start -p 5432 -o listen_addresses= $(ls /usr/lib/postgresql) main`)
	run().Expect(0, "ok=2    changed=2 ")
	run().Expect(0, "ok=2    changed=0 ")
	const query = "select rolname, rolcreatedb from pg_database join pg_roles r on datdba = r.oid where datname = 'shop'"
	if got := host.Shell(`cd /; runuser -u postgres -- psql -Atc "` + query + `"`); got != "app|t" {
		t.Errorf("the owner of the database is %q, want app|t", got)
	}
}
