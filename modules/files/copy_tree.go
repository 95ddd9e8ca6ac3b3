package files

import (
	"os"
	"strings"

	"krikri/modules/sdk"
)

// offeredTree copies a directory of the project. The offer lists its files and
// links, and the directories that hold no file.
func (c copier) offeredTree() (*sdk.Result, error) {
	dest := strings.TrimSuffix(c.Dest, "/") + "/"
	c.Follow = false
	var fileResults []*sdk.Result
	changed := false
	for _, o := range c.Offer {
		var r *sdk.Result
		var err error
		switch {
		case o.Dir:
			r, err = c.ensureDir(dest + o.Name)
		case o.Target != "":
			r, err = c.ensureLink(o.Target, dest+o.Name)
		default:
			r, err = c.offeredFile(o, dest)
			fileResults = append(fileResults, r)
		}
		if err != nil {
			return nil, err
		}
		changed = changed || r.Changed
	}
	if len(fileResults) == 1 {
		fileResults[0].Changed = changed
		return fileResults[0], nil
	}
	return sdk.Changed(changed).Set("dest", dest).Set("src", c.Src).Bare(), nil
}

func (c copier) ensureDir(path string) (*sdk.Result, error) {
	return file(c.Task, &fileParams{Path: path, State: "directory", Follow: true, FileAttrs: *c.dirAttrs()})
}

func (c copier) ensureLink(target, path string) (*sdk.Result, error) {
	if current, err := os.Readlink(path); err != nil || current != target {
		if _, err := os.Lstat(path); err == nil && !c.Force {
			return sdk.Changed(false), nil
		}
		if err := c.makeParents(dirOf(path)); err != nil {
			return nil, err
		}
	}
	owner := sdk.FileAttrs{Owner: c.Owner, Group: c.Group}
	return file(c.Task, &fileParams{Path: path, State: "link", Src: &target, Force: true, FileAttrs: owner})
}
