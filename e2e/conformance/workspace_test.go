package conformance

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// machine is where a test's programs run, with an empty folder as the operator's home.
type machine struct {
	command rig.Machine
	home    string
}

func thisMachine(t *testing.T) machine {
	return machine{home: rig.TempDir(t), command: func(dir string, env []string, argv ...string) *exec.Cmd {
		return rig.ThisMachine(dir, env, append([]string{"sh", "-c", `umask 022; exec "$@"`, "sh"}, argv...)...)
	}}
}

// changes says what is taken out of a case that is there only because Ansible
// recorded it with its own machine as every host.
type changes struct {
	// connection turns each local connection into ssh.
	connection bool
	// playbookDir turns each "{{ playbook_dir }}" into the hosts' folder. The cases
	// use it for the paths that their modules work on, and a host that Ansible
	// reaches by ssh has no such folder. Within a larger expression it stays.
	playbookDir bool
}

const playbookDir = "{{ playbook_dir }}"

// localConnection matches the keyword and the variable, in INI, YAML and JSON, also within a script's quotes.
var localConnection = regexp.MustCompile(`(connection\\?"?[=:] ?\\?"?)local\b`)

// workspace is a case's files on a machine.
type workspace struct {
	machine
	t *testing.T
	// project is the operator's folder of the case.
	project string
	// hostsFolder stands in for playbook_dir, and is empty if the case has no use for
	// it. It starts with the project's files. All hosts share it, as in the recording.
	hostsFolder string
	hasState    bool
}

// newWorkspace writes a case's files, and runs its setup.sh.
func newWorkspace(t *testing.T, c recorded, on machine, change changes) *workspace {
	t.Helper()
	w := &workspace{machine: on, t: t, project: filepath.Join(on.home, "case"), hasState: c.inputs["state.sh"] != ""}
	files := map[string]string{}
	for name, text := range c.inputs {
		if change.connection {
			text = localConnection.ReplaceAllString(text, "${1}ssh")
		}
		if change.playbookDir && strings.Contains(text, playbookDir) {
			w.hostsFolder = filepath.Join(on.home, "managed")
			text = strings.ReplaceAll(text, playbookDir, w.hostsFolder)
		}
		files[name] = text
	}
	rig.WriteFiles(t, w.project, files)
	if files["setup.sh"] != "" {
		w.start(w.project, "sh", "-e", "setup.sh").Expect(0)
	}
	if w.hostsFolder != "" {
		w.start(w.project, "cp", "-a", w.project, w.hostsFolder).Expect(0)
	}
	return w
}

// start starts a command as the operator.
func (w *workspace) start(dir string, argv ...string) *rig.Process {
	w.t.Helper()
	return rig.Start(w.t, w.command(dir, rig.Env(w.home), argv...))
}

// run runs a program as the operator, in the project.
func (w *workspace) run(program string, args ...string) rig.Result {
	w.t.Helper()
	return w.start(w.project, append([]string{program}, args...)...).Wait()
}

// answer returns a command's result with the end state, in the form of a recording.
func (w *workspace) answer(r rig.Result) answer {
	w.t.Helper()
	a := w.output(r)
	a.State = w.state()
	return a
}

// output is answer without the end state.
func (w *workspace) output(r rig.Result) answer {
	return answer{RC: fmt.Sprintln(r.Code), Stdout: w.normalised(r.Stdout), Stderr: w.normalised(r.Stderr)}
}

// state runs state.sh where the hosts have worked, or else in the project.
func (w *workspace) state() string {
	w.t.Helper()
	if w.hostsFolder != "" {
		return w.stateIn(w.hostsFolder)
	}
	return w.stateIn(w.project)
}

func (w *workspace) stateIn(dir string) string {
	w.t.Helper()
	if !w.hasState {
		return ""
	}
	return w.normalised(w.start(dir, "sh", filepath.Join(w.project, "state.sh")).Wait().Stdout)
}

// normalised names the project as the recordings do, whether text has the
// operator's path for it, a host's copy, or the hosts' folder.
func (w *workspace) normalised(text string) string {
	hostsCopy := regexp.MustCompile(regexp.QuoteMeta(w.home) + `/[^\s"',:\\]*?` + regexp.QuoteMeta(w.project))
	text = hostsCopy.ReplaceAllLiteralString(text, w.project)
	if w.hostsFolder != "" {
		text = strings.ReplaceAll(text, w.hostsFolder, w.project)
	}
	return masked(strings.NewReplacer(w.project, "<case>", w.home, "<home>").Replace(text))
}
