package executor

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/control"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/module"
	"krikri/protocol/play"
)

// A linkMender makes a module that looks at this host's copy of the project tell its links as
// the control machine has them. Where a link is absolute or leaves the project, the copy has
// what it leads to in its place.
type linkMender struct {
	machine *control.Machine
	// dir is the module's working folder, and tops holds the paths that it is given.
	dir  string
	tops []string
	// follows is set if the module is to follow links. kind is the file_type that it is to find.
	follows bool
	kind    string
}

// newLinkMender returns nil unless the call looks at the copy. It has a search for links find all kinds.
func (a *actionRun) newLinkMender(call *module.Call) *linkMender {
	machine := a.run.fleet.Control
	if !a.link.local || machine.Tree.Listing == nil {
		return nil
	}
	m := &linkMender{machine: machine, dir: call.Dir, kind: revealedText(get(call.Args, "file_type"))}
	m.follows, _ = value.ParseBool(get(call.Args, "follow"))
	for _, argument := range a.eval.traits.LooksAt {
		given, _ := value.Reveal(get(call.Args, argument))
		for _, item := range play.AsList(given) {
			for _, name := range a.eval.traits.Paths(argument, revealedText(item)) {
				m.tops = append(m.tops, m.pathOf(ospath.ExpandUser(name)))
			}
		}
	}
	if !slices.ContainsFunc(m.tops, machine.Tree.Covers) {
		return nil
	}
	if m.kind == "link" {
		call.Args = call.Args.Clone().Set("file_type", value.Str("any"))
		// A size selects no links.
		call.Args.Delete("size")
	}
	return m
}

func (m *linkMender) pathOf(name string) string { return filepath.Clean(ospath.Join(m.dir, name)) }

// mend changes what a result tells of one file, or of those that were found.
func (m *linkMender) mend(answer *module.Result) {
	if described, isOne := get(answer.Fields, "stat").(*value.Dict); isOne && !m.follows {
		m.mendDescribed(described)
	}
	found, isList := get(answer.Fields, "files").(*value.List)
	if !isList {
		return
	}
	kept := value.NewList()
	for _, item := range found.Items() {
		if file, isFile := item.(*value.Dict); isFile && m.mendFound(file) {
			kept.Append(file)
		}
	}
	answer.Set("files", kept).Set("matched", value.Int(kept.Len()))
}

func (m *linkMender) mendDescribed(file *value.Dict) {
	name := value.Text(get(file, "path"))
	path := m.pathOf(name)
	target := m.replacedLink(path)
	// A final slash means what the link leads to.
	if !file.Has("path") || target == "" || strings.HasSuffix(name, "/") {
		return
	}
	describeAsLink(file, target)
	source, err := m.machine.RealPath(path)
	if err != nil {
		source = filepath.Clean(ospath.Join(filepath.Dir(path), target))
	}
	file.Set("lnk_source", value.Str(source)).Set("lnk_target", value.Str(target))
	if file.Has("mimetype") {
		file.Set("mimetype", value.Str("inode/symlink")).Set("charset", value.Str("binary"))
	}
}

// mendFound reports whether the search would have found a file on the control machine.
func (m *linkMender) mendFound(file *value.Dict) bool {
	path := m.pathOf(value.Text(get(file, "path")))
	for dir := filepath.Dir(path); !m.follows && dir != "/" && !slices.Contains(m.tops, dir); dir = filepath.Dir(dir) {
		if m.replacedLink(dir) != "" {
			return false
		}
	}
	target := m.replacedLink(path)
	if target == "" {
		return m.kind != "link" || value.Truth(get(file, "islnk"))
	}
	describeAsLink(file, target)
	return m.kind == "link" || m.kind == "any"
}

// replacedLink returns the target of the control machine's link at a path, if the copy has no link there.
func (m *linkMender) replacedLink(path string) (target string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&fs.ModeSymlink != 0 || !m.machine.Tree.Covers(path) {
		return ""
	}
	if m.machine.Tree.Checkout {
		target, _ = m.machine.Tree.Readlink(path)
	} else {
		target, _ = m.machine.LinkAt(path)
	}
	return target
}

// describeAsLink changes the description of a file into that of a link.
func describeAsLink(file *value.Dict, target string) {
	for _, name := range []string{"islnk", "rusr", "wusr", "xusr", "rgrp", "wgrp", "xgrp", "roth", "woth", "xoth"} {
		file.Set(name, value.Bool(true))
	}
	for _, name := range []string{"isreg", "isdir", "isuid", "isgid"} {
		file.Set(name, value.Bool(false))
	}
	file.Set("mode", value.Str("0777")).Set("size", value.Int(len(target))).Set("nlink", value.Int(1))
	file.Delete("checksum")
}
