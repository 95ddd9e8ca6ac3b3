package control

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// sourceTree returns a folder with a file, an empty folder, and links that lead to the file,
// nowhere and back.
func sourceTree(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "site")
	err := errors.Join(
		os.MkdirAll(dir+"/empty", 0o755),
		os.WriteFile(dir+"/run", []byte("text"), 0o750),
		os.Symlink("run", dir+"/link"),
		os.Symlink("gone", dir+"/broken"),
		os.Symlink(".", dir+"/loop"),
	)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestASourceArrivesAsItsTaskTakesIt(t *testing.T) {
	source := sourceTree(t)
	for _, keepsLinks := range []bool{false, true} {
		how := Packing{KeepsLinks: keepsLinks}
		var archive, again bytes.Buffer
		dir := t.TempDir()
		_, packErr := This().Pack(&archive, source, how)
		_, unpackErr := This().Unpack(bytes.NewReader(archive.Bytes()), dir, source, how)
		_, repackErr := This().Pack(&again, dir+"/site", how)
		if err := errors.Join(packErr, unpackErr, repackErr); err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(archive.Bytes(), again.Bytes()) {
			t.Error("the copy gives another archive than its source")
		}
		for name, want := range map[string]bool{"link": keepsLinks, "broken": true, "loop": true, "empty": false} {
			info, err := os.Lstat(filepath.Join(dir, "site", name))
			if err != nil || (info.Mode()&os.ModeSymlink != 0) != want {
				t.Errorf("with KeepsLinks %t, %s is %v (%v)", keepsLinks, name, info, err)
			}
		}
	}
}
