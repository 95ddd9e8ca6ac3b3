package control

import (
	"os/user"
	"path/filepath"
	"slices"
	"testing"
)

func TestASourceInAHomeFolderIsNotSearchedFor(t *testing.T) {
	root, err := user.Lookup("root")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", "/home/me")
	search := Search{Machine: This(), Dirs: []string{"/project/roles/web"}, Playbook: "/project"}
	for name, want := range map[string]string{"~/x": "/home/me/x", "~root/x": filepath.Join(root.HomeDir, "x")} {
		if got, _ := search.Candidates("files", name); !slices.Equal(got, []string{want}) {
			t.Errorf("%s is looked for in %v, want %s", name, got, want)
		}
	}
}
