package files

import (
	"io"
	"os"
	"strings"

	"krikri/internal/py/urllib"
	"krikri/modules/internal/web"
	"krikri/modules/sdk"
)

type unarchiveParams struct {
	Src           string   `arg:"src,required,path" doc:"The archive: zip, or tar that is plain or compressed with gzip, bzip2, xz or zstd. With remote_src it may be a URL."`
	Dest          string   `arg:"dest,required,path" doc:"The directory to unpack in, which must exist."`
	RemoteSrc     bool     `arg:"remote_src" default:"false" doc:"Take src from the host, not from the project."`
	Copy          bool     `arg:"copy" default:"true" doc:"The opposite of remote_src."`
	Creates       string   `arg:"creates,path" doc:"Do nothing if this path exists."`
	ListFiles     bool     `arg:"list_files" default:"false" doc:"Return the names in the archive."`
	KeepNewer     bool     `arg:"keep_newer" default:"false" doc:"Leave a file that is newer than the archive's."`
	Exclude       []string `arg:"exclude" default:"" doc:"Wildcards for what not to unpack."`
	Include       []string `arg:"include" default:"" doc:"The only members to unpack."`
	ExtraOpts     []string `arg:"extra_opts" default:"" doc:"Options of tar or unzip. The common ones are built in; any other needs that program."`
	ValidateCerts bool     `arg:"validate_certs" default:"true" doc:"Check the certificate of the server that src names."`
	IOBufferSize  int      `arg:"io_buffer_size" default:"65536" doc:"The bytes to read at a time."`
	Decrypt       bool     `arg:"decrypt" default:"true" doc:"Open an archive that is vaulted."`
	sdk.FileAttrs
}

func unarchiveModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.unarchive", Check: true, Diff: true,
		Doc:   "Unpacks those members of an archive that differ from the host's files. In check mode a tar archive is skipped.",
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"include", "exclude"}}},
	}, unarchive)
}

func unarchive(t *sdk.Task, p *unarchiveParams) (*sdk.Result, error) {
	if p.Creates != "" && sdk.Exists(p.Creates) {
		return (&sdk.Result{Skipped: true}).Msgf("skipped, since %s exists", p.Creates), nil
	}
	if !sdk.IsDir(p.Dest) {
		return nil, sdk.Failf("dest '%s' must be an existing dir", p.Dest)
	}
	file, err := p.open(t)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	archive, err := openArchive(t, file, p.Src)
	if err != nil {
		return nil, err
	}
	if t.Check && !archive.isZip() {
		return (&sdk.Result{Skipped: true}).Msgf("remote module (%s) does not support check mode when using gtar", t.Name()), nil
	}
	u, err := newUnpacking(t, p, archive)
	if err == nil {
		err = u.plan()
	}
	if err == nil && len(u.differing) > 0 {
		err = t.Change(u.extract)
	}
	if err == nil {
		err = u.adjust()
	}
	if err != nil {
		return nil, err
	}
	r := sdk.Changed(u.changed).Set("handler", archive.handler()).Set("dest", p.Dest).Set("src", file.Name())
	if len(u.differing) > 0 && !t.Check {
		r.Set("extract_results", sdk.DictOf("cmd", u.command, "rc", 0, "out", "", "err", ""))
	}
	if u.summary.Len() > 0 && archive.isZip() {
		r.Set("diff", sdk.DictOf("prepared", u.summary.String()))
	}
	if p.ListFiles {
		r.Set("files", u.names)
	}
	return r, nil
}

func (p *unarchiveParams) open(t *sdk.Task) (*os.File, error) {
	if !p.RemoteSrc && p.Copy {
		return t.ReceiveFile(t.Given("src"))
	}
	if !sdk.Exists(p.Src) && strings.Contains(p.Src, "://") {
		file, err := t.TempFile()
		if err != nil {
			return nil, err
		}
		if err := web.Download(t, urllib.Get(p.Src, p.ValidateCerts), file); err != nil {
			file.Close()
			return nil, sdk.Failf("Failure downloading %s, %v", p.Src, err)
		}
		_, err = file.Seek(0, io.SeekStart)
		return file, err
	}
	file, err := sdk.OpenFile(p.Src)
	if os.IsNotExist(err) {
		return nil, sdk.Failf("Source '%s' does not exist", p.Src)
	} else if err != nil {
		return nil, sdk.Failf("Source '%s' not readable", p.Src)
	}
	return file, nil
}
