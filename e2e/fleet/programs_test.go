package fleet

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"krikri/protocol/operator"
)

func webProject() map[string]string {
	return map[string]string{
		"project/inventory":                   "[web]\nweb1\nweb2 port=0\nweb3\n",
		"project/group_vars/web.yml":          "greeting: hello\nout: $DIR/out/{{ inventory_hostname }}\n",
		"project/host_vars/web1.yml":          "password: web1s-own\n",
		"project/roles/web/templates/conf.j2": "{{ greeting }} {{ inventory_hostname }}\n",
		"project/roles/web/files/web1/key":    "key of web1\n",
		"project/roles/web/files/web2/key":    "key of web2\n",
		"project/roles/web/files/web3/key":    "key of web3\n",
		"project/roles/web/handlers/main.yml": "- name: restart\n  shell: echo restarted >>{{ out }}/log\n",
		"project/site.yml":                    "- hosts: web\n  gather_facts: false\n  roles: [web]\n",
		"project/roles/web/tasks/main.yml": `- file: {path: "{{ out }}", state: directory}
- name: configure
  template: {src: conf.j2, dest: "{{ out }}/conf"}
  notify: restart
- copy: {src: "{{ inventory_hostname }}/key", dest: "{{ out }}/key"}
- name: check the port
  assert: {that: "port | default(80) > 0", fail_msg: the port is zero}
`,
	}
}

func TestTheWholePath(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, webProject())
	f.serve()
	f.do("controller", "serve", "--listen", "127.0.0.1:0").want(1, "serve is running on it")
	f.enroll("web1", "web2")
	publish := func() result { return f.do("controller", "publish", "-i", "project/inventory", "project/site.yml") }
	publish().want(0, "Published release 1 of site to 3 hosts.", "Not enrolled yet: web3.")
	for want, broken := range map[string]string{
		"site.yml:": "- hosts: web\n  tasks: [\n", "tsaks": "- hosts: web\n  tsaks: []\n", "nosuch": "- hosts: web\n  roles: [nosuch]\n",
	} {
		f.write(map[string]string{"project/site.yml": broken})
		if r := publish(); r.code == 0 || !strings.Contains(r.text, want) || !strings.Contains(r.text, "site.yml:") {
			t.Errorf("publishing %q gives %d:\n%s", broken, r.code, r.text)
		}
	}
	check(t, os.RemoveAll(filepath.Join(f.dir, "project")))

	f.do("web1", "run").want(0, "PLAY [web]", "TASK [web : configure]", "changed: [web1]", "RUNNING HANDLER [web : restart]", "web1 : ok=5 changed=4")
	equal(t, "what it wrote", f.read("out/web1/conf")+f.read("out/web1/key")+f.read("out/web1/log"), "hello web1\nkey of web1\nrestarted\n")
	f.do("web1", "run").want(0, "web1 : ok=4 changed=0")
	f.do("web2", "run").want(2, "the port is zero")
	f.do("controller", "recap").want(0, "web1 : ok=4 changed=0", "web2 : ok=3 changed=3 unreachable=0 failed=1",
		"FAILED [web : check the port] at", "roles/web/tasks/main.yml:6:3 on web2 the port is zero", "(not enrolled): web3")
	f.do("controller", "recap", "web1").want(0, "PLAY [web]", "ok: [web1]")
	f.do("controller", "show", "web2").want(0, "files/web2/key", "conf.j2", "greeting").without("web1/key", "password")
	wantNowhere(t, filepath.Join(f.dir, "state", "web2"), "key of web1", "web1s-own")
	wantNowhere(t, filepath.Join(f.dir, "state", "controller"), "key of web1", "web1s-own")
	for _, listing := range []string{"recap", "hosts", "releases"} {
		equal(t, listing+" --json is JSON", json.Valid([]byte(f.do("controller", listing, "--json").want(0).text)), true)
	}

	// With the controller killed, drift is still repaired, and is reported later.
	f.signal(f.server, syscall.SIGKILL)
	f.write(map[string]string{"out/web1/conf": "drift"})
	f.do("web1", "run").want(0, "cached release", "web1 : ok=5 changed=2")
	f.serve()
	f.do("web1", "disable", "looking").want(0)
	f.do("web1", "run").want(0, "disabled")
	run := decode[operator.Recap](f.do("controller", "recap", "web1", "--json")).Hosts[0].Run
	equal(t, "the late report", run.Cached && run.Stats.Changed == 2, true)
	equal(t, "the server's exit on SIGTERM", f.signal(f.server, syscall.SIGTERM), 0)
}

func TestPlayNeedsNoServerAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, webProject())
	play := f.command("controller", "play", "-i", "project/inventory", "-c", "local", "project/site.yml")
	scratch := t.TempDir()
	play.Env = append(play.Env, "TMPDIR="+scratch)
	finished(t, play).want(2, "web1 : ok=5 changed=4", "web2 : ok=3 changed=3 unreachable=0 failed=1", "web3 : ok=5")
	equal(t, "the temporary files", len(must(os.ReadDir(scratch))(t)), 0)
	if _, err := os.Stat(filepath.Join(f.dir, "state")); err == nil {
		t.Error("a state folder was made")
	}
}

func TestAKilledPlayOrphansNoAgent(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, map[string]string{"site.yml": "- hosts: localhost\n  gather_facts: false\n  tasks:\n  - shell: echo $$ >pid; exec sleep 600\n"})
	play := f.command("controller", "play", "site.yml")
	scratch := t.TempDir()
	play.Env = append(play.Env, "TMPDIR="+scratch)
	check(t, play.Start())
	eventually(t, "the task runs", func() bool { return strings.HasSuffix(f.read("pid"), "\n") })
	f.signal(play, syscall.SIGKILL)
	eventually(t, "the agent has cleared up", func() bool { return len(must(os.ReadDir(scratch))(t)) == 0 })
	eventually(t, "the task has ended", func() bool {
		line, _ := os.ReadFile("/proc/" + strings.TrimSpace(f.read("pid")) + "/cmdline")
		return len(line) == 0
	})
}

func TestPublishWaitFollowsTheWaves(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, webProject())
	f.serve()
	f.enroll("web1", "web2", "web3")
	var watchers []*exec.Cmd
	for _, host := range []string{"web1", "web2", "web3"} {
		watcher, _ := f.background(host, "watch")
		watchers = append(watchers, watcher)
	}
	publish := func(args ...string) result {
		return f.do("controller", append([]string{"publish", "-i", "project/inventory", "project/site.yml", "--wait"}, args...)...)
	}
	publish("--check").want(2, "site (audit)", "web1 site (audit) : ok=")
	equal(t, "what the audit wrote", f.read("out/web1/conf"), "")
	f.do("controller", "retire", "site", "--check").want(0)
	publish("-e", "port=80", "-e", `{"port": 80}`).want(0, "[3/3]", "web2 : ok=5 changed=4")

	f.write(map[string]string{"project/roles/web/templates/conf.j2": "second\n"})
	publish("--waves", "1").want(2, "in 3 waves", "web1 : ok=5 changed=2", "the port is zero", "wave 2 of 3 failed: web2 failed", "(held): web3")
	equal(t, "the configurations", f.read("out/web1/conf")+f.read("out/web3/conf"), "second\nhello web3\n")
	f.do("controller", "rollback", "--wait").want(0, "with the content of release 2", "web1 : ok=5 changed=2", "web3 : ok=4 changed=0")
	equal(t, "the configuration", f.read("out/web1/conf"), "hello web1\n")
	f.do("controller", "exec", "web1", "-i", "project/inventory", "-m", "ping").want(0, "web1 | SUCCESS", "pong")

	equal(t, "the exit of watch on SIGUSR1", f.signal(watchers[2], syscall.SIGUSR1), 0)
	publish("--limit", "web3", "--wait-for", "300ms").want(4, "web3 : ok=0 changed=0 unreachable=1", "did not call within 300ms")
	for want, args := range map[string][]string{
		"such as 1,10%,100%": {"--waves", "half"}, "must be in the future": {"--not-after", "2001-01-01"}, "cannot read --not-before": {"--not-before", "soon"},
		"none of the others can be": {"--once", "--every", "1h"}, "cannot name an assignment": {"--name", "a/b"},
	} {
		publish(args...).want(5, want)
	}
}

func TestCIPublishesWithAKeyThatTheServerNeverHeld(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, nil)
	ci := newRealFleet(t, webProject())
	f.serve()
	f.enroll("web1")
	first := filepath.Join(f.dir, "state/controller/keys/signing.key")
	ci.write(map[string]string{"admin": f.do("controller", "operator", "add", "setup", "--role", "admin").line()})
	ci.do("controller", "rotate", "signing-key", "ci.key", "--signing-key", first, "--token-file", "admin").want(0)
	check(t, os.Remove(first))
	f.do("controller", "operator", "revoke", "setup").want(0)

	publish := ci.command("controller", "publish", "-i", "project/inventory", "project/site.yml", "--signing-key", "ci.key")
	publish.Env = append(publish.Env, "KRIKRI_OPERATOR_TOKEN="+f.do("controller", "operator", "add", "ci", "--role", "publish").line())
	finished(t, publish).want(0, "Published release 1")
	f.do("web1", "run").want(0, "web1 : ok=5")
	f.do("controller", "audit").want(0, "ci publish release 1")
	if _, err := os.Stat(filepath.Join(ci.dir, "state")); err == nil {
		t.Error("CI made a state folder")
	}
}

func TestAirGappedHostsPassTheirGatesAlone(t *testing.T) {
	t.Parallel()
	const play = `- hosts: all
  gather_facts: false
  serial: 1
  tasks:
  - {debug: {msg: "peer {{ hostvars.b.colour }}"}, run_once: true}
  - {ping: {}, throttle: 1}
  - {get_url: {url: "http://127.0.0.1/x", dest: /tmp/x}, when: false}
`
	f := newRealFleet(t, map[string]string{"inventory": "a\nb colour=blue\n", "site.yml": play})
	f.do("a", "enroll", f.do("controller", "token", "a", "--offline").line()).want(0)
	f.do("controller", "publish", "-i", "inventory", "site.yml").want(0)
	f.do("controller", "export", "a", "-o", "parcel").want(0, "whatever serial says", "site.yml:5: run_once", "throttle: no host waits", "get_url may want a network")
	f.do("a", "apply", "parcel").want(0, "peer blue", "a : ok=2")
	f.do("a", "export", "-o", "reports").want(0)
	f.do("controller", "import", "reports").want(0)
	f.do("controller", "recap").want(0, "a : ok=2")

	f.write(map[string]string{"site.yml": play + "  - {name: drain, ping: {}, delegate_to: b}\n"})
	f.do("controller", "publish", "-i", "inventory", "site.yml").want(0)
	f.do("controller", "export", "a", "-o", "parcel").want(1, `task "drain" needs the agent of b, at`, "site.yml:8")
}

func TestVendoredDownloadsNeedNoServer(t *testing.T) {
	t.Parallel()
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/missing" {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, `{"from": "`+r.URL.RawQuery+`"}`)
	}))
	defer web.Close()
	var archive bytes.Buffer
	packer := tar.NewWriter(&archive)
	check(t, errors.Join(packer.AddFS(fstest.MapFS{"unpacked": {Data: []byte("from the archive"), Mode: 0o644}}), packer.Close()))
	f := newRealFleet(t, map[string]string{"inventory": "a\n", "copy.tar": archive.String(), "site.yml": strings.ReplaceAll(`- hosts: a
  gather_facts: false
  tasks:
  - get_url: {url: "WEB/data.json?v={{ 1 }}", dest: $DIR/got}
  - unarchive: {src: WEB/app.tar, dest: $DIR, remote_src: true, creates: $DIR/unpacked}
  - {uri: {url: "WEB/data.json?v=1"}, register: answer, failed_when: answer.json.from != "v=1"}
`, "WEB", web.URL)})
	publish := func(args ...string) result {
		return f.do("controller", append([]string{"publish", "-i", "inventory", "site.yml"}, args...)...)
	}
	publish("--vendor", web.URL+"/missing").want(1, "404 Not Found", "URL=FILE")
	publish("--vendor", web.URL+"/app.tar=nowhere.tar").want(5, `"nowhere.tar": it is not a file`)
	publish("--vendor", web.URL+"/data.json?v=1", "--vendor", web.URL+"/app.tar=copy.tar").want(0)
	web.Close()
	f.do("a", "enroll", f.do("controller", "token", "a", "--offline").line()).want(0)
	f.do("controller", "export", "a", "-o", "parcel").want(0).without("unarchive", "uri may")
	f.do("a", "apply", "parcel").want(0, "a : ok=3 changed=2")
	equal(t, "what arrived", f.read("got")+f.read("unpacked"), `{"from": "v=1"}from the archive`)
	f.do("a", "run").want(0, "changed=0")
}

func TestTheAgentGoesThroughAProxy(t *testing.T) {
	t.Parallel()
	f := newRealFleet(t, nil)
	f.serve()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", f.listen)
		if err != nil || r.Method != http.MethodConnect || r.Host != "controller.invalid:443" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	defer proxy.Close()
	enroll := f.command("a", "enroll", f.do("controller", "token", "a", "--via", "https://controller.invalid").line(), "--run")
	enroll.Env = append(enroll.Env, "HTTPS_PROXY="+proxy.URL)
	finished(t, enroll).want(0, "Nothing is assigned to a")
}

func TestAHostThatCannotWriteReportsAndRecovers(t *testing.T) {
	t.Parallel()
	play := func(word string) map[string]string {
		return map[string]string{"inventory": "a\n", "site.yml": "- {hosts: a, gather_facts: false, tasks: [debug: {msg: " + word + "}]}\n"}
	}
	f := newRealFleet(t, play("former"))
	f.serve()
	f.enroll("a")
	f.do("controller", "publish", "-i", "inventory", "site.yml").want(0)
	f.do("a", "run").want(0)
	f.write(play("newer"))
	f.do("controller", "publish", "-i", "inventory", "site.yml").want(0)

	// With no file allowed to grow, every write fails as it does on a full disk.
	full := f.command("a", "run")
	full.Path = "/bin/sh"
	full.Args = append([]string{"sh", "-c", `ulimit -f 0; exec "$@"`, "sh"}, full.Args...)
	finished(t, full).want(1, "cannot accept release 2", "file too large", "release 1 stays in force", `"msg": "former"`)
	f.do("controller", "recap").want(0, "refused", "file too large")
	f.do("a", "run").want(0, `"msg": "newer"`).without("WARNING")
	f.do("controller", "recap", "--exit-code").want(0)
}

func TestTheAgentLinksNoDatabase(t *testing.T) {
	t.Parallel()
	finished(t, exec.Command("go", "list", "-deps", "krikri/agent/cmd/krikri-agent")).want(0, "krikri/agent/cycle").without("sqlite", "krikri/controller")
}
