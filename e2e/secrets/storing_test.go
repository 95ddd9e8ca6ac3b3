package secrets

import (
	"fmt"
	"strings"
	"testing"
)

// newStoringSite publishes the rest of a play for web1, which has the vaulted variable password.
func newStoringSite(t *testing.T, keywords string) *site {
	s := newSite(t, "-- inventory --\nweb1\n-- site.yml --\n- hosts: all\n  gather_facts: false"+keywords, "web1")
	s.vault("group_vars/all.yml", "password: "+dbPassword)
	s.publish().Expect(0)
	return s
}

// runQuietly runs web1, and checks that neither its -q line nor anything stored has the password.
func (s *site) runQuietly(exitCode int) {
	s.t.Helper()
	if line := s.Agent("web1", "run", "-q").Expect(exitCode, "site").String(); strings.Contains(line, dbPassword) {
		s.t.Errorf("the -q line shows the password: %s", line)
	}
	s.wantNotStored([]string{"web1"}, dbPassword)
}

func TestAFailureWithASecretKeepsItsReason(t *testing.T) {
	s := newStoringSite(t, `
  tasks:
    - copy: {content: "{{ password }}", dest: $FLEET/absent/conf}
`)
	s.runQuietly(2)
	s.Controller("recap", "web1").Expect(0, "does not exist")
}

func TestASentVariableIsNotStored(t *testing.T) {
	s := newSite(t, `
-- site.yml --
- hosts: web
  gather_facts: false
  tasks:
    - command: "false --password={{ lookup('env', 'PASSWORD') }}"
`, "web1")
	s.environment = []string{"PASSWORD=" + dbPassword}
	s.publish("--env", "PASSWORD").Expect(0)
	s.runQuietly(2)
	s.Agent("web1", "log").Expect(0, "--password="+dbPassword)
}

func TestASecretThatIsReadBackIsNotStored(t *testing.T) {
	for name, reading := range map[string]string{
		"in a diff":     `{lineinfile: {path: $FLEET/conf, line: port=1}, diff: true}`,
		"through slurp": `{block: [{slurp: {src: $FLEET/conf}, register: read}, debug: {var: read}, debug: {msg: "{{ read.content | b64decode }}"}]}`,
		"in a failure":  `{shell: 'echo "bad line: $(cat $FLEET/conf)" >&2; exit 1', ignore_errors: true}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newStoringSite(t, `
  tasks:
    - copy: {content: "password={{ password }}\n", dest: $FLEET/conf}
    - `+reading+"\n")
			s.Agent("web1", "run").Expect(0, "password="+dbPassword)
			s.wantNotStored([]string{"web1"}, dbPassword)
		})
	}
}

func TestIncludedVariablesAreNotStoredWhenVerbose(t *testing.T) {
	s := newSite(t, "-- site.yml --\n- {hosts: web, gather_facts: false, tasks: [include_vars: included.yml]}\n", "web1")
	s.vault("vars/included.yml", "password: "+dbPassword)
	s.publish("-v").Expect(0)
	s.Agent("web1", "run", "-v").Expect(0, `ok: [web1] => {"censored"`)
	s.wantNotStored([]string{"web1"}, dbPassword)
}

func TestTheHostsOwnLogIsUnmaskedAndSealed(t *testing.T) {
	s := newStoringSite(t, `
  tasks:
    - fail: {msg: "cannot log in with {{ password }}"}
`)
	s.runQuietly(2)
	s.Controller("recap", "web1").Expect(0, "cannot log in with ********")
	s.Agent("web1", "log").Expect(0, "cannot log in with "+dbPassword)
}

func TestANameThatIsMadeOfASecretIsNotStored(t *testing.T) {
	for name, tasks := range map[string]string{
		"a task":  `{name: "Use {{ password }}", fail: }`,
		"a group": `{group_by: {key: "users_{{ password }}"}}, {debug: {var: group_names}}, fail: `,
		"a fact":  `{set_fact: {"known_{{ password }}": true, cacheable: true}}, fail: `,
	} {
		t.Run(name, func(t *testing.T) {
			// The password is one that may stand in the name of a group or a variable.
			const password = "correcthorsebattery"
			s := newSite(t, fmt.Sprintf("-- site.yml --\n- {hosts: web, gather_facts: false, tasks: [%s]}\n", tasks), "web1")
			s.vault("group_vars/all.yml", "password: "+password)
			s.publish().Expect(0)
			if line := s.Agent("web1", "run", "-q").Expect(2).String(); strings.Contains(line, password) {
				t.Errorf("the -q line shows the password: %s", line)
			}
			s.Controller("recap", "web1").Expect(0, "Failed as requested")
			s.wantNotStored([]string{"web1"}, password)
		})
	}
}

func TestAPendingHandlersNameIsNotStored(t *testing.T) {
	s := newStoringSite(t, `
  tasks:
    - {command: "true", notify: "Restart with {{ password }}"}
    - fail:
  handlers:
    - {name: "Restart with {{ password }}", ping: }
`)
	s.runQuietly(2)
	if listed := s.Controller("hosts", "--json").Expect(0, "Restart with").Stdout; strings.Contains(listed, dbPassword) {
		t.Errorf("the list of hosts shows the password: %s", listed)
	}
}

func TestTheFileOfAnAsyncJobIsSealed(t *testing.T) {
	s := newStoringSite(t, `
  vars: {ansible_async_dir: $FLEET/jobs}
  tasks:
    - {command: "echo {{ password }}", async: 60, poll: 0, register: started}
    - async_status: {jid: "{{ started.ansible_job_id }}"}
      register: job
      until: job.finished
      retries: 60
      delay: 1
    - copy: {content: "{{ job.stdout }}", dest: $FLEET/conf}
`)
	s.runQuietly(0)
	s.wantFile("conf", dbPassword)
	jobs := evidence{}
	s.addFolder(jobs, s.Dir+"/jobs")
	if places := jobs.showing(dbPassword); len(jobs) == 0 || places != nil {
		t.Errorf("of %d files of jobs, these show the password: %q", len(jobs), places)
	}
}

func TestGitIsNotGivenAPasswordAsAnArgument(t *testing.T) {
	s := newStoringSite(t, `
  tasks:
    - git: {repo: "https://deploy:{{ password }}@127.0.0.1/app.git", dest: $FLEET/clone, executable: $FLEET/case/git}
-- git --
`+recordingProgram)
	s.runQuietly(2)
	if arguments := s.Read("case/git.arguments"); !strings.Contains(arguments, "127.0.0.1/app.git") || strings.Contains(arguments, dbPassword) {
		t.Errorf("want the repository and no password in the arguments: %q", arguments)
	}
}
