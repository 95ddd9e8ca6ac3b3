package actions_test

import (
	"testing"

	"krikri/controller/publish/shares"
	"krikri/e2e/inprocess"
)

// hostWith returns a host that is to run the given tasks, a list in YAML's flow style
// without its brackets. files holds the project's other files, as txtar.
func hostWith(t *testing.T, tasks, files string) *inprocess.Host {
	t.Helper()
	site := inprocess.OnePlay("tasks: [" + tasks + "]")
	return inprocess.Publish(t, inprocess.Project{Files: site + files, Options: shares.Options{Localhost: "each"}}).Host("web1")
}

// rendered runs tasks, and returns what an expression gives after them.
func rendered(t *testing.T, tasks, files, expression string) string {
	t.Helper()
	host := hostWith(t, tasks+`, command: "{{ (`+expression+`) | string }}"`, files)
	host.Run()
	if len(host.Commands) == 0 {
		t.Fatalf("a task has failed: %s", host.Failures())
	}
	return host.Commands[len(host.Commands)-1]
}
