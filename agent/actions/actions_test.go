package actions_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"krikri/e2e/inprocess"
	"krikri/internal/value"
	"krikri/protocol/module"
)

func TestAssertNamesTheFirstConditionThatDoesNotHold(t *testing.T) {
	got := rendered(t, `{assert: {that: [1 == 1, 1 == 2, 1 == 3]}, register: r, ignore_errors: true}`, "", "r.assertion")

	inprocess.Same(t, "the assertion", got, "1 == 2")
}

func TestOnlyACacheableFactIsAmongTheFacts(t *testing.T) {
	got := rendered(t, `set_fact: {plain: 1}, set_fact: {kept: 2, cacheable: true}`, "", "plain, kept, ansible_facts")

	inprocess.Same(t, "the variables", got, "(1, 2, {'kept': 2})")
}

func TestIncludeVarsChoosesTheFilesOfAFolder(t *testing.T) {
	const files = `
-- settings/a.yml --
{a: 1, last: a}
-- settings/b.json --
{"b": 1, "last": "b"}
-- settings/deeper/c.yml --
{c: 1, last: c}
`
	for options, want := range map[string]string{
		"depth: 0":              "{'a': 1, 'last': 'c', 'b': 1, 'c': 1}",
		"depth: 1":              "{'a': 1, 'last': 'b', 'b': 1}",
		"files_matching: ^b":    "{'b': 1, 'last': 'b'}",
		"ignore_files: [a.yml]": "{'b': 1, 'last': 'c', 'c': 1}",
		"extensions: [json], ignore_unknown_extensions: true": "{'b': 1, 'last': 'b'}",
	} {
		t.Run(options, func(t *testing.T) {
			got := rendered(t, "include_vars: {dir: settings, name: all, "+options+"}", files, "all")

			inprocess.Same(t, "the variables", got, want)
		})
	}
}

func TestPackageAndServiceChooseAModule(t *testing.T) {
	facts := value.NewDict().Set("ansible_pkg_mgr", value.Str("apt")).Set("ansible_service_mgr", value.Str("systemd"))
	for tasks, want := range map[string][]string{
		`package: {name: a}`:                                     {"ansible.builtin.setup", "ansible.builtin.apt"},
		`setup: , package: {name: a}`:                            {"ansible.builtin.setup", "ansible.builtin.apt"},
		`package: {name: a, use: yum}`:                           {"ansible.builtin.dnf"},
		`{package: {name: a}, vars: {ansible_package_use: dnf}}`: {"ansible.builtin.dnf"},
		`service: {name: a}`:                                     {"ansible.builtin.setup", "ansible.builtin.systemd"},
		`service: {name: a, use: sysvinit}`:                      {"ansible.builtin.sysvinit"},
	} {
		t.Run(tasks, func(t *testing.T) {
			host := hostWith(t, tasks, "")
			host.Answer = func(*module.Call, module.Host) *module.Result { return new(module.Result).Set("ansible_facts", facts) }

			host.Run()

			var called []string
			for _, call := range host.Calls {
				called = append(called, call.Module)
				inprocess.Same(t, "whether the module is given use", call.Args.Has("use"), false)
			}
			inprocess.Same(t, "the modules", called, want)
		})
	}
}

func TestAModuleCanReadOnlyTheFileThatItsTaskNames(t *testing.T) {
	host := hostWith(t, `copy: {src: a, dest: /srv/}, copy: {src: b, dest: /srv/}`, "-- files/a --\nfirst\n-- files/b --\nsecond\n")
	var read []string
	host.Answer = func(_ *module.Call, agent module.Host) *module.Result {
		for _, name := range []string{"a", "b", "../files/a", "../files/b"} {
			if file, err := agent.Open(name); err == nil {
				text, _ := io.ReadAll(file)
				file.Close()
				read = append(read, string(text))
			}
		}
		return nil
	}

	host.Run()

	inprocess.Same(t, "what the two calls have read", read, []string{"first\n", "second\n"})
}

// fetchInto fetches a file to dest from a module that sends text, and completes the file or not.
func fetchInto(t *testing.T, dest, text string, complete bool) *inprocess.Host {
	t.Helper()
	host := hostWith(t, "fetch: {src: /etc/motd, flat: true, dest: "+dest+"}", "")
	host.Answer = func(_ *module.Call, agent module.Host) *module.Result {
		file, err := agent.Create("src")
		if err == nil {
			_, err = io.WriteString(file, text)
		}
		if err == nil && complete {
			err = file.Close()
		}
		if err != nil {
			t.Error(err)
		}
		if !complete {
			return module.Fail("the disk has failed")
		}
		return &module.Result{Changed: true}
	}
	host.Run()
	return host
}

func TestFetchReplacesAFileOnlyWithAWholeOne(t *testing.T) {
	dir := t.TempDir()
	dest := filepath.Join(dir, "motd")
	fetchInto(t, dest, "whole", true)

	fetchInto(t, dest, "ha", false).WantFailure("the disk has failed")

	stored, _ := os.ReadFile(dest)
	inprocess.Same(t, "the stored file", string(stored), "whole")
	entries, _ := os.ReadDir(dir)
	inprocess.Same(t, "the number of files", len(entries), 1)
}

func TestFetchStaysWithinItsFolder(t *testing.T) {
	host := hostWith(t, "fetch: {src: ../../escape, dest: "+t.TempDir()+"}", "")

	host.Run()

	host.WantFailure("Detected directory traversal")
	inprocess.Same(t, "the number of calls", len(host.Calls), 0)
}

func TestGroupByPutsTheHostInItsGroups(t *testing.T) {
	got := rendered(t, `group_by: {key: new group, parents: [outer]}`, "", "group_names | difference(['ungrouped']) | sort")

	inprocess.Same(t, "the groups", got, "['new-group', 'outer']")
}
