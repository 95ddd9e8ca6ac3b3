package shares

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/controller/publish/needs"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// playBundle holds what all hosts of a play get.
func (c *content) playBundle(planned *plannedPlay) bundle {
	p := planned.common()
	p.Sources = sourcesOf(p, c.b.project.Playbook.Plays)
	return c.withFiles(p, c.withoutPrivate(bundleKey{ofPlay, planned}, planned.Common.Files))
}

// withFiles returns the bundle of a play and files. The play's folder is always among
// them, as local tasks run there.
func (c *content) withFiles(p *play.Play, wanted wanted) bundle {
	files, opened := c.files.read(wanted)
	p.Opened = opened
	return bundle{document: play.Bundle{Play: p}, files: append(files, c.files.playFolder(p.Dir)...)}
}

// common returns a copy of the play without the variables that not all of its hosts may have.
func (planned *plannedPlay) common() *play.Play {
	p := *planned.Play.Play
	files := maps.Clone(p.Units.VarsFiles)
	for _, own := range planned.Own {
		for path := range own.Vars {
			_, isCommon := planned.Common.Vars[path]
			if !isCommon && !isRolePart(&p, path) {
				delete(files, path)
			}
		}
	}
	for path, want := range planned.Common.Vars {
		if !isRolePart(&p, path) {
			files[path] = planned.asReceived(path, want)
		}
	}
	p.Units.VarsFiles = files
	return &p
}

// isRolePart reports whether a unit is a role's own vars or defaults.
func isRolePart(p *play.Play, key string) bool {
	for _, role := range p.Units.Roles {
		if strings.HasPrefix(key, role.Path) && slices.Contains(slices.Collect(maps.Values(role.Parts)), key) {
			return true
		}
	}
	return false
}

// asReceived returns a file of variables as a host gets it. If only a wildcard matches
// the file, its secrets are withheld, unless --include names it.
func (planned *plannedPlay) asReceived(path string, want needs.Want) *play.VarsFile {
	file := planned.Play.Units.VarsFiles[path]
	if want.Has(needs.Named) || !value.HasSecret(file.Vars) || planned.included[path].Has(needs.Named) || isOfSystem(path) {
		return file
	}
	vars := file.Vars.Clone()
	for name, v := range file.Vars.Named() {
		if value.HasSecret(v) {
			err := diag.Errorf(diag.Pos{File: path}, "cannot read %q: it is vaulted, and the name of its file rests on a fact or a result", name).
				WithHelp("Name the file literally, with a when, or publish with --include %q to send it to every host that reads it.", path).Of(diag.Withheld)
			vars.Set(name, value.Unavailable{Err: err})
		}
	}
	return &play.VarsFile{Vars: vars}
}

var systemName = regexp.MustCompile(`^(Linux|Debian|Ubuntu|RedHat|CentOS|Fedora|Rocky|AlmaLinux|Amazon|OracleLinux|Suse|SLES|Archlinux|Alpine|Gentoo)([-_]?[\d.]+)?\.ya?ml$`)

// isOfSystem reports whether a file of variables is named as facts name a kind of system, and is no private file.
// To choose among such files is no more than a condition on that fact.
func isOfSystem(path string) bool {
	if !systemName.MatchString(filepath.Base(path)) {
		return false
	}
	text, err := os.ReadFile(path)
	return err == nil && !vaultfmt.IsVaulted(text)
}

var ciphertextLine = regexp.MustCompile(`(?m)^[ \t]*[0-9a-f]{2,80}\r?$`)

// sourcesOf returns the text that a play's error messages may quote, by path. No
// vaulted text is kept, and of the playbook only the play's own lines are.
func sourcesOf(p *play.Play, all []*compile.Play) map[string]string {
	paths := []string{p.Origin.File}
	for _, file := range p.Units.TaskFiles {
		paths = append(paths, file.Path)
	}
	for _, file := range p.Units.VarsFiles {
		if file.Vars != nil && file.Vars.Origin != nil {
			paths = append(paths, file.Vars.Origin.File)
		}
	}
	sources := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		text := string(data)
		if strings.Contains(text, vaultfmt.Magic) {
			text = ciphertextLine.ReplaceAllString(text, "")
		}
		sources[path] = withoutPasswords(text)
	}
	sources[p.Origin.File] = ownLines(sources[p.Origin.File], p.Origin, all)
	return sources
}

// ownLines blanks the lines of a playbook that belong to other plays than the one at
// origin. What stands above the first play belongs to that play.
func ownLines(playbook string, origin diag.Pos, all []*compile.Play) string {
	starts := map[int]bool{}
	own := true
	for _, other := range all {
		if other.Origin.File != origin.File {
			continue
		}
		starts[other.Origin.Line] = true
		if other.Origin.Line < origin.Line {
			own = false
		}
	}
	lines := strings.SplitAfter(playbook, "\n")
	for i := range lines {
		if number := i + 1; starts[number] {
			own = number == origin.Line
		}
		if !own {
			lines[i] = "\n"
		}
	}
	return strings.Join(lines, "")
}
