package network

import (
	"path/filepath"
	"strings"

	"krikri/modules/sdk"
)

type subversionParams struct {
	Repo          string `arg:"repo,required" aliases:"name,repository" doc:"The repository's URL."`
	Dest          string `arg:"dest,path" doc:"The directory of the working copy. It is needed unless checkout, update and export are false."`
	Revision      string `arg:"revision" aliases:"rev,version" default:"HEAD" doc:"The revision."`
	Force         bool   `arg:"force" default:"false" doc:"Discard changes to versioned files."`
	Username      string `arg:"username" doc:"The user."`
	Password      string `arg:"password,nolog" doc:"That user's password, which svn reads from a pipe."`
	Executable    string `arg:"executable,path" doc:"The svn program."`
	Export        bool   `arg:"export" default:"false" doc:"Export the files, with no working copy."`
	Checkout      bool   `arg:"checkout" default:"true" doc:"Check out if there is no working copy."`
	Update        bool   `arg:"update" default:"true" doc:"Update a working copy that is there."`
	Switch        bool   `arg:"switch" default:"true" doc:"Switch the working copy to repo before updating."`
	InPlace       bool   `arg:"in_place" default:"false" doc:"Check out over a directory that is no working copy."`
	ValidateCerts bool   `arg:"validate_certs" default:"false" doc:"Check the server's certificate."`
}

func subversionModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.subversion", Doc: "Keeps a Subversion working copy at a revision.", Check: true}, subversion)
}

// workingCopy is one run of the subversion module.
type workingCopy struct {
	*sdk.Task
	*subversionParams
}

func subversion(t *sdk.Task, p *subversionParams) (_ *sdk.Result, err error) {
	w := workingCopy{t, p}
	if p.Executable == "" {
		if p.Executable, err = t.FindProgram("svn"); err != nil {
			return nil, err
		}
	}
	switch wanted := p.Checkout || p.Update || p.Export; {
	case p.Dest == "" && wanted:
		return nil, sdk.Failf("the destination directory must be specified unless checkout=no, update=no, and export=no")
	case !wanted:
		info, err := w.info(p.Repo)
		return sdk.Changed(false).Set("after", info[0]), err
	case (p.Export || !sdk.Exists(p.Dest)) && t.Check:
		return sdk.Changed(p.Export || p.Checkout), nil
	case p.Export:
		return sdk.Changed(true), w.place("export", p.Force)
	case !sdk.Exists(p.Dest) && !p.Checkout:
		return sdk.Changed(false), nil
	case !sdk.Exists(p.Dest):
		return w.report(sdk.Changed(true).Set("before", nil), w.place("checkout", false))
	}
	if before, err := w.info(p.Dest); err == nil {
		return w.refresh(before)
	} else if !p.InPlace || sdk.Exists(filepath.Join(p.Dest, ".svn")) {
		return nil, sdk.Failf("ERROR: %s folder already exists, but its not a subversion repository.", p.Dest)
	} else if t.Check {
		return sdk.Changed(true), nil
	}
	if err = w.place("checkout", true); err == nil && p.Force {
		_, err = w.svn(w.Exec, "revert", "-R", "--", p.Dest)
	}
	return w.report(sdk.Changed(true).Set("before", nil), err)
}

func (w workingCopy) svn(run func(sdk.Cmd) (*sdk.Output, error), args ...string) (string, error) {
	cmd := sdk.Cmd{Argv: []string{w.Executable, "--non-interactive", "--no-auth-cache"}, Env: []string{"LC_ALL=C.UTF-8", "LANGUAGE=C"}, MustSucceed: true}
	if !w.ValidateCerts {
		cmd.Argv = append(cmd.Argv, "--trust-server-cert")
	}
	if w.Username != "" {
		cmd.Argv = append(cmd.Argv, "--username", w.Username)
	}
	if w.Password != "" {
		cmd.Argv, cmd.Stdin = append(cmd.Argv, "--password-from-stdin"), strings.NewReader(w.Password+"\n")
	}
	cmd.Argv = append(cmd.Argv, args...)
	out, err := run(cmd)
	if err != nil {
		return "", err
	}
	return out.Stdout, nil
}

func (w workingCopy) place(verb string, force bool) error {
	args := []string{verb, "-r", w.Revision}
	if force {
		args = append(args, "--force")
	}
	_, err := w.svn(w.Exec, append(args, "--", w.Repo, w.Dest)...)
	return err
}

// info returns the lines for the revision and the URL.
func (w workingCopy) info(target string, options ...string) (lines [2]string, err error) {
	text, err := w.svn(w.Query, append(append([]string{"info"}, options...), "--", target)...)
	for line := range strings.Lines(text) {
		for i, label := range []string{"Revision: ", "URL: "} {
			if strings.HasPrefix(line, label) {
				lines[i] = strings.TrimSpace(line)
			}
		}
	}
	return lines, err
}

func (w workingCopy) report(r *sdk.Result, err error) (*sdk.Result, error) {
	if err != nil {
		return nil, err
	}
	after, err := w.info(w.Dest)
	return r.Set("after", after), err
}

func (w workingCopy) refresh(before [2]string) (*sdk.Result, error) {
	if !w.Update {
		return sdk.Changed(false), nil
	}
	status, err := w.svn(w.Query, "status", "--quiet", "--ignore-externals", "--", w.Dest)
	if err != nil {
		return nil, err
	}
	modified := false
	for line := range strings.Lines(status) {
		modified = modified || !strings.ContainsAny(line[:1], "?X\n")
	}
	if modified && !w.Force && !w.Check {
		return nil, sdk.Failf("ERROR: modified files exist in the repository.")
	}
	if w.Check {
		head, err := w.info(sdk.Pick(w.Switch, w.Repo, w.Dest), "-r", w.Revision)
		return sdk.Changed(head != before || (modified && w.Force)).Set("before", before[0]).Set("after", head[0]), err
	}
	if modified {
		if _, err := w.svn(w.Exec, "revert", "-R", "--", w.Dest); err != nil {
			return nil, err
		}
	}
	args := sdk.Pick(w.Switch, []string{"switch", "-r", w.Revision, "--", w.Repo, w.Dest}, []string{"update", "-r", w.Revision, "--", w.Dest})
	log, err := w.svn(w.Exec, args...)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(log) { // externals change without the revision doing so
		modified = modified || (len(line) > 2 && strings.ContainsAny(line[:1], "ABDUCGE") && line[1] == ' ')
	}
	after, err := w.info(w.Dest)
	return sdk.Changed(modified || after != before).Set("before", before).Set("after", after), err
}
