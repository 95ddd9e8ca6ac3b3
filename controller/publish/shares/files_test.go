package shares_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"krikri/controller/publish/shares"
)

// keyFile is the start of a private key. It is put together so that no scanner takes this file for one.
const keyFile = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\n"

// everyKind is a project with a plain file, and a private one of each kind.
const everyKind = `
-- .gitignore --
*.env
/roles/installed
-- files/keys/plain --
-- files/keys/heading.j2 --
-----BEGIN ` + `PRIVATE KEY-----
{{ key }}
-- files/keys/sealed vaulted --
-- files/keys/id --
` + keyFile + `
-- files/keys/app.env --
-- files/keys/web1.pem vaulted --
-- files/keys/web2/peer-web1.conf --
-- files/keys/db1.crt --
`

func onWeb(tasks string) string { return "-- site.yml --\n- {hosts: web, tasks: [" + tasks + "]}\n" }

func inKeys(names string) []string {
	return strings.Fields(strings.ReplaceAll(names, "@", "files/keys/"))
}

func TestAWildcardGivesAPrivateFileOnlyToTheHostThatItIsNamedAfter(t *testing.T) {
	got := setup{script: "git init -q", files: everyKind + onWeb(`{copy: {src: "keys/{{ ansible_hostname }}", dest: /x}}`)}.publish(t)

	got.wantFiles(t, "web1", inKeys("@heading.j2 @plain opened:@web1.pem")...)
	got.wantFiles(t, "web2", inKeys("@heading.j2 @plain @web2/peer-web1.conf")...)
}

func TestWithNoRepositoryNothingIsIgnored(t *testing.T) {
	got := setup{files: everyKind + onWeb(`{copy: {src: "keys/{{ ansible_hostname }}.env", dest: /x}}`)}.publish(t)

	got.wantFiles(t, "web1", "files/keys/app.env")
}

func TestALiteralFolderOrGlobNamesPrivateFiles(t *testing.T) {
	for tasks, want := range map[string]string{
		`{copy: {src: keys/, dest: /x}}`:                                "@app.env @db1.crt @heading.j2 @id @plain @web2/peer-web1.conf opened:@sealed opened:@web1.pem",
		`{copy: {src: "{{ item }}", dest: /x}, with_fileglob: keys/s*}`: "opened:@sealed",
		`{debug: {var: item}, with_fileglob: "keys/[ip]*"}`:             "@heading.j2 @id @plain opened:@web1.pem",
		`{stat: {path: files/keys}, delegate_to: localhost}`:            "",
		`{command: "cat {{ playbook_dir }}/files/keys/sealed"}`:         "@sealed",
	} {
		got := setup{script: "git init -q", files: everyKind + onWeb(tasks)}.publish(t)
		got.wantFiles(t, "web1", inKeys(want)...)
	}
}

func TestAPathInAResultBringsThePlainFilesOfTheRoles(t *testing.T) {
	got := setup{script: "git init -q", files: everyKind + `
-- roles/installed/tasks/main.yml --
- copy: {src: "{{ ansible_local.path }}", dest: /x}
-- roles/installed/extras/deep/a.conf --
-- roles/installed/extras/id --
` + keyFile + `
-- roles/unused/tasks/main.yml --
-- site.yml --
- {hosts: web2, roles: [installed]}
`}.publish(t)

	files := strings.Join(got.hosts["web2"].files, " ")
	if !strings.Contains(files, "installed/extras/deep/a.conf") || strings.Contains(files, "/id") || strings.Contains(files, "unused") {
		t.Errorf("the host gets %s", files)
	}
}

func TestVariablesThatAreNamedAfterAHostGoToThatHost(t *testing.T) {
	got := setup{files: `
-- vars/web1.yml vaulted --
token: token-of-web1
-- vars/web2.yml --
token: token-of-web2
-- vars/db1.yml --
token: token-of-db1
` + onWeb(`{include_vars: "{{ ansible_hostname }}.yml"}, {debug: {var: token}}`)}.publish(t)

	got.wantHolders(t, "token-of-web1", "web1")
	got.wantHolders(t, "token-of-web2", "web2")
	got.wantHolders(t, "token-of-db1")
}

func TestSomeFilesAreNeverSent(t *testing.T) {
	var tasks []string
	for _, name := range []string{"inventory", "password", "group_vars/db.yml", ".git/HEAD", "alias", "group_vars/"} {
		tasks = append(tasks, "{copy: {src: "+name+", dest: /x}, when: wanted}")
	}
	files := "-- group_vars/db.yml --\na: 1\n" + onWeb(strings.Join(tasks, ", "))
	got := setup{script: "git init -q; ln -s group_vars/db.yml alias", files: files}.publish(t)

	got.wantFiles(t, "web1")
}

func TestAControlMachineGetsEveryPlainFile(t *testing.T) {
	project := setup{
		script: "git init -q; echo outside >../outside; ln -s ../outside far; echo db1 ansible_connection=local >>inventory",
		files: everyKind + `
-- group_vars/all.yml --
-- state/keys/server.key --
-- state/krikri.db --
-- token --
krikri-operator.AAAAAAAAAAAAAAAAAAAAAAAA
-- staging/hosts --
-- staging/group_vars/all.yml --
-- roles/installed/tasks/main.yml --
-- site.yml --
- {hosts: all, tasks: [ping: ]}
`,
		options: shares.Options{Localhost: "web2"},
	}
	got := project.publish(t)

	got.wantFiles(t, "web1")
	got.wantFiles(t, "web2", inKeys(".gitignore @heading.j2 @plain @web2/peer-web1.conf roles/installed/tasks/main.yml site.yml")...)
	got.wantFiles(t, "db1", inKeys(".gitignore @db1.crt @heading.j2 @plain roles/installed/tasks/main.yml site.yml")...)
}

func TestAHomeFolderIsNoProject(t *testing.T) {
	files := "-- diary --\n-- named --\n-- .aws/credentials --\n-- site.yml --\n- {hosts: localhost, tasks: [command: cat named]}\n"
	got := setup{files: files, noInventory: true, inHome: true}.publish(t)

	got.wantFiles(t, "*", "named")
}

func TestWhatATaskOnLocalhostNamesGoesToTheControlMachineAlone(t *testing.T) {
	tasks := `{command: "sign --key=files/keys/id {{ playbook_dir }}/files/keys/app.env", delegate_to: localhost}`
	got := setup{script: "git init -q", files: everyKind + onWeb(tasks), options: shares.Options{Localhost: "lb1"}}.publish(t)

	got.wantFiles(t, "web1")
	got.wantFiles(t, "lb1", inKeys(".gitignore @app.env @heading.j2 @id @plain site.yml")...)
}

func TestARepositoryThatGitCannotReadStopsOnlyWhatDependsOnIt(t *testing.T) {
	const broken = "git init -q; echo damaged >.git/index"
	setup{script: broken, files: everyKind + onWeb(`{copy: {src: keys/plain, dest: /x}}`)}.publish(t)

	message := setup{script: broken, files: everyKind + onWeb(`{copy: {src: "keys/{{ ansible_hostname }}", dest: /x}}`)}.refusal(t)
	if !strings.Contains(message, "cannot ask git which files it ignores") {
		t.Errorf("the refusal is %q", message)
	}
}

func TestTheArgumentsSayWhetherATaskOnLocalhostWrites(t *testing.T) {
	const copies = "}, {copy: {src: a.tgz, dest: /x}"
	for task, writes := range map[string]bool{
		`uri: {url: /x}`:                                      false,
		`uri: {url: /x, method: head}`:                        false,
		`uri: {url: /x, method: POST}`:                        true,
		`uri: {url: /x, method: "{{ ansible_verb }}"}`:        true,
		`file: {path: /tmp/x, state: directory}`:              false,
		`file: {path: /tmp/x, mode: "0600"}`:                  false,
		`file: {path: /tmp/x, state: absent}`:                 true,
		`file: {path: /tmp/x, state: touch}`:                  true,
		`file: {path: /tmp/x, src: /y, state: link}`:          true,
		`file: {path: build, state: directory}`:               true,
		`file: {dest: "{{ playbook_dir }}/x", mode: "0600"}`:  true,
		`get_url: {url: /x, dest: /tmp/a.tgz}` + copies:       false,
		`get_url: {url: /x, dest: files/a.tgz}`:               false,
		`get_url: {url: /x, dest: files/a.tgz}` + copies:      true,
		`unarchive: {src: /tmp/a, dest: files}` + copies:      true,
		`find: {paths: files}`:                                false,
		`lineinfile: {path: /tmp/x, line: a, create: "true"}`: true,
	} {
		_, err := shares.New(setup{files: onWeb("{delegate_to: localhost, " + task + "}")}.open(t), shares.Options{}).Standing(t.Context())
		if refused := err != nil && strings.Contains(err.Error(), "what localhost means"); refused != writes || (err != nil) != writes {
			t.Errorf("%s gives %v", task, err)
		}
	}
}

func TestAHostWithALocalConnectionIsItsOwnLocalhost(t *testing.T) {
	files := "-- inventory --\n[web]\nweb1 ansible_connection=local\n" + onWeb(`{command: make, delegate_to: localhost}`)
	setup{files: files}.publish(t).wantFiles(t, "web1", "site.yml")
}

// BenchmarkControlMachines makes a release of a project with a file for each host, and as
// many plain ones, for hosts that are each a control machine.
func BenchmarkControlMachines(b *testing.B) {
	for _, hosts := range []int{1_000, 10_000} {
		b.Run(strconv.Itoa(hosts), func(b *testing.B) {
			var files strings.Builder
			for i := range hosts {
				fmt.Fprintf(&files, "-- files/keys/h%d.key --\n-- plain/%d/%d --\n", i+1, i/100, i)
			}
			fmt.Fprintf(&files, "-- inventory --\n[web]\nh[1:%d] ansible_connection=local\n", hosts)
			files.WriteString(onWeb(`{copy: {src: "keys/{{ ansible_hostname }}.key", dest: /x}}, {command: "cat files/keys/{{ inventory_hostname }}.key"}`))
			project := setup{script: "git init -q", files: files.String()}.open(b)
			for b.Loop() {
				_, err := shares.New(project, shares.Options{}).Standing(b.Context())
				check(b, err)
			}
		})
	}
}
