package files

import (
	"io"

	"krikri/modules/sdk"
)

type fetchParams struct {
	Src              string `arg:"src,required" doc:"The file on the host."`
	Dest             string `arg:"dest,required" doc:"The directory to save it in, under the host's name and the file's path."`
	Flat             bool   `arg:"flat" default:"false" doc:"Save it as dest itself, or directly in dest if that ends in a slash."`
	FailOnMissing    bool   `arg:"fail_on_missing" default:"true" doc:"Fail if the file cannot be read."`
	ValidateChecksum bool   `arg:"validate_checksum" default:"true" doc:"Fail if the file changed while it was fetched."`
	// Have is the SHA-1 of the copy that the action already holds.
	Have string `arg:"_have,internal"`
}

func fetchModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.fetch", Check: true,
		Doc: "Copies a file from the host to the machine that stands for `localhost`. It is skipped in check mode.",
	}, fetch)
}

// fetch streams the file to its action, which saves it.
func fetch(t *sdk.Task, p *fetchParams) (*sdk.Result, error) {
	if t.Check {
		return (&sdk.Result{Skipped: true}).Msgf("check mode not (yet) supported for this module"), nil
	}
	src := t.ExpandUser(p.Src)
	checksum, err := sdk.Checksum(src, "sha1")
	if err != nil {
		return nil, unreadable(src, err).With("file", src)
	}
	r := sdk.Changed(checksum != p.Have).Set("checksum", checksum).Set("file", src)
	if !r.Changed {
		return r, nil
	}
	file, err := sdk.OpenFile(src)
	if err != nil {
		return nil, unreadable(src, err).With("file", src)
	}
	defer file.Close()
	to, err := t.Send(src)
	if err != nil {
		return nil, err
	}
	digest := sdk.NewHash("sha1")
	if _, err := io.Copy(io.MultiWriter(to, digest), file); err != nil {
		return nil, err
	}
	if sent := hexOf(digest); p.ValidateChecksum && sent != checksum {
		return nil, sdk.Failf("checksum mismatch").With("file", src).With("checksum", sent).With("remote_checksum", checksum)
	}
	return r, to.Close()
}
