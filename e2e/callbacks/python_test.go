package callbacks

import (
	"os"
	"strings"
	"testing"

	"krikri/e2e/rig"
)

// plugin returns a callback plugin's file for an archive, given the body of its class.
func plugin(path, body string) string {
	return "-- " + path + " --\nimport os, sys, time\nfrom ansible.plugins.callback import CallbackBase\n" +
		"def note(*words):\n    with open('notes.txt', 'a') as notes:\n        print(*words, file=notes)\n" +
		"class CallbackModule(CallbackBase):\n    CALLBACK_VERSION = 2.0\n    CALLBACK_TYPE = 'notification'" + body
}

const twoTasks = `
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - {name: One, debug: {msg: one}}
    - {name: Two, debug: {msg: two}}
`

func TestAPluginGetsTheCallsThatAnsibleMakes(t *testing.T) {
	f := withAnsible(t, archive(t, "recorded"))
	configure(f, "callback_plugins = plugins")
	play(f, "site.yml").Expect(2)
	same(t, "the list of calls", recorded(f, "calls"), read(f, "calls.txt"))
}

func TestPluginsAreEnabledAndConfiguredAsInAnsible(t *testing.T) {
	f := withAnsible(t, `
-- inventory --
web1 colour=red
web2
-- roles/shop/tasks/main.yml --
- {name: Open, command: echo open}
- {name: Hide, command: echo hush-hush, no_log: true}
- {name: Hide each, debug: {var: item}, loop: [hush-hush], no_log: true}
-- site.yml --
- {hosts: all, gather_facts: false, roles: [shop]}
`+plugin("callback_plugins/sleeper.py", `
    CALLBACK_NEEDS_ENABLED = True
    def v2_playbook_on_start(self, playbook):
        note("sleeper")
`)+plugin("roles/shop/callback_plugins/watcher.py", `
    def v2_playbook_on_play_start(self, play):
        known = play.get_variable_manager().get_vars(play=play)
        note("vars", known["build"], known["hostvars"]["web1"]["colour"])
    def v2_playbook_on_task_start(self, task, is_conditional):
        note("start", task.get_name(), task.args, task.loop)
    def v2_runner_on_ok(self, result):
        note("ok", result.host.name, result.result.get("stdout"), result.task.args)
        raise ValueError("out of ink")
    def v2_on_any(self, *given, **named):
        for each in given:
            note("any", getattr(each, "result", ""))
`))
	configure(f, "callbacks_enabled = community.general.log_plays, profile_roles", "[callback_log_plays]", "log_folder = logs")
	watch(f, "web1", "web2")
	got := play(f, "site.yml", "-e", "build=7").Expect(0, "ROLES RECAP", "\nshop ---",
		"[WARNING]: Callback dispatch 'v2_runner_on_ok' failed for plugin 'watcher': out of ink")
	lacks(t, got.Stderr, "no effect")
	notes := read(f, "notes.txt")
	holds(t, notes, "vars 7 red\n", "ok web1 open", "ok web2 open", "ok web2 None {}", "'censored'")
	if count := strings.Count(notes, "start shop : Open"); count != 1 {
		t.Errorf("the task has started %d times:\n%s", count, notes)
	}
	holds(t, read(f, "logs/web2"), "site.yml - Open - command - OK - ", `"stdout": "open"`, "Hide each - debug - OK")
	lacks(t, notes+read(f, "logs/web2"), "hush-hush", "sleeper")
}

func TestAStdoutCallbackInPythonPrintsTheRun(t *testing.T) {
	f := withAnsible(t, archive(t, "recorded")+`
-- callback_plugins/mine.py --
DOCUMENTATION = """
name: mine
short_description: the default one
description: It prints as the default one does.
extends_documentation_fragment: [default_callback, result_format_callback]
"""
from ansible.plugins.callback import default
class CallbackModule(default.CallbackModule):
    def v2_playbook_on_start(self, playbook):
        self._display.display("mine")
`)
	native := play(f, "site.yml").Expect(2)
	configure(f, "stdout_callback = mine")
	same(t, "the output", "mine\n"+native.Stdout, play(f, "site.yml").Expect(2).Stdout)
}

func TestTheConsoleTakesOverFromAPluginThatDies(t *testing.T) {
	f := withAnsible(t, twoTasks+plugin("callback_plugins/frail.py", `
    CALLBACK_TYPE = "stdout"
    def v2_playbook_on_task_start(self, task, is_conditional):
        if task.name == "Two":
            os._exit(7)
        self._display.display("frail saw " + task.name)
`))
	configure(f, "stdout_callback = fraill")
	lacks(t, play(f, "site.yml").Expect(1, "cannot use the callback 'fraill'", "Could not load").Stdout, "PLAY")
	configure(f, "stdout_callback = frail")
	got := play(f, "site.yml").Expect(0, "frail saw One", "TASK [Two]", "ok=2",
		"goes on without the callback plugins in Python, after their call of v2_playbook_on_task_start: Python has ended (exit status 7)")
	lacks(t, got.Stdout, "TASK [One]")
}

var hangs = plugin("callback_plugins/stuck.py", `
    def v2_runner_on_ok(self, result):
        note(os.getpid())
        time.sleep(600)
`)

func awaitEnd(t *testing.T, f *rig.Fleet) {
	t.Helper()
	pid := strings.TrimSpace(read(f, "notes.txt"))
	if pid == "" {
		t.Fatal("the plugin was not called")
	}
	rig.Await(t, "Python has ended", func() bool {
		status, err := os.ReadFile("/proc/" + pid + "/status")
		return err != nil || strings.Contains(string(status), "zombie")
	})
}

func TestTheRunGoesOnWithoutAPluginThatHangs(t *testing.T) {
	f := withAnsible(t, twoTasks+hangs)
	play(f, "site.yml", "--callback-timeout", "2s").Expect(0, "ok=2", "after their call of v2_runner_on_ok: Python has not answered in 2s")
	awaitEnd(t, f)
}

func TestPythonDoesNotOutliveAKilledController(t *testing.T) {
	f := withAnsible(t, twoTasks+hangs)
	running := play(f, "site.yml")
	rig.Await(t, "the plugin hangs", func() bool { return strings.HasSuffix(read(f, "notes.txt"), "\n") })
	running.Kill()
	awaitEnd(t, f)
}

var ledger = plugin("callback_plugins/ledger.py", `
    def v2_playbook_on_start(self, playbook):
        note("playbook", playbook._file_name)
    def v2_playbook_on_play_start(self, play):
        note("play", play.get_name(), play.get_variable_manager().extra_vars)
    def v2_runner_on_ok(self, result):
        note("ok", result.host.name, result.task.get_name(), result.result.get("msg", result.result.get("censored")))
    def v2_runner_on_failed(self, result, ignore_errors=False):
        note("failed", result.host.name, result.result["msg"])
    def v2_runner_on_unreachable(self, result):
        note("unreachable", result.host.name, result.result["msg"])
    def v2_playbook_on_stats(self, stats):
        note("stats", stats.ok, stats.failures, stats.dark)
`)

func TestExecHasCallbacksOnlyWithBinAnsibleCallbacks(t *testing.T) {
	f := withAnsible(t, ledger)
	exec := func() rig.Result {
		return f.Controller("exec", "all", "-i", "inventory", "--playbook-dir", ".", "-m", "debug", "-a", "msg=hello").Expect(0)
	}
	configure(f, "stdout_callback = oneline", "callbacks_enabled = timer")
	same(t, "the output", "h1 | SUCCESS => {\n    \"msg\": \"hello\"\n}\n", exec().Stdout)
	same(t, "the notes", "", read(f, "notes.txt"))

	configure(f, "stdout_callback = oneline", "callbacks_enabled = timer", "bin_ansible_callbacks = true")
	holds(t, exec().Stdout, `h1 | SUCCESS => {    "changed": false,    "msg": "hello"}`, "Playbook run took")
	same(t, "the notes", "playbook __adhoc_playbook__\nplay Ansible Ad-Hoc {}\nok h1 debug hello\nstats {'h1': 1} {} {}\n", read(f, "notes.txt"))
}

func TestPublishWaitTellsWhatReportsHold(t *testing.T) {
	f := withAnsible(t, ledger+`
-- inventory --
web1
web2
absent
-- password --
open
-- secrets.yml --
token: tell-nobody
-- site.yml --
- name: Deploy
  hosts: all
  gather_facts: false
  tasks:
    - {name: Greet, debug: {msg: "build {{ build }}"}}
    - {name: Show, debug: {msg: "{{ token }}"}}
- name: Check
  hosts: web2
  gather_facts: false
  tasks:
    - fail: {msg: broken}
`)
	configure(f, "callbacks_enabled = profile_tasks, junit", "vault_password_file = password")
	f.Controller("vault", "encrypt", "secrets.yml").Expect(0)
	watch(f, "web1", "web2")
	running := f.Controller("publish", "-i", "inventory", "site.yml", "-e", "build=7", "-e", "@secrets.yml", "--limit", "web*", "--wait")
	running.Expect(2, "TASKS RECAP", "\nGreet ---")
	same(t, "the notes", `playbook site.yml
play Deploy {}
ok web1 Greet build 7
ok web1 Show (hidden, because the task used a secret)
ok web2 Greet build 7
ok web2 Show (hidden, because the task used a secret)
play Check {}
failed web2 broken
stats {'web1': 2, 'web2': 2} {'web2': 1} {}
`, read(f, "notes.txt"))
	holds(t, junitFile(t, f), `name="[web2] Check: fail"`, `errors="1"`)

	f.Controller("publish", "-i", "inventory", "site.yml", "-e", "build=7", "-e", "@secrets.yml", "--limit", "absent", "--wait", "--wait-for", "100ms").Expect(4)
	holds(t, read(f, "notes.txt"), "unreachable absent it is not enrolled\nstats {} {} {'absent': 1}\n")
}
