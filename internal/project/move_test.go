package project

import (
	"path/filepath"
	"testing"
)

func TestAMoveKeepsRelativePathsAndCanBeUndone(t *testing.T) {
	for _, test := range []struct{ from, to, path, want string }{
		{"/home/bob/clone", "/home/ann/site", "/home/bob/clone", "/home/ann/site"},
		{"/home/bob/clone", "/home/ann/site", "/home/bob/clone/files/", "/home/ann/site/files/"},
		{"/home/bob/clone", "/home/ann/site", "/home/bob/clone2", "/home/ann/clone2"},
		{"/home/bob/clone", "/home/ann/site", "/home/bob/site/x", "/home/ann/clone/x"},
		{"/home/bob/clone", "/home/ann/site", "/home/ann/site/x", "/home/bob/site/x"},
		{"/home/bob/clone", "/home/ann/site", "/etc/x", "/etc/x"},
		{"/ci/job/7/site", "/srv/site", "/ci/job/7/shared", "/srv/shared"},
		{"/ci/job/7/site", "/srv/site", "/ci/job", "/"},
		{"/ci/job/7/site", "/srv/site", "/etc/x", "/.beyond/etc/x"},
		{"/srv/site", "/ci/job/7/site", "/etc/x", "/ci/job/etc/x"},
		{"/srv/site", "/ci/job/7/site", "/", "/ci/job"},
		{"/srv/site/inner", "/srv/site", "/srv/site/x", "/srv/x"},
		{"", "", "/srv/x", "/srv/x"},
	} {
		move := Move{From: test.from, To: test.to}
		got := move.Apply(test.path)
		if back := move.Undone().Apply(got); got != test.want || back != test.path {
			t.Errorf("%v takes %s to %s and back to %s, want %s", move, test.path, got, back, test.want)
		}
	}
}

func TestAMovedLinkLeadsToTheSameFile(t *testing.T) {
	move := Move{From: "/home/bob/clone", To: "/srv/site"}
	for target, want := range map[string]string{"./a": "./a", "../shared": "../shared", "../clone/a": "a", "/etc/a": "/etc/a"} {
		if got := move.ApplyToLink(filepath.Join(move.From, "link"), target); got != want {
			t.Errorf("a link to %s leads to %s, want %s", target, got, want)
		}
	}
}
