//go:build hosts

package control

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/e2e/rig"
	"krikri/e2e/testhost"
)

// fleetWithUsers runs a fleet of one host, h1, within a test host that has some users.
func fleetWithUsers(t *testing.T) (*rig.Fleet, *testhost.Host) {
	t.Helper()
	t.Parallel()
	home := rig.TempDir(t)
	host := testhost.Start(t, testhost.Options{Offline: true, Writable: []string{home}, ReadOnly: []string{string(programs)}})
	host.Shell(`
useradd -m -s /bin/bash ada
useradd -m -s /bin/bash -u 2002 deploy
chmod 755 /home/deploy
useradd -m -s /usr/sbin/nologin service
echo 'echo Welcome; read -r answer; umask 027; export PROFILE=ada PATH=$HOME/tools:/usr/bin:/bin' >>/home/ada/.profile
echo 'export PROFILE=root' >>/root/.profile`)
	machine := func(dir string, env []string, argv ...string) *exec.Cmd {
		return host.CommandIn(t.Context(), dir, slices.Concat([]string{"env", "-i"}, env, argv)...)
	}
	f := rig.NewFleetApart(t, programs, machine, home)
	f.Write("-- inventory --\nh1\n")
	f.Enrol("h1")
	return f, host
}

// The wanted values are those of sudo and su on Debian. $AGENT stands for the environment
// of the user who runs them.
func TestBecomeActsAsSudoAndSuDo(t *testing.T) {
	f, host := fleetWithUsers(t)
	const report = `echo "$(id -un) $USER $HOME $PWD ${PATH%%:*} $(umask) profile=$PROFILE by=$SUDO_USER kept=$AGENT$KRIKRI_STATE_DIR" >>/tmp/report`
	const login = "ada ada /home/ada /home/ada /home/ada/tools 0027 profile=ada "
	agentsHome := f.Home("h1")
	cases := []struct{ keywords, want string }{
		{"become_user: ada", "ada ada /home/ada /home/ada /usr/local/sbin 0022 profile= by=root kept="},
		{"become_user: ada, become_flags: -i", login + "by=root kept="},
		{"become_user: ada, become_flags: -i, async: 60, poll: 1", login + "by=root kept="},
		{"become_user: ada, vars: {ansible_become_flags: --login --preserve-env=AGENT}", login + "by=root kept=h1"},
		{"become_user: ada, become_flags: -E", "ada ada " + agentsHome + " " + agentsHome + " /usr/local/sbin 0022 profile= by=root kept=h1"},
		{"become_user: ada, become_flags: -E -H", "ada ada /home/ada /home/ada /usr/local/sbin 0022 profile= by=root kept=h1"},
		{"become_user: ada, become_method: su", "ada ada /home/ada /home/ada /usr/sbin 0022 profile= by= kept=h1"},
		{"become_user: ada, become_method: su, become_flags: '-'", login + "by= kept="},
		{"become_user: ada, become_method: su, become_flags: -m", "ada root " + agentsHome + " " + agentsHome + " /usr/sbin 0022 profile= by= kept=h1"},
		{"become_user: ada, become_method: su, become_exe: sudo su -", login + "by= kept="},
		{"become_user: service, become_method: su, become_flags: -s /bin/sh", "service service /home/service /home/service /usr/sbin 0022 profile= by= kept=h1"},
		{"become_user: ada, become_method: doas", "ada ada /home/ada /home/ada /bin 0022 profile= by= kept="},
		{"become_user: ada, remote_user: deploy", "ada ada /home/ada /home/deploy /usr/local/sbin 0022 profile= by=deploy kept="},
		{"remote_user: deploy, become_flags: -i", "root root /root /root /usr/local/sbin 0022 profile=root by=deploy kept="},
		{"become_user: ada, remote_user: ada, become_flags: -i", "ada ada /home/ada /home/ada /usr/local/sbin 0022 profile= by= kept="},
	}
	tasks := make([]string, 0, len(cases))
	want := make([]string, 0, len(cases))
	for _, c := range cases {
		tasks = append(tasks, fmt.Sprintf("    - {shell: %q, %s}\n", report, c.keywords))
		want = append(want, c.want)
	}
	f.Write("-- site.yml --\n- hosts: all\n  gather_facts: false\n  become: true\n  tasks:\n" + strings.Join(tasks, ""))
	publishInventoryAndSite(f).Expect(0)
	for range 2 {
		host.Shell("rm -f /tmp/report; install -m 666 /dev/null /tmp/report")
		f.Agent("h1", "run").Expect(0)
		got := strings.Split(strings.TrimSpace(host.Shell("cat /tmp/report")), "\n")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	}
}

func TestALoginReadsTheProfileAsItThenIs(t *testing.T) {
	f, host := fleetWithUsers(t)
	f.Write(`
-- ansible.cfg --
[privilege_escalation]
become = true
become_user = ada
become_flags = -i
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - lineinfile: {path: .profile, line: export TOOL=installed}
    - command: printenv TOOL
      register: tool
      changed_when: false
    - copy: {content: "{{ tool.stdout }}", dest: ~/tool}
    - {ping: , become_user: service, ignore_errors: true}
`)
	publishInventoryAndSite(f).Expect(0)
	f.Agent("h1", "run").Expect(0, "changed=2", "ignored=1", "This account is currently not available")
	f.Agent("h1", "run").Expect(0, "changed=0")
	if got := strings.Fields(host.Shell("stat -c '%U %a' /home/ada/tool; cat /home/ada/tool")); !slices.Equal(got, []string{"ada", "640", "installed"}) {
		t.Errorf("the file's owner, mode and content are %q", got)
	}
}
