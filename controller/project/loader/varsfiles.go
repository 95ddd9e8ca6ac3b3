package loader

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/diag"
)

// VarsFiles lists the variable files for name in dir, in the order that they
// apply. The first that exists of name and name with each extension counts; a
// folder stands for all the variable files within it.
func (l *Loader) VarsFiles(dir, name string) ([]string, error) {
	return l.FindVarsFiles(dir, name, append([]string{""}, l.Extensions...), true)
}

// FindVarsFiles is VarsFiles with the extensions to try, in order, of which ""
// is the bare name. Unless folders is set, a folder is passed over.
func (l *Loader) FindVarsFiles(dir, name string, extensions []string, folders bool) ([]string, error) {
	for _, extension := range extensions {
		path := filepath.Join(dir, name+extension)
		switch info, err := os.Stat(path); {
		case errors.Is(err, os.ErrPermission):
			return nil, diag.Errorf(diag.Pos{}, "cannot look for variables in %q: permission denied", dir)
		case err != nil:
		case !info.IsDir():
			return []string{path}, nil
		case folders:
			return filesWithin(path, extensions, []os.FileInfo{info})
		}
	}
	return nil, nil
}

func filesWithin(dir string, extensions []string, above []os.FileInfo) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "cannot list the variable files in %q: %v", dir, errors.Unwrap(err))
	}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		extension := filepath.Ext(name)
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") {
			continue
		}
		switch info, err := os.Stat(path); {
		case err != nil: // a dangling link
		case info.Mode().IsRegular() && (extension == "" || slices.Contains(extensions, extension)):
			files = append(files, path)
		case info.IsDir() && extension == "":
			if slices.ContainsFunc(above, func(outer os.FileInfo) bool { return os.SameFile(outer, info) }) {
				return nil, diag.Errorf(diag.Pos{}, "cannot list the variable files in %q: it links to a folder that contains it", path)
			}
			inner, err := filesWithin(path, extensions, append(above, info))
			if err != nil {
				return nil, err
			}
			files = append(files, inner...)
		}
	}
	return files, nil
}
