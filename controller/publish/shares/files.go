package shares

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"krikri/controller/publish"
	"krikri/controller/publish/needs"
	"krikri/internal/diag"
	"krikri/protocol/play"
)

// openedRoot is the folder of a release that holds the plain text of its secret files.
const openedRoot = "/.opened"

// packer turns the wanted paths of a project into a release's files.
type packer struct {
	b     *Builder
	roots []string // the folders that make up the project, with links resolved
}

func newPacker(b *Builder) *packer { return &packer{b: b} }

func folder(path string) publish.File { return publish.File{Path: path, Mode: fs.ModeDir | 0o755} }

// pack returns the files, and where the plain text of each secret one lies.
func (p *packer) pack(wanted map[string]needs.Want) (files []publish.File, opened map[string]string, err error) {
	for _, path := range slices.Sorted(maps.Keys(wanted)) {
		want := wanted[path]
		info, err := os.Stat(path)
		if link, linkErr := os.Readlink(path); linkErr == nil && err != nil {
			files = append(files, publish.File{Path: path, Mode: fs.ModeSymlink | 0o777, Link: link})
		}
		if err != nil || (!info.IsDir() && !info.Mode().IsRegular()) {
			continue
		}
		p.noteEscape(path)
		file := publish.File{Path: path, Mode: info.Mode(), ModTime: info.ModTime()}
		vaulted := p.b.Loader.Vaulted(path)
		if !info.IsDir() {
			file.From = path
		}
		if (!vaulted && want&needs.Password == 0) || want&needs.Raw != 0 {
			files = append(files, p.asLink(file, wanted))
		}
		if info.IsDir() || (want&needs.Password == 0 && (!vaulted || want&needs.Named == 0)) {
			continue
		}
		if file.Data, _, err = p.b.Loader.Read(path); err != nil {
			if want&needs.Raw == 0 {
				p.b.Console.Warn(diag.Wrap(err, diag.Pos{File: path}, "This file is left out, because it cannot be opened."))
			}
			continue
		}
		if opened == nil {
			opened = map[string]string{}
		}
		file.Path, file.From, opened[path] = openedRoot+path, "", openedRoot+path
		files = append(files, file)
	}
	return files, opened, nil
}

// asLink keeps a file that is a relative link as one, if its target travels with it.
func (p *packer) asLink(file publish.File, wanted map[string]needs.Want) publish.File {
	link, err := os.Readlink(file.Path)
	if err != nil || filepath.IsAbs(link) || file.Mode.IsDir() || wanted[filepath.Join(filepath.Dir(file.Path), link)] == 0 {
		return file
	}
	return publish.File{Path: file.Path, Mode: fs.ModeSymlink | 0o777, Link: link}
}

// noteEscape tells of a link whose target is not part of the project.
func (p *packer) noteEscape(path string) {
	if p.roots == nil {
		for _, pl := range p.b.plays {
			p.addRoot(pl.Play.Dir)
			for _, role := range pl.Play.Units.Roles {
				p.addRoot(role.Path)
			}
		}
		p.addRoot(".")
	}
	target, _ := filepath.EvalSymlinks(path)
	if target != path && !slices.ContainsFunc(p.roots, func(root string) bool { return strings.HasPrefix(target+"/", root+"/") }) {
		p.b.Console.Warn(diag.Errorf(diag.Pos{}, "%s leads out of the project. What it points to, %s, is published in its place.", path, target))
	}
}

func (p *packer) addRoot(dir string) {
	dir, _ = filepath.Abs(dir)
	if real, err := filepath.EvalSymlinks(dir); err == nil && !slices.Contains(p.roots, real) {
		p.roots = append(p.roots, real)
	}
}

// sources returns the text that a play's Origin blocks may quote. Of a playbook,
// only the play's own lines are kept, and no vaulted text is.
func (c *content) sources(p *play.Play) map[string]string {
	paths := []string{p.Origin.File}
	for _, file := range p.Units.TaskFiles {
		paths = append(paths, file.Path)
	}
	for _, file := range p.Units.VarsFiles {
		if file.Vars != nil && file.Vars.Origin != nil {
			paths = append(paths, file.Vars.Origin.File)
		}
	}
	ciphertext := regexp.MustCompile(`(?m)^[ \t]*[0-9a-f]{2,80}\r?$`)
	sources := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		text := string(data)
		if err != nil {
			continue
		}
		if strings.Contains(text, "$ANSIBLE_VAULT") {
			text = ciphertext.ReplaceAllString(text, "")
		}
		sources[path] = text
	}
	lines := strings.SplitAfter(sources[p.Origin.File], "\n")
	own := true
	starts := map[int]bool{}
	for _, other := range c.b.Playbook.Plays {
		if other.Origin.File == p.Origin.File {
			starts[other.Origin.Line], own = true, own && other.Origin.Line >= p.Origin.Line
		}
	}
	for i := range lines {
		if starts[i+1] {
			own = i+1 == p.Origin.Line
		}
		if !own {
			lines[i] = "\n"
		}
	}
	sources[p.Origin.File] = strings.Join(lines, "")
	return sources
}
