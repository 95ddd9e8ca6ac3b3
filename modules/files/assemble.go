package files

import (
	"crypto/md5"
	"crypto/sha1"
	"io"
	"os"

	"krikri/internal/ansible/fragments"
	"krikri/modules/sdk"
)

type assembleParams struct {
	Src          string `arg:"src,required,path" doc:"The directory that holds the fragments."`
	Dest         string `arg:"dest,required,path" doc:"The file to write."`
	RemoteSrc    bool   `arg:"remote_src" default:"true" doc:"Take src from the host. If false, it is the project's."`
	Delimiter    string `arg:"delimiter" doc:"A line to put between fragments."`
	Regexp       string `arg:"regexp" doc:"Take only the files whose names match this."`
	IgnoreHidden bool   `arg:"ignore_hidden" default:"false" doc:"Leave out the files whose names start with a dot."`
	Backup       bool   `arg:"backup" default:"false" doc:"Keep a dated copy of a file that is replaced."`
	Validate     string `arg:"validate" doc:"A command, with %s for the new file, that must succeed before it is put in place."`
	Decrypt      bool   `arg:"decrypt" default:"true" doc:"Open those of the project's fragments that are vaulted."`
	sdk.FileAttrs
}

// The action joins the project's fragments itself, and hands the result to copy.
func assembleModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.assemble", Doc: "Joins the files of a directory into one, in the order of their names.", Check: true, Diff: true,
	}, assemble)
}

func assemble(t *sdk.Task, p *assembleParams) (*sdk.Result, error) {
	if !sdk.Exists(p.Src) {
		return nil, sdk.Failf("Source (%s) does not exist", p.Src)
	} else if !sdk.IsDir(p.Src) {
		return nil, sdk.Failf("Source (%s) is not a directory", p.Src)
	}
	sha, md := sha1.New(), md5.New()
	if err := p.join(io.MultiWriter(sha, md)); err != nil {
		return nil, sdk.Failf("%s", sdk.OSErrorText(err))
	}
	r := new(sdk.Result).Set("src", p.Src).Set("dest", p.Dest).Set("checksum", hexOf(sha)).Set("md5sum", hexOf(md))
	if existing, _ := os.Stat(p.Dest); !holds(p.Dest, existing, hexOf(sha)) {
		r.Changed = true
		if err := t.Change(func() error { return p.write(t, r) }); err != nil {
			return nil, err
		}
	}
	adjusted, err := t.ApplyAttrs(p.Dest, &p.FileAttrs, nil)
	r.Changed = r.Changed || adjusted
	return r.Msgf("OK"), err
}

func (p *assembleParams) join(to io.Writer) error {
	entries, err := listDir(p.Src)
	if err != nil {
		return err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return fragments.Join(to, names, func(name string) (io.ReadCloser, error) {
		if path := join(p.Src, name); sdk.IsFile(path) {
			return sdk.OpenFile(path)
		}
		return nil, nil
	}, fragments.Options{Regexp: p.Regexp, IgnoreHidden: p.IgnoreHidden, Delimiter: p.Delimiter})
}

// write joins into a private file first, since dest's directory may be src.
func (p *assembleParams) write(t *sdk.Task, r *sdk.Result) error {
	joined, err := t.TempFile()
	if err != nil {
		return err
	}
	defer joined.Close()
	if err := p.join(joined); err != nil {
		return err
	}
	if err := t.BackupIf(p.Backup, p.Dest, r); err != nil {
		return err
	}
	return t.WriteFile(p.Dest, fromStart(joined), sdk.Write{Attrs: &p.FileAttrs, Validate: p.Validate})
}
