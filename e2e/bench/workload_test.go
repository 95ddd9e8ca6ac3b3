package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

var programs rig.Programs

func TestMain(m *testing.M) { rig.Main(m, &programs) }

// A workload is one desired state, as a playbook and as a CFEngine policy.
type workload struct {
	root            string // the folder that it manages
	tasks, promises strings.Builder
}

const ports = "[8000, 8001, 8002, 8003, 8004, 8005, 8006, 8007, 8008, 8009, 8010, 8011, 8012, 8013, 8014, 8015, 8016, 8017, 8018, 8019]"

func (w *workload) task(format string, args ...any) {
	fmt.Fprintf(&w.tasks, "    - "+format+"\n", args...)
}

func (w *workload) promise(path, mode, attributes string) {
	fmt.Fprintf(&w.promises, "    %q create => \"true\", perms => mode(%q)%s;\n", path, mode, attributes)
}

// files returns a workload of so many resources: folders, fixed files, templates and lines in equal parts.
func files(root string, resources int) *workload {
	w := &workload{root: root}
	for i := range resources / 4 {
		dir := fmt.Sprintf("%s/app%d", root, i)
		w.task(`file: {path: %s, state: directory, mode: "0755", owner: "%d"}`, dir, os.Getuid())
		w.promise(dir+"/.", "755", "")
		w.task(`copy: {dest: %s/fixed, content: "fixed %d\n", mode: "0644"}`, dir, i)
		w.promise(dir+"/fixed", "644", fmt.Sprintf(`, content => "fixed %d$(const.n)"`, i))
		w.task(`{template: {src: app.j2, dest: %s/app.conf, mode: "0640"}, vars: {app: %d}}`, dir, i)
		w.promise(dir+"/app.conf", "640", fmt.Sprintf(`, edit_template => "$(this.promise_dirname)/app.mustache", template_method => "mustache",`+
			` template_data => '{"app": %d, "host": "$(sys.uqhost)", "ports": %s}'`, i, ports))
		w.task(`lineinfile: {path: %s/limits, line: limit%d=%[2]d, create: true, mode: "0644"}`, dir, i)
		w.promise(dir+"/limits", "644", fmt.Sprintf(`, edit_line => line("limit%d=%[1]d")`, i))
	}
	return w
}

// withHost adds 30 tasks on packages, accounts, services and guarded commands.
func (w *workload) withHost() *workload {
	for name := range strings.FieldsSeq("bash coreutils dpkg grep gzip login procps sed sudo tar") {
		w.task("apt: {name: %s}", name)
	}
	for i, unit := range strings.Fields("dbus systemd-journald systemd-logind systemd-user-sessions systemd-tmpfiles-setup") {
		w.task("group: {name: bench%d}", i)
		w.task("user: {name: bench%d, group: bench%[1]d, shell: /bin/sh, create_home: false}", i)
		w.task("service: {name: %s, state: started}", unit)
		w.task("command: {cmd: touch %s/stamp%d, creates: %[1]s/stamp%[2]d}", w.root, i)
	}
	return w
}

// loop returns a workload of one task over so many folders.
func loop(root string, items int) *workload {
	w := &workload{root: root}
	w.task(`{file: {path: "%s/{{ item }}", state: directory}, loop: "{{ range(%d) | list }}"}`, root, items)
	return w
}

func (w *workload) write(t testing.TB, dir string) {
	t.Helper()
	rig.WriteFiles(t, dir, map[string]string{
		"site.yml":     "- hosts: all\n  vars: {ports: " + ports + "}\n  tasks:\n" + w.tasks.String(),
		"app.j2":       "app {{ app }} on {{ ansible_facts.hostname }}\n{% for port in ports %}\nlisten {{ port }}\n{% endfor %}\n",
		"app.mustache": "app {{app}} on {{host}}\n{{#ports}}\nlisten {{.}}\n{{/ports}}\n",
		"promises.cf": "bundle agent main {\n  files:\n" + w.promises.String() + "}\n" +
			`body perms mode(m) { mode => "$(m)"; owners => { "root" }; rxdirs => "false"; }` + "\n" +
			`bundle edit_line line(text) { insert_lines: "$(text)"; }` + "\n",
	})
}

func TestTheWorkloadsConverge(t *testing.T) {
	f := rig.NewFleet(t, programs)
	f.Enrol("h")
	root := filepath.Join(f.Dir, "managed")
	for w, recap := range map[*workload]string{files(root, 8): "ok=9    changed=8 ", loop(root, 3): "ok=2    changed=1 "} {
		w.write(t, f.Project)
		f.Controller("publish", "-i", "h,", "site.yml").Expect(0)
		f.Agent("h", "run").Expect(0, recap)
		f.Agent("h", "run").Expect(0, "changed=0 ")
	}
	if got := f.Read("managed/app1/limits") + f.Read("managed/app1/app.conf"); !strings.HasPrefix(got, "limit1=1\napp 1 on ") || !strings.HasSuffix(got, "listen 8019\n") {
		t.Errorf("the files hold %q", got)
	}
}
