package control

import (
	"strings"
	"testing"

	"krikri/e2e/rig"
)

func TestTheDebuggerMendsATaskOnEachHostInTurn(t *testing.T) {
	onBothKindsOfHost(t, `
-- site.yml --
- hosts: all
  gather_facts: false
  vars: {settings: {folder: missing, text: "of {{ inventory_hostname }}"}}
  tasks:
    - name: Write
      copy: {content: "{{ settings.text }}", dest: "{{ out }}/{{ settings.folder }}/{{ inventory_hostname }}", validate: "false %s"}
      debugger: on_failed
      notify: Tell
    - debug: {msg: "still {{ settings.folder }}"}
  handlers:
    - name: Tell
      debug: msg=told
`, func(t *testing.T, f *rig.Fleet) {
		run := playOnTerminal(t, f).await("fatal: [a]").await("[a] TASK: Write ")
		run.command("p task_vars['settings']['text']").await("'of {{ inventory_hostname }}'\n")
		run.command("p result._result['failed']").await("True\n")
		run.command("p task_vars['hostvars']").await("***")
		run.command("p task_vars").await("'inventory_hostname': 'a',\n")
		run.command("task_vars['settings']['folder'] = '.'").command("u")
		run.command("p task.args['dest']").await(f.Dir + "/./a'\n")
		run.command("del task.args['validate']").command("redo").await("changed: [a]")

		run.await("fatal: [b]").await("[b] TASK: Write ")
		run.command("task.args['dest'] = task_vars['out'] ~ '/b'").command("task.args['content'] = '{{ 6 * 7 }}'")
		run.command("del task.args['validate']").command("r").await("changed: [b]")
		run.await("still missing").await("RUNNING HANDLER [Tell]")
		screen := run.exits(0)
		if got := f.Read("a") + "|" + f.Read("b"); got != "of a|{{ 6 * 7 }}" {
			t.Errorf("the hosts have written %q", got)
		}
		if strings.Count(screen, "ok=3    changed=1    unreachable=0    failed=0") != 2 {
			t.Errorf("the failures that were mended count in:\n%s", screen)
		}
	})
}

func TestTheDebuggerLeadsAnEnrolledHostToNoOtherFileOfTheOperators(t *testing.T) {
	t.Parallel()
	f := watchingPair(t, `
-- site.yml --
- hosts: a
  gather_facts: false
  tasks:
    - {copy: {src: "{{ out }}/first", dest: "{{ out }}/a"}, debugger: always}
`)
	rig.WriteFiles(t, f.Dir, map[string]string{"first": "first", "second": "second"})
	run := playOnTerminal(t, f).command("task.args['src'] = task_vars['out'] ~ '/second'").command("r")
	run.await("fatal: [a]").command("c").exits(2)
	if got := f.Read("a"); got != "first" {
		t.Errorf("the host has copied %q", got)
	}
}

func TestWhenTheDebuggerOpens(t *testing.T) {
	onBothKindsOfHost(t, `
-- site.yml --
- hosts: a
  gather_facts: false
  tasks:
    - {name: Plain, debug: }
    - {name: Always, debug: , debugger: always, changed_when: true, notify: Handler}
    - meta: flush_handlers
    - {name: Skipped, debug: , debugger: on_skipped, when: false}
    - {name: Ignored, fail: , debugger: on_failed, ignore_errors: true}
    - block:
        - include_tasks: inner.yml
      rescue:
        - {name: Rescue, debug: }
      debugger: on_failed
  handlers:
    - {name: Handler, debug: , debugger: always}
- hosts: a
  gather_facts: false
  strategy: debug
  tasks:
    - block: [{name: Never, fail: , debugger: never}]
      rescue: [{name: Strategy, fail: }]
-- inner.yml --
- {name: Included, fail: }
`, func(t *testing.T, f *rig.Fleet) {
		run := playOnTerminal(t, f)
		for _, task := range []string{"TASK: Always", "HANDLER: Handler", "TASK: Skipped", "TASK: Included", "TASK: Strategy"} {
			run.await("[a] " + task + " ").command("c")
		}
		screen := run.exits(2)
		if strings.Count(screen, "(debug)> ") != 5 || strings.Count(screen, "fatal: [a]") != 4 || !strings.Contains(screen, "rescued=2") {
			t.Errorf("want five prompts, and each failure once, in:\n%s", screen)
		}
	})
}

func TestQuittingTheDebuggerEndsTheRun(t *testing.T) {
	onBothKindsOfHost(t, `
-- ansible.cfg --
[defaults]
enable_task_debugger = true
-- site.yml --
- hosts: all
  gather_facts: false
  tasks:
    - fail:
      when: inventory_hostname == 'a'
    - copy: {content: dropped, dest: "{{ out }}/{{ inventory_hostname }}"}
`, func(t *testing.T, f *rig.Fleet) {
		playOnTerminal(t, f).command("help").await("update_task").command("quit").await("User interrupted execution").exits(99)
		wantDropped(t, f, "")
		f.Controller("play", "-i", "inventory", "site.yml").Expect(2, "The task debugger is not opened")
	})
}

func TestTheDebuggerCannotChangeWhatADelegateRuns(t *testing.T) {
	t.Parallel()
	f := watchingPair(t, `
-- site.yml --
- hosts: a
  gather_facts: false
  debugger: on_failed
  tasks:
    - {command: "false", delegate_to: b}
`)
	run := playOnTerminal(t, f).command("task.args['_raw_params'] = 'true'").await("***cannot change a delegated task")
	run.command("r").await("fatal: [a -> b]").command("c").exits(2)
}
