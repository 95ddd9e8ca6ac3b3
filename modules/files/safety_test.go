package files_test

import (
	"os"
	"syscall"
	"testing"

	"krikri/modules/files"
	"krikri/modules/sdk/sdktest"
)

func TestRootIsNeverRemoved(t *testing.T) {
	sdktest.New(t, files.Table()...).Check("file", args{"path": "//", "state": "absent"}).
		WantFailure(`cannot remove "//": it is the root of the file system. Check the variables in the task's path`)
}

func TestLoopsOfLinksEnd(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Write("d/a", "a")
	if err := os.Symlink(".", "d/self"); err != nil {
		t.Fatal(err)
	}
	h.Converge("file", args{"path": "d", "recurse": true, "mode": "go="})
	h.Run("find", args{"paths": "d", "recurse": true, "follow": true}).Want("matched", 1)
	h.Run("copy", args{"src": "d/", "dest": "e", "remote_src": true, "local_follow": true}).
		WantFailure(`cannot copy "` + h.Path("d/self") + `": it leads to a directory that holds it. Set local_follow to false`)
	h.Run("copy", args{"src": "d", "dest": "d/inner", "remote_src": true}).WantFailure(`cannot copy the directory "d" into itself: choose a dest outside it`)
}

func TestNamedPipeHoldsNoTask(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	h.Run("slurp", args{"src": "pipe"}).Want("content", "")
	h.Run("stat", args{"path": "pipe", "get_mime": false}).Want("stat.isfifo", true)
	h.Run("copy", args{"src": "pipe", "dest": "a", "remote_src": true}).WantFailure("Cannot copy invalid source 'pipe': not a file")
}

func TestContentThatChangedOnItsWayIsNotPutInPlace(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Write("a", "old")
	h.Offered["a"] = "altered"
	h.Run("copy", args{"dest": "a", "_offer": []args{{"name": "a", "checksum": "0000"}}}).
		WantFailure("Copied file does not match the expected checksum. Transfer failed.")
	h.WantFile("a", "old")
}

func TestReplaceKeepsBytesThatItCannotRead(t *testing.T) {
	h := sdktest.New(t, files.Table()...)
	h.Write("a", "x \xff\n")
	h.Run("replace", sdktest.Args{"path": "a", "regexp": "x", "replace": "y", "encoding": "gb18030"}).
		WantFailure(`cannot edit "a": it holds bytes that are not gb18030. Correct encoding, or use latin-1`)
	h.WantFile("a", "x \xff\n")
}
