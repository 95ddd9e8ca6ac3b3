package network

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"krikri/modules/sdk/sdktest"
)

// repositories makes main.git, which has sub.git as a submodule by a relative URL.
const repositories = `set -e
git() { command git -c user.name=t -c user.email=t@example.org -c protocol.file.allow=always "$@"; }
git init -q sub.git; git -C sub.git commit -qm one --allow-empty
git init -q main.git; git -C main.git submodule -q add ../sub.git sub; git -C main.git commit -qm one`

func TestGitKeepsALoginOffEveryCommandLine(t *testing.T) {
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip(err)
	}
	h := sdktest.New(t, gitModule())
	if out, err := exec.Command("sh", "-c", repositories).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var accepted atomic.Value
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + h.Dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != accepted.Load() {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	// Git's trace holds its own command line and those of all the programs that it starts.
	trace := t.TempDir() + "/trace"
	h.Env = append(h.Env, "GIT_TRACE="+trace, "no_proxy=*")
	for _, c := range []struct{ written, stored, sent string }{
		{"ada:hush%40;'1", "ada:hush%40%3B'1", "ada:hush@;'1"},
		{"hush-token", "hush-token", "hush-token:"},
	} {
		accepted.Store(c.sent)
		site := strings.TrimPrefix(server.URL, "http://")
		h.Converge("git", sdktest.Args{"repo": "http://" + c.written + "@" + site + "/main.git", "dest": "checkout"})
		for file, name := range map[string]string{"config": "main", "modules/sub/config": "sub"} {
			config := h.Read("checkout/.git/" + file)
			if !strings.Contains(config, "url = http://"+c.stored+"@"+site+"/"+name+".git\n") || strings.Contains(config, "hidden") {
				t.Errorf("%s holds\n%s", file, config)
			}
		}
	}
	commands, err := exec.Command("cat", trace).Output()
	if err != nil || !strings.Contains(string(commands), "remote-http") {
		t.Fatalf("the trace has no transport: %v", err)
	}
	for line := range strings.Lines(string(commands)) {
		if strings.Contains(line, "hush") {
			t.Errorf("the login shows in %s", line)
		}
	}
}

func TestSubversionReadsThePasswordFromAPipe(t *testing.T) {
	h := sdktest.New(t, subversionModule())
	h.Program("svn", `echo "$*" >arguments; cat >input`)
	h.Run("subversion", sdktest.Args{"repo": "svn://r", "dest": "d", "export": true, "validate_certs": true, "password": "hush"}).WantChanged(true)
	h.WantFile("arguments", "--non-interactive --no-auth-cache --password-from-stdin export -r HEAD -- svn://r d\n")
	h.WantFile("input", "hush\n")
}
