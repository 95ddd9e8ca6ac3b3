package filters

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
)

func pathFilters() []*py.Def {
	return []*py.Def{
		half("dirname", ospath.Split, 0), half("basename", ospath.Split, 1), halves("splitext", splitExtension),
		half("win_dirname", splitWindows, 0), half("win_basename", splitWindows, 1), halves("win_splitdrive", splitDrive),
		ofPath("normpath", "", func(_ *py.Call, path string) string { return normalize(path) }),
		ofPath("expanduser", "", expandUser, py.Impure, py.OnControl),
		ofPath("expandvars", "", expandVariables, py.Impure, py.OnControl),
		ofPath("realpath", "*, strict=False", realPath, py.Impure, py.OnControl),
		ofPath("relpath", "start='.'", relativePath, py.Impure),
		py.Define("path_join", "", joinPath),
		py.Define("commonpath", "", commonPath),
		py.Define("fileglob", "", func(c *py.Call) (value.Value, error) {
			paths, err := c.Control().GlobFiles(c.PathOf(c.In))
			return value.Strings(paths), err
		}, py.Impure, py.OnControl),
	}
}

func ofPath(name, params string, run func(c *py.Call, path string) string, traits ...py.Trait) *py.Def {
	return py.Define(name, params, func(c *py.Call) (value.Value, error) { return value.Str(run(c, c.PathOf(c.In))), nil }, traits...)
}

func half(name string, split func(string) (string, string), which int) *py.Def {
	return ofPath(name, "", func(_ *py.Call, path string) string {
		first, second := split(path)
		return [...]string{first, second}[which]
	})
}

func halves(name string, split func(string) (string, string)) *py.Def {
	return py.Define(name, "", func(c *py.Call) (value.Value, error) {
		first, second := split(c.PathOf(c.In))
		return value.NewTuple(value.Str(first), value.Str(second)), nil
	})
}

func splitExtension(path string) (root, extension string) {
	_, base := ospath.Split(path)
	extension = filepath.Ext(strings.TrimLeft(base, "."))
	return path[:len(path)-len(extension)], extension
}

func splitDrive(path string) (drive, rest string) {
	plain, end := strings.ReplaceAll(path, "/", `\`), 0
	if parts := strings.SplitN(plain, `\`, 5); strings.HasPrefix(plain, `\\`) {
		end = len(strings.Join(parts[:min(4, len(parts))], `\`))
	} else if len(plain) > 1 && plain[1] == ':' {
		end = 2
	}
	return path[:end], path[end:]
}

func splitWindows(path string) (dir, base string) {
	drive, rest := splitDrive(path)
	if strings.IndexAny(rest, `/\`) == 0 {
		drive, rest = drive+rest[:1], rest[1:]
	}
	cut := strings.LastIndexAny(rest, `/\`) + 1
	return drive + strings.TrimRight(rest[:cut], `/\`), rest[cut:]
}

// normalize is filepath.Clean, except that exactly two leading slashes stay.
func normalize(path string) string {
	if strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "///") {
		return "/" + filepath.Clean(path)
	}
	return filepath.Clean(path)
}

func expandUser(c *py.Call, path string) string {
	expanded, err := c.Control().ExpandUser(path)
	c.Fail(err)
	return expanded
}

func expandVariables(c *py.Call, text string) string {
	pieces := strings.Split(text, "$")
	for i, piece := range pieces[1:] {
		rest := strings.TrimLeftFunc(piece, func(r rune) bool { return r < 0x80 && isWord(r) })
		name := piece[:len(piece)-len(rest)]
		if inner, after, closed := strings.Cut(piece, "}"); closed && piece[0] == '{' {
			name, rest = inner[1:], after
		}
		found, isSet, secret, err := c.Control().Getenv(name)
		c.Fail(err)
		if secret {
			c.MarkSecret()
		}
		if isSet {
			pieces[i+1] = found + rest
		} else {
			pieces[i+1] = "$" + piece
		}
	}
	return strings.Join(pieces, "")
}

func absolutePath(c *py.Call, path string) string {
	path, err := c.Control().Abs(path)
	c.Fail(err)
	return path
}

// realPath follows the links of a path, which need not exist.
func realPath(c *py.Call, path string) string {
	followed, err := c.Control().RealPath(path)
	c.Fail(err)
	if c.Bool("strict") {
		_, err := c.Control().Stat(followed)
		c.Fail(err)
	}
	return followed
}

func relativePath(c *py.Call, path string) string {
	if path == "" {
		c.Fail(errors.New("no path specified"))
	}
	relative, err := filepath.Rel(absolutePath(c, c.PathOf(c.Arg("start"))), absolutePath(c, path))
	c.Fail(err)
	return relative
}

func paths(c *py.Call) []string {
	all := make([]string, len(c.Items()))
	for i, item := range c.Items() {
		all[i] = c.PathOf(item)
	}
	return all
}

func joinPath(c *py.Call) (value.Value, error) {
	switch list := c.In.(type) {
	case value.String:
		return c.In, nil
	case *value.List:
		if list.Len() == 0 {
			return nil, errors.New("join() missing 1 required positional argument: 'a'")
		}
		return value.Str(ospath.Join(paths(c)...)), nil
	}
	return nil, fmt.Errorf("|path_join expects string or sequence, got %s instead.", class(c.In))
}

func commonPath(c *py.Call) (value.Value, error) {
	if list, ok := c.In.(*value.List); !ok {
		return nil, fmt.Errorf("|commonpath expects sequence, got %s instead.", class(c.In))
	} else if list.Len() == 0 {
		return nil, errors.New("commonpath() arg is an empty sequence")
	}
	all := paths(c)
	var common []string
	for i, path := range all {
		if filepath.IsAbs(path) != filepath.IsAbs(all[0]) {
			return nil, errors.New("Can't mix absolute and relative paths")
		}
		parts := slices.DeleteFunc(strings.Split(path, "/"), func(part string) bool { return part == "" || part == "." })
		if i == 0 {
			common = parts
		}
		for len(common) > len(parts) || !slices.Equal(common, parts[:len(common)]) {
			common = common[:len(common)-1]
		}
	}
	if filepath.IsAbs(all[0]) {
		return value.Str("/" + strings.Join(common, "/")), nil
	}
	return value.Str(strings.Join(common, "/")), nil
}
