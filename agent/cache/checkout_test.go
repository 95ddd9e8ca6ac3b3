package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// A testCheckout takes releases whose files hold the text that their entry gives.
type testCheckout struct {
	checkout
	t        *testing.T
	sequence uint64
	texts    map[seal.Digest]string
}

func newTestCheckout(t *testing.T) *testCheckout {
	return &testCheckout{checkout: checkout{filepath.Join(t.TempDir(), "projects", "site")}, t: t, texts: map[seal.Digest]string{}}
}

// release returns a release of the project /p. An entry is NAME=TEXT, NAME->TARGET, or a
// placeholder's NAME. A file whose text is "secret" is private.
func (c *testCheckout) release(entries ...string) *Release {
	c.sequence++
	r := &Release{Manifest: release.Manifest{Sequence: c.sequence}, Checkout: "/p"}
	for _, entry := range entries {
		name, text, isFile := strings.Cut("/p/"+entry, "=")
		linkName, target, isLink := strings.Cut(name, "->")
		switch {
		case isFile:
			digest := seal.Sum([]byte(text))
			c.texts[digest] = text
			blob := &release.Blob{Ref: release.Ref{Digest: digest}}
			r.Files = append(r.Files, release.File{Path: name, Mode: 0o644, Content: blob, Public: text != "secret"})
		case isLink:
			r.Files = append(r.Files, release.File{Path: linkName, Link: target})
		default:
			r.Outline = append(r.Outline, release.File{Path: name, Withheld: true})
		}
	}
	return r
}

func (c *testCheckout) unpack(ctx context.Context, dir string, files []release.File) error {
	hasContent := func(file release.File) bool { return file.Content != nil }
	err := Slot{Volatile: true}.unpack(ctx, dir, slices.DeleteFunc(slices.Clone(files), hasContent))
	for _, file := range files {
		if hasContent(file) {
			path := dir + file.Path
			err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(c.texts[file.Content.Ref.Digest]), 0o600))
		}
	}
	return err
}

func (c *testCheckout) take(entries ...string) *Release {
	c.t.Helper()
	r := c.release(entries...)
	if err := c.update(c.t.Context(), r, c.unpack); err != nil {
		c.t.Fatal(err)
	}
	return r
}

// write does what a task may do.
func (c *testCheckout) write(name, text string) {
	c.t.Helper()
	path := c.root() + "/p/" + name
	_ = os.Remove(path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *testCheckout) want(want string) {
	c.t.Helper()
	var got []string
	err := fs.WalkDir(os.DirFS(c.root()+"/p"), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		path := c.root() + "/p/" + name
		if target, err := os.Readlink(path); err == nil {
			name += "->" + target
		} else if text, err := os.ReadFile(path); err == nil {
			name += "=" + string(text)
		}
		got = append(got, name)
		return nil
	})
	if err != nil || strings.Join(got, " ") != want {
		c.t.Errorf("the checkout has %q (%v), want %q", got, err, want)
	}
}

func TestANewReleaseChangesOnlyWhatItChanges(t *testing.T) {
	c := newTestCheckout(t)
	c.take("changed=1", "edited=1", "gone=1", "goneEdited=1", "old/a=1", "rebuilt", "withheld")
	for _, name := range []string{"edited", "goneEdited", "old/made", "rebuilt"} {
		c.write(name, "mine")
	}
	r := c.take("changed=2", "edited=1", "new=2", "rebuilt", "withheld")
	c.want("changed=2 edited=mine goneEdited=mine new=2 old/made=mine rebuilt=mine withheld")
	if !c.isAt(r) {
		t.Error("the checkout is not at its release")
	}
}

func TestAnEntryCanChangeItsKind(t *testing.T) {
	c := newTestCheckout(t)
	c.take("a=1", "b/x=1", "c->b", "d", "e=1")
	c.take("a/x=2", "b=2", "c/x=2", "d=2", "e")
	c.want("a/x=2 b=2 c/x=2 d=2 e")
	c.take("a->b", "b=2")
	c.want("a->b b=2")
}

func TestWhatAReleaseReplacesIsKeptAside(t *testing.T) {
	c := newTestCheckout(t)
	c.take("a=1")
	c.write("key", "generated")
	c.take("a=1", "key=released")
	c.want("a=1 key=released")
	kept, _ := filepath.Glob(filepath.Join(c.dir, displaced, "*", "key"))
	if len(kept) != 1 {
		t.Fatalf("the former file is at %q", kept)
	}
	if text, _ := os.ReadFile(kept[0]); string(text) != "generated" {
		t.Errorf("it holds %q", text)
	}
}

func TestAFailedUpdateLeavesTheFormerRelease(t *testing.T) {
	c := newTestCheckout(t)
	former := c.take("a=1", "b=1")
	full := func(context.Context, string, []release.File) error { return errors.New("the disk is full") }
	if err := c.update(t.Context(), c.release("a=2"), full); err == nil || !c.isAt(former) {
		t.Errorf("the update ends in %v", err)
	}
	c.want("a=1 b=1")
}

func TestWithdrawingRemovesOnlyPrivateFiles(t *testing.T) {
	c := newTestCheckout(t)
	r := c.take("a=1", "key=secret")
	c.write("made", "mine")
	if err := c.withdraw(); err != nil || c.isAt(r) {
		t.Fatalf("withdrawing ends in %v", err)
	}
	c.want("a=1 made=mine")
	c.take("a=1", "key=secret")
	c.want("a=1 key=secret made=mine")
}
