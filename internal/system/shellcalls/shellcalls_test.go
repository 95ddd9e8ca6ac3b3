package shellcalls

import (
	"strings"
	"testing"
)

func TestTheCallsOfACommand(t *testing.T) {
	for command, want := range map[string]string{
		`git describe || echo "git is; absent"`:       "/p: git describe\n/p: echo git is; absent",
		`V="$(git log -1 | cut -c1-7)" make`:          "/p: make\n/p: git log -1\n/p: | cut -c1-7",
		"(cd sub && ls); cd $X; ls `pwd`":             "/p: cd sub\n/p/sub: ls\n/p: cd ?\n?: ls ?\n?: pwd",
		`timeout 5 env A=1 sh -ec 'cd ..; ls $HOME'`:  "/p: cd ..\n/: ls ~",
		`for f in ~/x-*; do wc <"$PWD/a" 2>&1; done`:  "/p: for ~/x-*\n/p: wc /p/a",
		"cat <<E\ngit status\nE\n# git status":        "/p: cat",
		`git log --format=%(trailers) is no command(`: "/p: git log --format=%(trailers) is no command(",
	} {
		var lines []string
		for _, call := range In(command, "/p") {
			line := call.Dir + ": "
			if call.IsPiped {
				line += "| "
			}
			lines = append(lines, line+strings.Join(append(call.Words, call.Files...), " "))
		}
		if got := strings.ReplaceAll(strings.Join(lines, "\n"), Unknown, "?"); got != want {
			t.Errorf("%s makes\n%s\nwant\n%s", command, got, want)
		}
	}
}
