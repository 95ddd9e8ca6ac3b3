package machine

import (
	"path"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/modules/sdk"
)

func TestDistributions(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/distributions.txtar")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := txtar.Write(archive, dir); err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		if path.Base(file.Name) != "want" {
			continue
		}
		want, err := sdk.ParseJSON(file.Data)
		got := sdk.ValueOf(Root(path.Join(dir, path.Dir(file.Name))).Distribution())
		if err != nil || !sdk.Equal(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", file.Name, sdk.Repr(got), file.Data)
		}
	}
}
