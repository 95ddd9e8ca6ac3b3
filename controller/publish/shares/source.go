package shares

import (
	"cmp"
	"hash/crc32"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/compile"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
	"krikri/protocol/operator"
	"krikri/protocol/play"
)

// sourceOf describes the playbook after which a release is named. It returns nil for one that
// is no file of the project, as a collection's is.
func sourceOf(b *Builder) *operator.Source {
	files := b.project.Playbook.Files
	if len(files) == 0 {
		return nil
	}
	given, _ := ospath.Abs(files[0].Name)
	file, err := filepath.EvalSymlinks(given)
	if err != nil {
		return nil
	}
	top := b.finder.Top()
	marked := b.finder.IsInOwnWorkTree(top) || top == filepath.Dir(b.project.Config.File)
	if !marked {
		top = cmp.Or(nearestWithInventory(filepath.Dir(given), b.finder.WorkDir, b.project.Inventory.Sources()), top)
	}
	// Both paths are absolute, so one leads to the other.
	path, _ := filepath.Rel(top, given)
	asText := func(path string) string { return strings.ToValidUTF8(path, "?") }
	return &operator.Source{File: asText(file), Top: asText(top), Path: asText(path), Marked: marked, Outline: outlineOf(files[0].Plays)}
}

// nearestWithInventory returns the first folder that holds a source of the inventory, from dir
// up to the working folder. It returns "" if there is none.
func nearestWithInventory(dir, workDir string, sources []string) string {
	for ; strings.HasPrefix(dir+"/", workDir+"/") && dir != "/"; dir = filepath.Dir(dir) {
		if slices.ContainsFunc(sources, func(source string) bool { return strings.HasPrefix(source, dir+"/") }) {
			return dir
		}
	}
	return ""
}

// outlineOf returns operator.Source.Outline. What roles and included files hold is left out,
// since unrelated playbooks share those.
func outlineOf(plays []*compile.Play) (sums []uint32) {
	add := func(label string) {
		if label != "" {
			sums = append(sums, crc32.ChecksumIEEE([]byte(label)))
		}
	}
	for _, p := range plays {
		add(plainText(p.Name.Value))
		for _, task := range p.Tasks() {
			isInEveryPlay := task.Kind == play.Gather || task.Kind == play.Flush
			if task.Origin.File == p.Origin.File && !isInEveryPlay {
				add(labelOf(p, task))
			}
		}
	}
	slices.Sort(sums)
	return slices.Compact(sums)
}

// labelOf returns what is least likely to change when a task is edited: its role, its name, or
// its module and what that acts on.
func labelOf(p *compile.Play, task *play.Task) string {
	if task.Role != nil && p.Units.Roles[task.Role.Role] != nil {
		return p.Units.Roles[task.Role.Role].Name
	}
	if name := plainText(task.Name.Value); name != "" {
		return name
	}
	argument := func(key string) string { return plainText(get(task.Args, key)) }
	return task.Module + cmp.Or(argument("dest"), argument("path"), argument("name"))
}

// plainText returns a value that is text and no secret, and "" for any other.
func plainText(v value.Value) string {
	text, _ := v.(value.String)
	return text.Text
}
