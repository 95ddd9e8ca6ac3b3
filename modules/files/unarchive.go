package files

import (
	"io"
	"os"
	"strconv"
	"strings"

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
		if err := web.Download(t, web.Get(p.Src, p.ValidateCerts), file); err != nil {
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

// selection says which members are unpacked, where, and how.
type selection struct {
	include, exclude []string
	zip              bool
	strip            int  // leading parts of each name to drop
	flatten          bool // drop all but the last
	wildcards        bool // in include
	ownOwner         bool // ignore the archive's owners
	numericOwner     bool
	applyUmask       bool
	keepOld          bool
	keepNewer        bool
	keepDirs         bool     // leave the attributes of directories that exist
	foreign          []string // the options that only the real program knows
}

func (p *unarchiveParams) selection(zip bool) selection {
	s := selection{
		include: p.Include, exclude: p.Exclude, zip: zip, wildcards: zip, keepNewer: p.KeepNewer,
		ownOwner: zip || os.Geteuid() != 0, applyUmask: !zip && os.Geteuid() != 0,
	}
	switches := map[string]*bool{
		"--no-same-owner": &s.ownOwner, "--numeric-owner": &s.numericOwner, "--no-same-permissions": &s.applyUmask,
		"--skip-old-files": &s.keepOld, "--keep-old-files": &s.keepOld, "-k": &s.keepOld, "--keep-newer-files": &s.keepNewer,
		"--no-overwrite-dir": &s.keepDirs,
	}
	if zip {
		switches = map[string]*bool{"-j": &s.flatten, "-n": &s.keepOld, "-u": &s.keepNewer}
	}
	for i := 0; i < len(p.ExtraOpts); i++ {
		name, argument, joined := strings.Cut(p.ExtraOpts[i], "=")
		isStrip := !zip && len(name) >= len("--str") && strings.HasPrefix("--strip-components", name)
		if isStrip && !joined && i+1 < len(p.ExtraOpts) {
			i++
			argument = p.ExtraOpts[i]
		}
		if n, err := strconv.Atoi(argument); isStrip && err == nil && n >= 0 {
			s.strip = n
		} else if flag := switches[p.ExtraOpts[i]]; flag != nil {
			*flag = true
		} else if p.ExtraOpts[i] != "" {
			s.foreign = append(s.foreign, p.ExtraOpts[i])
		}
	}
	return s
}

// covers reports whether a pattern names a member, or for tar one of the directories above it.
func (s *selection) covers(pattern, name string, wildcards bool) bool {
	if s.zip {
		return sdk.MatchName(pattern, name)
	}
	pattern, name = strings.TrimRight(pattern, "/"), strings.TrimRight(name, "/")
	if !wildcards {
		return strings.HasPrefix(name+"/", pattern+"/")
	}
	return sdk.MatchName(pattern, name) || sdk.MatchName(pattern+"/*", name)
}

// choose reports whether a member is wanted, and by which entry of include.
func (s *selection) choose(name string) (chosenBy string, wanted bool) {
	for _, pattern := range s.exclude {
		if s.covers(pattern, name, true) || (!s.zip && s.covers("*/"+pattern, name, true)) {
			return "", false
		}
	}
	for _, pattern := range s.include {
		if s.covers(pattern, name, s.wildcards) {
			chosenBy = pattern
		}
	}
	return chosenBy, chosenBy != "" || len(s.include) == 0
}

// shorten returns a member's path below dest, which is empty if nothing is left of it.
func (s *selection) shorten(name string) string {
	if s.flatten {
		return name[strings.LastIndexByte(name, '/')+1:]
	}
	name = strings.TrimLeft(name, "/")
	for range s.strip {
		_, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	}
	return name
}
