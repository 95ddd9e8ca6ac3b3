package files

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"krikri/modules/sdk"
)

type tempfileParams struct {
	State  string `arg:"state" default:"file" choices:"file,directory" doc:"What to make."`
	Path   string `arg:"path,path" doc:"The directory to make it in; by default the system's temporary one."`
	Prefix string `arg:"prefix" default:"ansible." doc:"The start of its name."`
	Suffix string `arg:"suffix" default:"" doc:"The end of its name."`
}

func tempfileModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.tempfile", Doc: "Makes a private file or directory with a new name."}, tempfile)
}

func tempfile(t *sdk.Task, p *tempfileParams) (*sdk.Result, error) {
	for _, name := range []string{"TMPDIR", "TEMP", "TMP"} {
		if dir := t.Getenv(name); p.Path == "" && sdk.IsDir(dir) && writable(dir) {
			p.Path = dir
		}
	}
	dir, err := filepath.Abs(cmp.Or(p.Path, "/tmp"))
	if err = errors.Join(err, t.WillChange()); err != nil {
		return nil, err
	}
	for {
		path := filepath.Join(dir, p.Prefix+strings.ToLower(rand.Text()[:8])+p.Suffix)
		if p.State == "directory" {
			err = os.Mkdir(path, 0o700)
		} else {
			var file *os.File
			if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
				file.Close()
			}
		}
		if err == nil {
			return sdk.Changed(true).Set("path", path), nil
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, sdk.Failf("%s", sdk.OSErrorText(err))
		}
	}
}
