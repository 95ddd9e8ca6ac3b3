package files_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ulikunitz/xz"

	"krikri/modules/files"
	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

type args = sdktest.Args

// tarOf gives each regular member its own name as content.
func tarOf(t *testing.T, members ...tar.Header) string {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, member := range members {
		if member.Mode = 0o755; member.Typeflag == 0 {
			member.Size = int64(len(member.Name))
		}
		if err := w.WriteHeader(&member); err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write([]byte(member.Name[:member.Size]))
	}
	w.Close()
	return out.String()
}

func TestArchiveCannotWriteOutsideDest(t *testing.T) {
	escape := tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: "../outside"}
	for want, members := range map[string][]tar.Header{
		"it would lie outside dest":                {{Name: "../outside/secret"}},
		`a link in "a.tar" leads it out of dest`:   {escape, {Name: "up/secret"}},
		"leads it out of dest":                     {escape, {Name: "b", Typeflag: tar.TypeLink, Linkname: "up/secret"}},
		"it is a hard link to a file outside dest": {{Name: "b", Typeflag: tar.TypeLink, Linkname: "../outside/secret"}},
	} {
		h := sdktest.New(t, files.Table()...)
		h.Write("outside/secret", "kept")
		h.Write("dest/other", "")
		h.Write("a.tar", tarOf(t, members...))
		if r := h.Run("unarchive", args{"src": "a.tar", "dest": "dest", "remote_src": true}); !r.Failed || !strings.HasSuffix(r.Text("msg"), want) {
			t.Errorf("got %q, want a failure that ends %q", r.Text("msg"), want)
		}
		if h.WantFile("outside/secret", "kept"); sdk.Exists("dest/b") {
			t.Error("the hard link was made")
		}
	}
}

func TestDamagedArchiveChangesNothing(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Write("dest/a", "old")
	h.Write("a.tar", tarOf(t, tar.Header{Name: "a"}, tar.Header{Name: "second"})[:1024+512+3])
	h.Run("unarchive", args{"src": "a.tar", "dest": "dest", "remote_src": true}).
		WantFailure(`Failed to find handler for "a.tar". It cannot be read as a zip or tar archive: unexpected EOF`)
	h.Run("unarchive", args{"src": "dest", "dest": "dest", "remote_src": true}).WantFailure(`Failed to find handler for "dest". It cannot be read: Is a directory`)
	h.WantFile("dest/a", "old")
}

func TestUnpackingNeedsNoProgramAndKeepsTheHostsLinks(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	var packed bytes.Buffer
	w, _ := xz.NewWriter(&packed)
	fmt.Fprint(w, tarOf(t, tar.Header{Name: "lib/", Typeflag: tar.TypeDir}, tar.Header{Name: "lib/a"}))
	w.Close()
	h.Offered["a.txz"], h.Env = packed.String(), []string{"PATH="}
	h.Write("dest/usr/lib/other", "")
	if err := os.Symlink("usr/lib", "dest/lib"); err != nil {
		t.Fatal(err)
	}
	h.Converge("unarchive", args{"src": "a.txz", "dest": "dest"})
	h.WantFile("dest/usr/lib/a", "lib/a")
}

func TestArchiveRemovesOnlyWhatItPacked(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Write("src/sub/a", "a")
	h.Write("src/b.tmp", "b")
	h.Write("out/other", "")
	h.Run("archive", args{"path": "src", "dest": "a.txz", "format": "xz", "exclusion_patterns": "*.tmp", "remove": true}).WantChanged(true)
	if h.WantFile("src/b.tmp", "b"); sdk.Exists("src/sub") {
		t.Error("what was packed is still there")
	}
	h.Run("unarchive", args{"src": "a.txz", "dest": "out", "remote_src": true}).WantChanged(true)
	h.WantFile("out/src/sub/a", "a")
}

func TestArchiveIsNotEmptiedOnceItsSourcesAreGone(t *testing.T) {
	for name, task := range map[string]args{
		"wildcard that covers dest": {"path": "src/*", "dest": "src/all.tgz", "remove": true},
		"excluded file stays":       {"path": "src", "dest": "src.tgz", "exclusion_patterns": "*.tmp", "remove": true},
	} {
		t.Run(name, func(t *testing.T) {
			h := sdktest.New(t, files.Table()...)
			h.Write("src/a", "a")
			h.Write("src/b.tmp", "b")
			h.Run("archive", task).WantChanged(true)
			dest := task["dest"].(string)
			packed := h.Read(dest)
			h.Check("archive", task).WantChanged(false)
			h.Run("archive", task).WantChanged(false)
			h.WantFile(dest, packed)
		})
	}
}

func TestArchiveKeepsAFileThatIsBothPathAndDest(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Write("a", "kept")
	h.Run("archive", args{"path": "a", "dest": "a"}).WantChanged(false)
	h.WantFile("a", "kept")
}

func TestSynchronizeTakesACopyOfWhatItCannotReach(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Offered["tree.tar"] = tarOf(t, tar.Header{Name: "site", Typeflag: tar.TypeDir}, tar.Header{Name: "site/a"})
	h.Program("rsync", `shift $(($# - 2)); cp -R "$1." "$2"; echo '<<CHANGED>>>f a'`)
	h.Run("synchronize", args{"src": "/unreachable/site/", "dest": "out", "_offered": true}).WantChanged(true).Want("msg", ">f a\n")
	h.WantFile("out/a", "site/a")
}
