package scratch

import (
	"os"
	"path/filepath"
	"testing"
)

func TestASweepRemovesOnlyWhatAnEndedProcessHasStaged(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	place, dir := t.TempDir(), t.TempDir()
	file := filepath.Join(dir, "file")
	check(os.WriteFile(file, []byte("content"), 0o600))
	ended, err := NewIn(place)
	check(err)
	alive, err := NewIn(place)
	check(err)
	stays := map[string]bool{
		file:                    true,
		ended.StagingPath(file): false,
		ended.StagingPath(file): false,
		alive.StagingPath(file): true,
	}
	stays[filepath.Join(ended.Path, "link")] = false
	for path := range stays {
		if path != file {
			check(os.Link(file, path))
		}
	}
	check(ended.Lock().Close())

	check(SweepIn(place))
	for path, want := range stays {
		if content, _ := os.ReadFile(path); (string(content) == "content") != want {
			t.Errorf("%s holds %q, and should stay: %v", path, content, want)
		}
	}
	check(alive.Remove())
	if left := namesIn(place, ""); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}
