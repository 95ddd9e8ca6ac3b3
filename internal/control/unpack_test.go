package control

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func FuzzUnpack(f *testing.F) {
	for _, header := range []tar.Header{{Name: "file"}, {Name: "../out"}, {Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}} {
		var archive bytes.Buffer
		w := tar.NewWriter(&archive)
		for _, h := range []tar.Header{header, {Name: "link/out"}} {
			if err := w.WriteHeader(&h); err != nil {
				f.Fatal(err)
			}
		}
		f.Add(archive.Bytes())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		outer := t.TempDir()
		if err := os.Mkdir(filepath.Join(outer, "in"), 0o700); err != nil {
			t.Fatal(err)
		}
		_, _ = This().Unpack(bytes.NewReader(data), filepath.Join(outer, "in"), filepath.Join(outer, "own"), Packing{})
		if entries, _ := os.ReadDir(outer); len(entries) != 1 {
			t.Fatalf("it wrote beside its folder: %v", entries)
		}
	})
}
