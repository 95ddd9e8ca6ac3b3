package lookups_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/project"
	"krikri/internal/value"
)

// What Ansible answers for each lookup is in the recorded template and playbook
// cases. These tests cover what they cannot: servers, releases and deadlines.

func contextIn(dir string, env lookups.Env) *jinja.Context {
	config := jinja.Config{Lookups: lookups.Table(env), Control: env.Control}
	vars := value.NewDict().Set("playbook_dir", value.Str(dir)).Set("ansible_search_path", value.Strings([]string{dir}))
	return jinja.New(config).Context(jinja.Vars(vars))
}

func evaluate(c *jinja.Context, expression string) string {
	v, err := c.Expression(value.Trusted(expression, diag.Pos{File: "site.yml"}))
	if err != nil {
		return "error: " + err.Error()
	}
	return value.Text(v)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch user, password, given := r.BasicAuth(); {
	case r.URL.Path == "/moved":
		http.Redirect(w, r, "/echo", http.StatusFound)
	case r.URL.Path == "/away":
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	case r.URL.Path == "/echo":
		fmt.Fprintf(w, "%s\n%s\n%s\n", r.UserAgent(), r.Header.Get("X-Key"), user)
	case r.URL.Path != "/private":
		http.NotFound(w, r)
	case !given:
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		fmt.Fprint(w, user, ":", password)
	}
}

func TestURL(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(serve))
	secure := httptest.NewUnstartedServer(http.HandlerFunc(serve))
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	dir := t.TempDir()
	write(t, dir+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	write(t, dir+"/netrc", "machine other login no password no\nmachine 127.0.0.1 login ann password pw\n")
	environment := map[string]string{"NETRC": dir + "/netrc"}
	c := contextIn(dir, lookups.Env{Control: &control.Machine{Tree: &project.Tree{}, Env: environment}})
	fill := strings.NewReplacer("HTTPS", secure.URL, "BASE", plain.URL).Replace
	for call, want := range map[string]string{
		"'BASE/echo', headers={'X-Key': 1}, use_netrc=false":                                  "['ansible-httpget', '1', '']",
		"'BASE/moved', split_lines=false, http_agent='x'":                                     `['x\n\nann\n']`,
		"'BASE/moved', headers={'X-Key': 1}, unredirected_headers=['x-key'], use_netrc=false": "['ansible-httpget', '', '']",
		"'BASE/echo', username='bo', password='p'":                                            "['ansible-httpget', '', '']",
		"'BASE/echo', username='bo', password='p', force_basic_auth=true":                     "['ansible-httpget', '', 'bo']",
		"'BASE/private', username='bo', password='p'":                                         "['bo:p']",
		"'BASE/moved', follow_redirects='none'":                                               "Received HTTP error for BASE/moved : HTTP Error 302: Found",
		"'BASE/none'":                                                                         "Received HTTP error for BASE/none : HTTP Error 404: Not Found",
		"'HTTPS/private'":                                                                     "certificate signed by unknown authority",
		"'HTTPS/private', validate_certs=false":                                               "['ann:pw']",
		"'HTTPS/private', ca_path=playbook_dir ~ '/ca.pem'":                                   "['ann:pw']",
		"'BASE/echo', use_gssapi=true":                                                        "cannot honour use_gssapi: leave it out, or use the uri module",
		"'BASE/away?to=HTTPS/echo', validate_certs=false":                                     "['ansible-httpget', '', '']",
		"'HTTPS/echo', ciphers=['no-such-cipher']":                                            "none of them is available",
	} {
		if got := evaluate(c, fill("query('url', "+call+")")); !strings.HasSuffix(got, fill(want)) {
			t.Errorf("%s: got %s", call, got)
		}
	}

	// An agent that watches lives long, so authorities and a proxy that come later must count.
	environment["SSL_CERT_FILE"] = dir + "/ca.pem"
	environment["http_proxy"] = plain.URL
	environment["no_proxy"] = ""
	environment["https_proxy"] = ""
	for _, address := range []string{secure.URL, "http://proxied.invalid"} {
		if got := evaluate(c, "query('url', '"+address+"/private', username='bo', password='p')"); got != "['bo:p']" {
			t.Errorf("%s: got %s", address, got)
		}
	}
}

func TestPasswordIsStoredOnce(t *testing.T) {
	dir := t.TempDir()
	c := contextIn(dir, lookups.Env{})
	password := evaluate(c, "lookup('password', 'keys/db length=12')")
	hash := evaluate(c, "lookup('password', 'keys/db', encrypt='md5_crypt')")
	stored, _ := os.ReadFile(dir + "/keys/db")
	info, err := os.Stat(dir + "/keys/db")
	if err != nil || info.Mode().Perm() != 0o600 || len(password) != 12 || string(stored) != password+" salt="+hash[3:11]+"\n" {
		t.Errorf("got the password %q, the hash %q and the file %q, %v", password, hash, stored, err)
	}
	if again := evaluate(c, "lookup('password', 'keys/db', encrypt='md5_crypt')"); again != hash || !c.Secret() {
		t.Errorf("got %s and then %s; secret is %t", hash, again, c.Secret())
	}
}

func TestPasswordNeverWritesToARelease(t *testing.T) {
	files := &project.Tree{Root: t.TempDir()}
	dir := files.Local("/project")
	write(t, dir+"/db", "hunter2\n")
	c := contextIn(dir, lookups.Env{Control: &control.Machine{Tree: files}})
	const hashed = "lookup('password', 'db', encrypt='md5_crypt')"
	first := evaluate(c, hashed)
	second := evaluate(c, hashed)
	if stored, _ := os.ReadFile(dir + "/db"); first != second || !strings.HasPrefix(first, "$1$") || string(stored) != "hunter2\n" {
		t.Errorf("got %s, then %s, and the file %q", first, second, stored)
	}
	if got := evaluate(c, "lookup('password', 'new', errors='ignore')"); !strings.HasSuffix(got, `cannot read the password file "new": it is not in the release`) {
		t.Errorf("got %s", got)
	}
	own := t.TempDir()
	password := evaluate(contextIn(dir, lookups.Env{Control: &control.Machine{Tree: files}, PasswordDir: own}), "lookup('password', 'new')")
	if stored, _ := os.ReadFile(own + "/project/new"); string(stored) != password+"\n" {
		t.Errorf("got the password %q and the file %q", password, stored)
	}
}

func TestTemplatesNameThePublishersPathAndKeepSecrets(t *testing.T) {
	files := &project.Tree{Root: t.TempDir(), Opened: map[string]string{"/project/templates/part.j2": t.TempDir() + "/plain"}}
	dir := files.Local("/project")
	write(t, dir+"/templates/main.j2", "{{ template_fullpath }} {{ ansible_managed }} {% include 'part.j2' %}\n")
	write(t, files.Opened["/project/templates/part.j2"], "{{ template_destpath }}")
	env := lookups.Env{Control: &control.Machine{Tree: files}, Config: func(string) (value.Value, bool) { return value.Str("from {file}"), true }}
	c := contextIn(dir, env)
	got, err := env.RenderTemplate(c, dir+"/templates/main.j2", value.NewDict().Set("src", value.Str("main.j2")).Set("dest", value.Str("/{{ x }}")))
	if want := "/project/templates/main.j2 from main.j2 /{{ x }}\n"; got != want || !c.Secret() {
		t.Errorf("got %q, %v; secret is %t", got, err, c.Secret())
	}
}

func TestAMissingTableIsNamed(t *testing.T) {
	c := contextIn(t.TempDir(), lookups.Env{})
	got := evaluate(c, "lookup('csvfile', 'key', file='absent.csv')")
	if want := "cannot read 'absent.csv': No such file or directory"; !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandEndsWithItsTask(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c := contextIn(t.TempDir(), lookups.Env{Control: &control.Machine{Tree: &project.Tree{}, Deadline: func() context.Context { return ctx }}})
	if got := evaluate(c, "lookup('pipe', 'sleep 600')"); !strings.Contains(got, `cannot run "sleep 600": context canceled`) {
		t.Errorf("got %s", got)
	}
}
