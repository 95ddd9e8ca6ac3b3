package files

import (
	"cmp"
	"io/fs"
	"os"
	"slices"
	"strings"

	"krikri/internal/py/fnmatch"
	"krikri/modules/sdk"
)

type archiveParams struct {
	Paths        []string `arg:"path,required,path" doc:"The files, directories or wildcards to pack."`
	Dest         string   `arg:"dest,path" doc:"The file to write. A lone file needs none: the format is added to its name."`
	Format       string   `arg:"format" default:"gz" choices:"bz2,gz,tar,xz,zip" doc:"The compression, or the kind of archive."`
	ExcludePaths []string `arg:"exclude_path,path" default:"" doc:"Paths or wildcards to take out of path."`
	Exclusions   []string `arg:"exclusion_patterns,path" doc:"Wildcards for names in the archive to leave out."`
	ForceArchive bool     `arg:"force_archive" default:"false" doc:"Put even a lone file in a tar archive."`
	Remove       bool     `arg:"remove" default:"false" doc:"Remove what was packed, once the archive is on disk."`
	sdk.FileAttrs
}

func archiveModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.general.archive", Doc: "Packs files into an archive, or compresses one.", Check: true}, archive)
}

// packing is one run of the archive module.
type packing struct {
	*sdk.Task
	*archiveParams
	root    string // what the members' names leave out
	lone    bool   // one file is compressed, with no archive around it
	members []packed
}

type packed struct {
	path, name string
	info       fs.FileInfo
}

func expandGlobs(patterns []string) (paths []string, globbed bool) {
	for _, pattern := range patterns {
		if fnmatch.HasWildcard(pattern) {
			paths, globbed = append(paths, sdk.Glob(pattern)...), true
		} else {
			paths = append(paths, pattern)
		}
	}
	return paths, globbed
}

func archive(t *sdk.Task, p *archiveParams) (*sdk.Result, error) {
	expanded, globbed := expandGlobs(p.Paths)
	excluded, _ := expandGlobs(p.ExcludePaths)
	paths := slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(expanded), func(path string) bool { return slices.Contains(excluded, path) }))))
	if len(paths) == 0 {
		return nil, sdk.Failf("Error, no source paths were found").With("path", strings.Join(p.Paths, ", ")).
			With("expanded_paths", strings.Join(expanded, ", ")).With("expanded_exclude_paths", strings.Join(excluded, ", "))
	}
	k := &packing{Task: t, archiveParams: p, root: commonDir(paths), lone: !p.ForceArchive && !globbed && len(paths) == 1 && !sdk.IsDir(paths[0])}
	if p.Dest == "" && !k.lone {
		return nil, sdk.Failf(`Error, must specify "dest" when archiving multiple files or trees`).With("dest", "None").With("path", strings.Join(p.Paths, ", "))
	}
	p.Dest = cmp.Or(p.Dest, paths[0]+"."+p.Format)
	k.lone = k.lone && p.Format != "tar"
	missing, err := k.collect(paths)
	if err != nil {
		return nil, err
	}
	r, state := new(sdk.Result), sdk.Pick(k.lone && p.Format != "zip", "compress", "archive")
	switch {
	case len(missing) < len(paths):
		if r.Changed, err = k.update(paths); err != nil {
			return nil, err
		}
		state = sdk.Pick(len(missing) > 0, "incomplete", state)
	case !sdk.Exists(p.Dest):
		state = "absent"
	case slices.ContainsFunc([]string{"*.tar", "*.tar.*", "*.tgz", "*.tbz2", "*.zip"}, func(kind string) bool { return sdk.MatchName(kind, p.Dest) }):
		state = "archive"
	default:
		state = "compress"
	}
	if sdk.Exists(p.Dest) {
		adjusted, err := t.ApplyAttrs(p.Dest, &p.FileAttrs, nil)
		if r.Changed = r.Changed || adjusted; err != nil {
			return nil, err
		}
	}
	var archived []string
	for _, member := range k.members {
		if !t.Check && (p.Format != "zip" || !member.info.IsDir()) {
			archived = append(archived, member.path)
		}
	}
	return r.Update(sdk.DictOf("archived", archived, "dest", p.Dest, "dest_state", state, "arcroot", k.root, "missing", missing,
		"expanded_paths", expanded, "expanded_exclude_paths", excluded)), nil
}

// commonDir ends in a slash, unless it is empty.
func commonDir(paths []string) string {
	common := paths[0]
	for _, path := range paths {
		for common = common[:strings.LastIndexByte(common, '/')+1]; !strings.HasPrefix(path, common); {
			common = common[:strings.LastIndexByte(common[:len(common)-1], '/')+1]
		}
	}
	return common
}

func (k *packing) collect(paths []string) (missing []string, err error) {
	dest, _ := os.Stat(k.Dest)
	add := func(path string) error {
		info, err := sdk.Pick(k.lone || k.Format == "zip", os.Stat, os.Lstat)(path)
		name := strings.TrimPrefix(path, k.root)
		if err == nil && !os.SameFile(info, dest) && info.Mode()&fs.ModeSocket == 0 &&
			!slices.ContainsFunc(k.Exclusions, func(pattern string) bool { return sdk.MatchName(pattern, name) }) {
			k.members = append(k.members, packed{path, name, info})
		}
		return err
	}
	for _, path := range paths {
		if _, err = os.Lstat(path); err != nil {
			missing = append(missing, path)
			continue
		}
		if !sdk.IsDir(path) {
			err = add(path)
		} else if k.Remove && strings.HasPrefix(sdk.RealPath(k.Dest), sdk.RealPath(path)+"/") {
			return nil, sdk.Failf("Error, created archive can not be contained in source paths when remove=true").With("path", strings.Join(k.Paths, ", "))
		} else {
			err = walkLevels(path, func(dir string, entries []fs.DirEntry) error {
				_, err := listDir(dir)
				for _, dirs := range []bool{true, false} {
					for _, entry := range entries {
						if entry.IsDir() == dirs {
							err = cmp.Or(err, add(join(dir, entry.Name())))
						}
					}
				}
				return err
			})
		}
		if err != nil {
			return nil, sdk.Failf("Errors when writing archive at %s: %s", k.Dest, sdk.OSErrorText(err))
		}
	}
	return missing, nil
}

// spent reports whether dest is all that is left of the sources: an earlier run
// removed them, or path names only dest. Packing would then empty it.
func (k *packing) spent(paths []string) bool {
	dest, err := os.Stat(k.Dest)
	if err != nil || slices.ContainsFunc(k.members, func(m packed) bool { return !m.info.IsDir() }) {
		return false
	}
	return k.Remove || slices.ContainsFunc(paths, func(path string) bool {
		info, _ := os.Stat(path)
		return os.SameFile(info, dest)
	})
}

func (k *packing) update(paths []string) (changed bool, err error) {
	if k.spent(paths) {
		return false, nil
	}
	if changed = !k.current(); changed {
		err = k.Change(k.write)
	}
	if err != nil || !k.Remove {
		return changed, err
	}
	return true, k.Change(func() error {
		syncDir(dirOf(sdk.RealPath(k.Dest)))
		for _, member := range slices.Backward(k.members) {
			// A directory that still holds what was left out stays.
			if err := os.Remove(member.path); err != nil && !os.IsNotExist(err) && !member.info.IsDir() {
				return sdk.Changed(true).Failf("Error deleting some source files: %s", sdk.OSErrorText(err))
			}
		}
		for _, path := range paths {
			if info, err := os.Lstat(path); err == nil && info.IsDir() {
				os.Remove(path)
			}
		}
		return nil
	})
}

func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync() // not every file system can
		dir.Close()
	}
}
