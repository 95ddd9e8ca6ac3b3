package files

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

type synchronizeParams struct {
	Src           string   `arg:"src,required,path" doc:"What to copy. With a final slash only a directory's content is copied."`
	Dest          string   `arg:"dest,required,path" doc:"Where to."`
	Mode          string   `arg:"mode" default:"push" choices:"pull,push" doc:"Whether src is the project's and dest the host's, or the reverse."`
	Archive       bool     `arg:"archive" default:"true" doc:"Turn on recursive, links, perms, times, owner and group."`
	Recursive     *bool    `arg:"recursive" doc:"Descend into directories."`
	Links         *bool    `arg:"links" doc:"Copy links as links."`
	Perms         *bool    `arg:"perms" doc:"Keep modes."`
	Times         *bool    `arg:"times" doc:"Keep modification times."`
	Owner         *bool    `arg:"owner" doc:"Keep owners."`
	Group         *bool    `arg:"group" doc:"Keep groups."`
	Checksum      bool     `arg:"checksum" default:"false" doc:"Compare files by content, not by size and time."`
	Compress      bool     `arg:"compress" default:"true" doc:"Compress what is sent."`
	CopyLinks     bool     `arg:"copy_links" default:"false" doc:"Copy what links lead to."`
	DelayUpdates  bool     `arg:"delay_updates" default:"true" doc:"Put all files in place together, at the end."`
	Delete        bool     `arg:"delete" default:"false" doc:"Remove from dest what src lacks."`
	Dirs          bool     `arg:"dirs" default:"false" doc:"Copy directories without descending."`
	ExistingOnly  bool     `arg:"existing_only" default:"false" doc:"Create no new files."`
	Partial       bool     `arg:"partial" default:"false" doc:"Keep a file whose transfer broke off."`
	LinkDest      []string `arg:"link_dest,path" doc:"Directories whose unchanged files are linked, not copied."`
	RsyncOpts     []string `arg:"rsync_opts" default:"" doc:"Further options for rsync."`
	RsyncTimeout  int      `arg:"rsync_timeout" default:"0" doc:"Seconds that a transfer may stall."`
	RsyncPath     string   `arg:"rsync_path" doc:"The rsync program on the other machine, if src or dest names one."`
	DestPort      int      `arg:"dest_port" doc:"That machine's SSH port."`
	PrivateKey    string   `arg:"private_key,path" doc:"The SSH key for it."`
	VerifyHost    bool     `arg:"verify_host" default:"false" doc:"Check its SSH host key."`
	Multiplexing  bool     `arg:"ssh_connection_multiplexing" default:"false" doc:"Let ssh share a connection to it."`
	SetRemoteUser bool     `arg:"set_remote_user" default:"true" doc:"Log in there as ansible_user."`
	UseSSHArgs    bool     `arg:"use_ssh_args" default:"false" doc:"Give ssh the host's ansible_ssh_args, ansible_ssh_common_args and ansible_ssh_extra_args."`
	SSHArgs       string   `arg:"_ssh_args,hidden"`
	SSHUser       string   `arg:"_ssh_user,internal"`
	// Offered tells that the action can stream src, which lies in the release.
	Offered bool `arg:"_offered,internal"`
	// Altered tells that src has other modes or links there than it should arrive with.
	Altered bool   `arg:"_altered,internal"`
	Program string `arg:"_local_rsync_path,path,hidden" default:"rsync"`
}

func synchronizeModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.posix.synchronize", Check: true, Diff: true,
		Doc: "Mirrors a directory of the project with rsync, which the host must have. Both ends are on the host, unless one is written as HOST:PATH.",
	}, synchronize)
}

func synchronize(t *sdk.Task, p *synchronizeParams) (*sdk.Result, error) {
	const marker = "<<CHANGED>>"
	program, err := t.FindProgram(p.Program)
	if err != nil {
		return nil, err
	}
	for _, dir := range p.LinkDest {
		parent := absolute(filepath.Dir(p.Dest))
		if !isRemote(p.Dest) && strings.HasPrefix(parent+"/", filepath.Clean(absolute(dir))+"/") {
			return nil, sdk.Failf("Hardlinking into a subdirectory of the source would cause recursion. %s and %s", parent, p.Dest)
		}
	}
	if p.Offered && (p.Altered || !sdk.Exists(p.Src)) {
		if p.Src, err = receiveTree(t, p.Src); err != nil {
			return nil, err
		}
	}
	argv := append(append([]string{program}, p.options(t)...), "--out-format="+marker+"%i %n%L", absolute(p.Src), absolute(p.Dest))
	shown := strings.Replace(sdk.JoinWords(argv...), "'--out-format=", "--out-format='", 1)
	out, err := sdk.Pick(t.Check, t.Query, t.Exec)(sdk.Command(argv...))
	if err != nil {
		return nil, err
	} else if out.RC != 0 {
		return nil, sdk.Failf("%s", out.Stderr).With("rc", out.RC).With("cmd", shown)
	}
	// With link_dest rsync lists every file, and marks an unchanged one with a dot.
	changed := strings.Contains(out.Stdout, marker) && (p.LinkDest == nil || !strings.Contains(out.Stdout, marker+"."))
	log := strings.ReplaceAll(out.Stdout, marker, "")
	r := sdk.Changed(changed).Set("msg", log).Set("rc", 0).Set("cmd", shown).
		Set("stdout_lines", strings.FieldsFunc(log, func(r rune) bool { return r == '\n' }))
	if t.Diff {
		r.Set("diff", sdk.DictOf("prepared", log))
	}
	return r, nil
}

// receiveTree returns a private copy of a source that this user cannot reach, or that is altered.
func receiveTree(t *sdk.Task, src string) (string, error) {
	file, err := t.ReceiveFile("tree.tar")
	if err != nil {
		return "", err
	}
	defer file.Close()
	dir, err := os.MkdirTemp(filepath.Dir(file.Name()), "tree-")
	if err != nil {
		return "", err
	}
	u, err := newUnpacking(t, &unarchiveParams{Src: src, Dest: dir, IOBufferSize: 64 << 10}, &archiveFile{task: t, file: file, format: "tar"})
	if err != nil {
		return "", err
	}
	u.applyUmask = false
	if err = u.plan(); err == nil {
		err = u.extract()
	}
	return filepath.Join(dir, filepath.Base(src)) + sdk.Pick(strings.HasSuffix(src, "/"), "/", ""), err
}

func isRemote(path string) bool {
	host, _, found := strings.Cut(path, ":")
	return found && !strings.Contains(host, "/")
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !isRemote(path) && !filepath.IsAbs(path) {
		return full + sdk.Pick(strings.HasSuffix(path, "/"), "/", "")
	}
	return path
}

func (p *synchronizeParams) options(t *sdk.Task) (options []string) {
	add := func(wanted bool, words ...string) {
		if wanted {
			options = append(options, words...)
		}
	}
	add(p.DelayUpdates, "--delay-updates", "-F")
	add(p.Compress, "--compress")
	add(p.RsyncTimeout > 0, "--timeout="+strconv.Itoa(p.RsyncTimeout))
	add(t.Check, "--dry-run")
	add(p.Delete, "--delete-after")
	add(p.ExistingOnly, "--existing")
	add(p.Checksum, "--checksum")
	add(p.CopyLinks, "--copy-links")
	add(p.Archive, "--archive")
	names := []string{"recursive", "links", "perms", "times", "owner", "group"}
	for i, given := range []*bool{p.Recursive, p.Links, p.Perms, p.Times, p.Owner, p.Group} {
		add(sdk.Or(given, p.Archive) != p.Archive, sdk.Pick(p.Archive, "--no-", "--")+names[i])
	}
	add(p.Dirs, "--dirs")
	add((isRemote(p.Src) || isRemote(p.Dest)) && !strings.Contains(p.Src+p.Dest, "rsync://"), "--rsh="+p.ssh())
	add(p.RsyncPath != "", "--rsync-path="+p.RsyncPath)
	add(true, p.RsyncOpts...)
	add(p.Partial, "--partial")
	add(p.LinkDest != nil, "-H", "-vv")
	for _, dir := range p.LinkDest {
		add(true, "--link-dest="+absolute(dir))
	}
	return options
}

func (p *synchronizeParams) ssh() string {
	words := []string{"ssh", "-o", "BatchMode=yes"}
	if p.DestPort != 0 {
		words = append(words, "-o", "Port="+strconv.Itoa(p.DestPort))
	}
	if !p.Multiplexing {
		words = append(words, "-S", "none")
	}
	if p.PrivateKey != "" {
		words = append(words, "-i", p.PrivateKey)
	}
	if !p.VerifyHost {
		words = append(words, "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null")
	}
	if p.SetRemoteUser && p.SSHUser != "" && !strings.Contains(p.Src+p.Dest, "@") {
		words = append(words, "-l", p.SSHUser)
	}
	return strings.TrimSpace(sdk.JoinWords(words...) + " " + sdk.Pick(p.UseSSHArgs, p.SSHArgs, ""))
}
