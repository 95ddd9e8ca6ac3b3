package project_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/project/listing"
)

const published = 1_700_000_000

func file(name string) *listing.Node {
	return &listing.Node{Name: name, Mode: 0o664, Size: 4, ModTime: published, Owner: 1}
}

func folder(name string, extent listing.Extent, children ...*listing.Node) *listing.Node {
	node := &listing.Node{Name: name, Mode: fs.ModeDir | 0o750, Extent: extent, Owner: 1}
	for _, child := range children {
		node.Add(child)
	}
	return node
}

func link(name, target string, leads *listing.Node) *listing.Node {
	return &listing.Node{Name: name, Mode: fs.ModeSymlink | 0o777, Link: target, Leads: leads, Owner: 1}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// release returns a tree with the project /home/p, and where that lies. Of its files the
// host has files/sent, and the plain text of files/vaulted.
func release(t *testing.T) (*project.Tree, string) {
	t.Helper()
	top := folder("p", listing.Whole,
		folder("files", listing.Whole, file("sent"), file("kept"), file("vaulted")),
		folder("empty", listing.Whole),
		folder(".cut", listing.Cut),
		folder("deep", listing.Whole, link("up", "../files", nil)),
		link("dangling", "/nowhere", nil),
		link("loop", "loop", nil),
		link("far", "/etc/passwd", file("far")),
	)
	tree := &project.Tree{Root: t.TempDir(), Listing: &listing.Listing{
		Top:    folder("", listing.Outside, folder("home", listing.Outside, top)),
		Owners: []listing.Owner{{UID: 1234, GID: 5678, User: "ann", Group: "staff"}},
	}}
	dir := tree.Local("/home/p")
	tree.Opened = map[string]string{"/home/p/files/vaulted": tree.Local("/plain")}
	must(t, os.MkdirAll(dir+"/files", 0o755))
	must(t, os.WriteFile(dir+"/files/sent", []byte("text"), 0o644))
	must(t, os.Chtimes(dir+"/files/sent", time.Time{}, time.Unix(published, 0)))
	must(t, os.WriteFile(tree.Local("/plain"), []byte("plain text"), 0o600))
	must(t, os.Symlink("/etc/passwd", dir+"/far"))
	return tree, dir
}

// outcome names an error, or else gives a text.
func outcome(text string, err error) string {
	switch {
	case diag.Is(err, diag.Withheld):
		return "withheld"
	case errors.Is(err, fs.ErrNotExist):
		return "missing"
	case err != nil:
		return "error"
	}
	return text
}

func kind(info fs.FileInfo, err error) string {
	if err != nil {
		return outcome("", err)
	}
	return info.Mode().String()[:1]
}

// answers returns what Stat, Lstat, ReadFile and List say of a path.
func answers(tree *project.Tree, path string) string {
	data, _, readErr := tree.ReadFile(path)
	names, listErr := tree.List(path)
	all := []string{kind(tree.Stat(path)), kind(tree.Lstat(path)), outcome(string(data), readErr), outcome(strings.Join(names, ","), listErr)}
	return strings.Join(all, " ")
}

func TestATreeAnswersForEveryEntryOfTheProject(t *testing.T) {
	tree, dir := release(t)
	for name, want := range map[string]string{
		"files/sent":             "- - text error",
		"files/kept":             "- - withheld error",
		"files/vaulted":          "- - plain text error",
		"files/other":            "missing missing missing missing",
		"files":                  "d d error kept,sent,vaulted",
		"empty":                  "d d error ",
		"empty/../files/sent":    "- - text error",
		"deep/up":                "d L error kept,sent,vaulted",
		"deep/up/sent":           "- - text error",
		"deep/up/vaulted":        "- - plain text error",
		"deep/up/../files/kept":  "- - withheld error",
		"dangling":               "missing L missing missing",
		"loop":                   "missing L missing missing",
		"far":                    "- L withheld error",
		".cut":                   "d d error withheld",
		".cut/anything/anywhere": "withheld withheld withheld withheld",
	} {
		path := dir + "/" + name
		if got := answers(tree, path); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
		if exists := !strings.HasPrefix(want, "missing"); tree.Exists(path) != exists {
			t.Errorf("%s: Exists is not %t", name, exists)
		}
		if !tree.Covers(path) {
			t.Errorf("%s is not covered", name)
		}
	}
	if target, err := tree.Readlink(dir + "/deep/up"); target != "../files" {
		t.Errorf("the link leads to %q: %v", target, err)
	}
}

func TestATreeCoversNothingOutsideTheProject(t *testing.T) {
	tree, dir := release(t)
	for _, path := range []string{"/home/p/files/sent", "/etc", dir + "/..", dir + "/../other", "files/sent"} {
		if tree.Covers(path) {
			t.Errorf("%s is covered", path)
		}
	}
}

func TestAnEntryHasThePublishersOwnerAndModeUntilItIsChanged(t *testing.T) {
	tree, dir := release(t)
	for _, name := range []string{"sent", "kept", "vaulted"} {
		info, err := tree.Stat(dir + "/files/" + name)
		must(t, err)
		uid, gid, user, group := project.Owner(info)
		if uid != 1234 || gid != 5678 || user != "ann" || group != "staff" || info.Mode() != 0o664 || info.ModTime().Unix() != published {
			t.Errorf("%s has %d:%d, %s:%s, %s and %s", name, uid, gid, user, group, info.Mode(), info.ModTime())
		}
	}
	must(t, os.WriteFile(dir+"/files/sent", []byte("longer text"), 0o644))
	info, err := tree.Stat(dir + "/files/sent")
	must(t, err)
	if uid, _, _, _ := project.Owner(info); uid != os.Getuid() || info.Size() != 11 {
		t.Errorf("the changed file has the owner %d and the size %d", uid, info.Size())
	}
}

func TestInACheckoutOnlyAPlaceholderIsWithheld(t *testing.T) {
	tree, dir := release(t)
	tree.Checkout = true
	for _, name := range []string{"files/kept", "files/vaulted", ".cut"} {
		must(t, syscall.Mknod(filepath.Join(dir, name), syscall.S_IFSOCK, 0))
	}
	must(t, os.Remove(dir+"/files/sent"))
	must(t, os.WriteFile(dir+"/files/made", []byte("new"), 0o644))
	for name, want := range map[string]string{
		"files/kept": "- - withheld error",
		"files/sent": "missing missing missing missing",
		"files/made": "- - new error",
		"files":      "d d error kept,made,vaulted",
		".cut/x":     "withheld withheld withheld withheld",
	} {
		if got := answers(tree, dir+"/"+name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	vaulted := dir + "/files/vaulted"
	if tree.Withheld(vaulted) != nil || tree.NotOnDisk(vaulted) == nil {
		t.Errorf("an opened file gives %v to a lookup, and %v to a module", tree.Withheld(vaulted), tree.NotOnDisk(vaulted))
	}
}

func TestAReleaseWithOnlyTheShortListingStillTellsWithheldFromMissing(t *testing.T) {
	tree, dir := release(t)
	paths := tree.Listing.Paths(100)
	tree.Listing = listing.FromPaths(paths)
	for name, want := range map[string]string{
		"files/sent":   "- - text error",
		"files/kept":   "- - withheld error",
		"deep/up/kept": "- - withheld error",
		"files/other":  "missing missing missing missing",
		".cut/x":       "withheld withheld withheld withheld",
	} {
		if got := answers(tree, dir+"/"+name); got != want {
			t.Errorf("%s: got %q, want %q, from %q", name, got, want, paths)
		}
	}
}
