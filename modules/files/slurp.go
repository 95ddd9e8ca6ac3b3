package files

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"syscall"

	"krikri/modules/sdk"
)

type slurpParams struct {
	Src string `arg:"src,required,path" aliases:"path" doc:"The file to read."`
}

func slurpModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.slurp", Doc: "Returns a file's content, in base64.", Check: true}, slurp)
}

// maxSlurp keeps a result within what the agent takes from a plugin.
const maxSlurp = 512 << 20

func slurp(_ *sdk.Task, p *slurpParams) (*sdk.Result, error) {
	content, err := readHead(p.Src, maxSlurp+1)
	if err != nil {
		return nil, unreadable(p.Src, err)
	}
	if len(content) > maxSlurp {
		return nil, sdk.Failf("cannot slurp %q: it is larger than 512 MiB. Use fetch, which streams", p.Src)
	}
	return sdk.Changed(false).Set("content", base64.StdEncoding.EncodeToString(content)).Set("source", p.Src).Set("encoding", "base64"), nil
}

func unreadable(path string, err error) *sdk.Failure {
	what := "Unable to slurp file"
	switch {
	case errors.Is(err, fs.ErrNotExist):
		what = "File not found"
	case errors.Is(err, fs.ErrPermission):
		what = "File is not readable"
	case errors.Is(err, syscall.EISDIR):
		what = "Source is a directory and must be a file"
	}
	return sdk.Failf("%s: %s", what, path).Because(errors.New(sdk.OSErrorText(err)))
}
