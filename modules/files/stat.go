package files

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

type statParams struct {
	Path          string `arg:"path,required,path" aliases:"dest,name" doc:"The file to describe."`
	Follow        bool   `arg:"follow" default:"false" doc:"Describe a link's target, not the link."`
	GetChecksum   bool   `arg:"get_checksum" default:"true" doc:"Compute a regular file's checksum."`
	GetMime       bool   `arg:"get_mime" aliases:"mime,mime_type,mime-type" default:"true" doc:"Ask the file program for its type and character set."`
	GetAttributes bool   `arg:"get_attributes" aliases:"attr,attributes" default:"true" doc:"Read the flags that lsattr shows."`
	checksumOption
}

type checksumOption struct {
	Algorithm string `arg:"checksum_algorithm" aliases:"checksum,checksum_algo" default:"sha1" choices:"md5,sha1,sha224,sha256,sha384,sha512" doc:"The kind of checksum."`
}

func statModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.stat", Doc: "Describes a file.", Check: true}, stat)
}

func stat(t *sdk.Task, p *statParams) (*sdk.Result, error) {
	info, err := sdk.Pick(p.Follow, os.Stat, os.Lstat)(p.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return sdk.Changed(false).Set("stat", sdk.DictOf("exists", false)), nil
	} else if err != nil {
		return nil, sdk.Failf("%s", sdk.Strerror(err)).Because(err)
	}
	sys := sdk.Sys(info)
	may := func(access uint32) bool { return unix.Access(p.Path, access) == nil }
	facts := sdk.DictOf("exists", true).Update(identity(p.Path, sys)).Update(permissions(sys)).Update(sdk.DictOf(
		"blocks", sys.Blocks, "block_size", sys.Blksize, "device_type", sys.Rdev,
		"readable", may(unix.R_OK), "writeable", may(unix.W_OK), "executable", may(unix.X_OK)))
	if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(p.Path)
		facts.Update(sdk.DictOf("lnk_source", sdk.RealPath(p.Path), "lnk_target", target))
	}
	if user, ok := t.UserByID(int(sys.Uid)); ok {
		facts.Set("pw_name", sdk.Str(user.Name))
	}
	if group, ok := t.GroupByID(int(sys.Gid)); ok {
		facts.Set("gr_name", sdk.Str(group.Name))
	}
	if p.GetChecksum && info.Mode().IsRegular() && may(unix.R_OK) {
		checksum, err := sdk.Checksum(p.Path, p.Algorithm)
		if err != nil {
			return nil, err
		}
		facts.Set("checksum", sdk.Str(checksum))
	}
	if p.GetMime {
		kind, charset := mimeOf(t, p.Path)
		facts.Update(sdk.DictOf("mimetype", kind, "charset", charset))
	}
	if p.GetAttributes {
		facts.Update(inodeFacts(p.Path))
	}
	return sdk.Changed(false).Set("stat", facts), nil
}

// identity and permissions are what stat and find both tell of a file.
func identity(path string, sys *syscall.Stat_t) *sdk.Dict {
	is := func(kind uint32) bool { return sys.Mode&syscall.S_IFMT == kind }
	at := func(t syscall.Timespec) float64 { return seconds(time.Unix(t.Unix())) }
	return sdk.DictOf("path", path, "mode", sdk.FormatMode(sys.Mode)[sdk.Pick(sys.Mode&0o7000 != 0, 1, 0):],
		"isdir", is(syscall.S_IFDIR), "ischr", is(syscall.S_IFCHR), "isblk", is(syscall.S_IFBLK), "isreg", is(syscall.S_IFREG),
		"isfifo", is(syscall.S_IFIFO), "islnk", is(syscall.S_IFLNK), "issock", is(syscall.S_IFSOCK),
		"uid", sys.Uid, "gid", sys.Gid, "size", sys.Size, "inode", sys.Ino, "dev", sys.Dev, "nlink", sys.Nlink,
		"atime", at(sys.Atim), "mtime", at(sys.Mtim), "ctime", at(sys.Ctim))
}

func permissions(sys *syscall.Stat_t) *sdk.Dict {
	has := func(bit uint32) bool { return sys.Mode&bit != 0 }
	return sdk.DictOf("wusr", has(0o200), "rusr", has(0o400), "xusr", has(0o100), "wgrp", has(0o20), "rgrp", has(0o40), "xgrp", has(0o10),
		"woth", has(0o2), "roth", has(0o4), "xoth", has(0o1), "isuid", has(0o4000), "isgid", has(0o2000))
}

// mimeOf starts the file program only where its answer depends on the content.
func mimeOf(t *sdk.Task, path string) (kind, charset string) {
	program, err := t.FindProgram("file")
	info, statErr := os.Lstat(path)
	switch {
	case err != nil || statErr != nil:
		return "unknown", "unknown"
	case info.IsDir():
		return "inode/directory", "binary"
	case info.Mode()&fs.ModeSymlink != 0 && sdk.Exists(path):
		return "inode/symlink", "binary"
	}
	if out, err := t.Query(sdk.Command(program, "--brief", "--mime-type", "--mime-encoding", "--", path)); err == nil && out.RC == 0 {
		if kind, charset, ok := strings.Cut(strings.TrimSpace(out.Stdout), "; charset="); ok {
			return kind, charset
		}
	}
	return "unknown", "unknown"
}

func inodeFacts(path string) *sdk.Dict {
	letters, generation, err := sdk.InodeFlags(path)
	if err != nil || generation == 0 {
		return sdk.DictOf("version", nil, "attributes", []string{}, "attr_flags", "")
	}
	meanings := map[rune]string{
		'A': "noatime", 'a': "append", 'c': "compressed", 'C': "nocow", 'd': "nodump", 'D': "dirsync", 'e': "extents", 'E': "encrypted",
		'i': "immutable", 'I': "indexed", 'j': "journalled", 'N': "inline", 's': "zero", 'S': "synchronous", 't': "notail",
		'T': "blockroot", 'u': "undelete",
	}
	var names []string
	for _, letter := range letters {
		if meanings[letter] != "" {
			names = append(names, meanings[letter])
		}
	}
	return sdk.DictOf("version", strconv.FormatUint(uint64(generation), 10), "attributes", names, "attr_flags", letters)
}
