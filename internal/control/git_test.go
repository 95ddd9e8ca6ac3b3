package control

import (
	"strings"
	"testing"

	"krikri/internal/value"
)

func TestWhichCommandsOnlyReadARepository(t *testing.T) {
	for command, want := range map[string]string{
		"git describe --tags 2>/dev/null || echo none":        "/p",
		"cd sub && git -c a=b log -1 | cut -c1-7":             "/p/sub",
		"git -C .. status; git --git-dir=/q/.git rev-parse .": "/ /q",
		"git config --get remote.origin.url":                  "/p",
		"git config --global user.name":                       "",
		"git describe; cat build/version":                     "",
		"git describe >version":                               "",
		"git config user.name || true":                        "/p",
		"echo a | xargs -I {} git log -1 {}":                  "/p",
		"git push":                                            "",
		"git ls-remote https://example.org/x":                 "",
		"cd $WORK; git describe":                              "",
		"echo git describe":                                   "",
	} {
		q := Query{Kind: Command, Text: command, Details: value.NewDict().Set(CommandFolder, value.Str("/p"))}
		if got := strings.Join(q.RepositoriesRead(), " "); got != want {
			t.Errorf("%s reads %q, want %q", command, got, want)
		}
	}
}
