package predicates

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"krikri/internal/control"
	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func fileTests() []*py.Def {
	return []*py.Def{
		test("abs is_abs", "", func(c *py.Call) bool { return filepath.IsAbs(c.PathOf(c.In)) }),
		ofFile("exists", func(fs.FileInfo) bool { return true }),
		ofFile("file is_file", func(info fs.FileInfo) bool { return info.Mode().IsRegular() }),
		ofFile("directory is_dir", fs.FileInfo.IsDir),
		test("link is_link", "", isLink, py.Impure, py.OnControl),
		test("link_exists", "", func(c *py.Call) bool { return isLink(c) || stat(c, c.PathOf(c.In)) != nil }, py.Impure, py.OnControl),
		test("same_file is_same_file", "f2", sameFile, py.Impure, py.OnControl),
		test("mount is_mount", "", isMount, py.Impure, py.OnControl),
		test("vaulted_file", "", isVaulted, py.Impure, py.OnControl),
		test("uri", "schemes=None", hasScheme),
		test("url", "schemes=None", func(c *py.Call) bool {
			u := py.SplitURL(c.Text())
			return hasScheme(c) && (u.Netloc != "" || u.Scheme == "file")
		}),
		test("urn", "", func(c *py.Call) bool { return py.SplitURL(c.Text()).Scheme == "urn" }),
	}
}

// stat describes a file, or returns nil if there is none. One that was withheld fails the call.
func stat(c *py.Call, path string) fs.FileInfo {
	info, err := c.Control().Stat(path)
	c.Fail(control.IfWithheld(err))
	return info
}

func ofFile(names string, holds func(fs.FileInfo) bool) *py.Def {
	return test(names, "", func(c *py.Call) bool {
		info := stat(c, c.PathOf(c.In))
		return info != nil && holds(info)
	}, py.Impure, py.OnControl)
}

func isLink(c *py.Call) bool {
	target, err := c.Control().LinkAt(c.PathOf(c.In))
	c.Fail(err)
	return target != ""
}

func sameFile(c *py.Call) bool {
	isSame, err := c.Control().IsSameFile(c.PathOf(c.In), c.PathOf(c.Arg("f2")))
	c.Fail(err)
	return isSame
}

func isMount(c *py.Call) bool {
	dir, parent := stat(c, c.PathOf(c.In)), stat(c, c.PathOf(c.In)+"/..")
	if dir == nil || parent == nil || isLink(c) {
		return false
	}
	a, _ := dir.Sys().(*syscall.Stat_t)
	b, _ := parent.Sys().(*syscall.Stat_t)
	return a != nil && b != nil && (a.Dev != b.Dev || a.Ino == b.Ino)
}

func isVaulted(c *py.Call) bool {
	vaulted, err := c.Control().IsVaulted(c.PathOf(c.In))
	if err != nil {
		c.Fail(fmt.Errorf("Cannot test if the file '%s' is a vault: %w", c.Text(), err))
	}
	return vaulted
}

func hasScheme(c *py.Call) bool {
	text, isText := py.AsText(c.In)
	u := py.SplitURL(text)
	if !isText || strings.Contains(u.Netloc, "[") != strings.Contains(u.Netloc, "]") {
		return false
	}
	return !c.Bool("schemes") || holds(c, "in", value.Str(u.Scheme), c.Arg("schemes"))
}
