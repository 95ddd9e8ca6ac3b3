package packages

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type pipParams struct {
	Names         []string `arg:"name" doc:"Packages, with optional version specifiers, or their URLs."`
	Version       *string  `arg:"version" doc:"The version of a single package."`
	Requirements  *string  `arg:"requirements" doc:"A requirements file on the host."`
	State         string   `arg:"state" default:"present" choices:"present,absent,latest,forcereinstall" doc:"What is to become of them."`
	Virtualenv    *string  `arg:"virtualenv,path" doc:"The virtual environment to use, which is made if it is missing."`
	SitePackages  bool     `arg:"virtualenv_site_packages" default:"false" doc:"Let a new environment see the system's packages."`
	VenvCommand   string   `arg:"virtualenv_command,path" default:"virtualenv" doc:"The command that makes the environment, such as python3 -m venv."`
	VenvPython    string   `arg:"virtualenv_python" doc:"The interpreter of a new environment."`
	ExtraArgs     string   `arg:"extra_args" doc:"Further arguments for pip."`
	Editable      bool     `arg:"editable" default:"false" doc:"Install in editable mode."`
	Dir           string   `arg:"chdir,path" doc:"The folder to run pip in."`
	Executable    string   `arg:"executable,path" doc:"The pip to run."`
	Umask         string   `arg:"umask" doc:"The umask to install under, in octal."`
	BreakPackages bool     `arg:"break_system_packages" default:"false" doc:"Let pip change a Python that the distribution manages."`
}

// pip is one run of the module.
type pip struct {
	*pipParams
	t              *sdk.Task
	command        []string
	stdout, stderr string // of every step so far
}

func pipModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.pip", Check: true,
		Doc: "Installs and removes Python packages with the host's pip. A login in an HTTP URL stays off pip's command line, except for the index and proxy under --isolated. " +
			"pip itself shows one to other users when it fetches the build tools of a source package, or starts git for an editable package or a requirements file: ~/.netrc avoids that.",
		Rules: sdk.Rules{RequiredOneOf: [][]string{{"name", "requirements"}}, MutuallyExclusive: [][]string{{"name", "requirements"}, {"executable", "virtualenv"}}},
	}, func(t *sdk.Task, p *pipParams) (*sdk.Result, error) {
		if p.Umask != "" {
			mask, err := strconv.ParseUint(p.Umask, 8, 12)
			if err != nil {
				return nil, sdk.Failf("umask must be an octal integer").With("details", "invalid literal for int() with base 8: "+sdk.Repr(p.Umask))
			}
			defer syscall.Umask(syscall.Umask(int(mask))) // a plugin runs one task at a time
		}
		if p.State == "latest" && p.Version != nil {
			return nil, sdk.Failf("version is incompatible with state=latest")
		}
		if sdk.Or(p.Virtualenv, "") == "" {
			p.Virtualenv = nil
		}
		if text := strings.TrimSpace(sdk.Or(p.Version, "")); text != "" && !strings.ContainsAny(text[:1], "0123456789<>=!~") {
			t.Warnf("%q is neither a version nor a specifier, so any version will do.", text)
			p.Version = nil
		}
		if p.Virtualenv != nil && !filepath.IsAbs(*p.Virtualenv) {
			path, err := filepath.Abs(filepath.Join(p.Dir, *p.Virtualenv))
			if p.Virtualenv = &path; err != nil {
				return nil, err
			}
		}
		return (&pip{pipParams: p, t: t}).run()
	})
}

func (p *pip) cmd(argv ...string) sdk.Cmd {
	c := sdk.Cmd{Argv: argv, Dir: cmp.Or(p.Dir, os.TempDir()), Env: []string{"LC_ALL=C.UTF-8"}}
	if p.BreakPackages {
		c.Env = append(c.Env, "PIP_BREAK_SYSTEM_PACKAGES=1")
	}
	if p.Virtualenv != nil {
		c.Env = append(c.Env, "PATH="+*p.Virtualenv+"/bin:"+p.t.Getenv("PATH"))
	}
	return c
}

// step runs a command that changes the host. A failure names it as argv.
func (p *pip) step(c sdk.Cmd, argv []string) (*sdk.Output, error) {
	out, err := p.t.Exec(c)
	if err != nil {
		return nil, err
	}
	p.stdout, p.stderr = p.stdout+out.Stdout, p.stderr+out.Stderr
	wasAbsent := p.State == "absent" && out.RC == 1 && strings.Contains(out.Stdout+out.Stderr, "not installed")
	if out.RC != 0 && !wasAbsent {
		return nil, sdk.Failf("%s%s", flag(p.stdout != "", "stdout: "+p.stdout), flag(p.stderr != "", "\n:stderr: "+p.stderr)).With("cmd", argv)
	}
	return out, nil
}

func (p *pip) makeEnvironment() error {
	argv, err := sdk.SplitWords(p.VenvCommand)
	if err != nil || len(argv) == 0 {
		return sdk.Failf("cannot use %q as virtualenv_command: it is no command line", p.VenvCommand)
	}
	builtIn := slices.Contains(argv[1:], "venv") || slices.Contains(argv[1:], "-mvenv") || argv[0] == "pyvenv"
	if !strings.Contains(argv[0], "/") {
		if argv[0], err = p.t.FindProgram(argv[0]); err != nil {
			return err
		}
	}
	if p.SitePackages {
		argv = append(argv, "--system-site-packages")
	}
	if builtIn && p.VenvPython != "" {
		return sdk.Failf("virtualenv_python should not be used when using the venv module or pyvenv as virtualenv_command")
	} else if python := cmp.Or(p.VenvPython, machine.Python(p.t)); !builtIn && python != "" {
		argv = append(argv, "-p"+python)
	}
	argv = append(argv, *p.Virtualenv)
	_, err = p.step(p.cmd(argv...), argv)
	return err
}

// locate finds pip: the environment's, the one named, the interpreter's own, or pip3.
func (p *pip) locate() ([]string, error) {
	if p.Virtualenv != nil {
		for _, name := range []string{"pip3", "pip"} {
			if path := filepath.Join(*p.Virtualenv, "bin", name); sdk.IsFile(path) {
				return []string{path}, nil
			}
		}
		return nil, sdk.Failf("Unable to find pip in the virtualenv, %s, under any of these names: pip3, pip. Make sure pip is present in the virtualenv.", *p.Virtualenv)
	}
	if python := machine.Python(p.t); p.Executable == "" && python != "" {
		if out, err := p.t.Query(p.cmd(python, "-c", "import pip")); err == nil && out.RC == 0 {
			return []string{python, "-m", "pip"}, nil
		}
	}
	name := cmp.Or(p.Executable, "pip3")
	path, err := p.t.FindProgram(name)
	if err != nil {
		return nil, sdk.Failf("Unable to find any of %s to use.  pip needs to be installed.", name)
	}
	return []string{path}, nil
}

func (p *pip) run() (_ *sdk.Result, err error) {
	created := p.Virtualenv != nil && !sdk.Exists(*p.Virtualenv+"/bin/activate")
	if created && p.t.Check {
		return sdk.Changed(true), nil
	} else if created {
		if err := p.makeEnvironment(); err != nil {
			return nil, err
		}
	}
	if p.command, err = p.locate(); err != nil {
		return nil, err
	}
	wanted, err := parseRequirements(p.Names, p.Version)
	switch {
	case err != nil:
		return nil, err
	case len(wanted) == 0 && sdk.Or(p.Requirements, "") == "":
		p.t.Warnf("No valid name or requirements file found.")
		return sdk.Changed(created), nil
	case p.t.Check:
		return p.predict(wanted)
	}
	argv, err := p.arguments(wanted)
	if err != nil {
		return nil, err
	}
	changed, err := p.apply(argv, wanted)
	return sdk.Changed(changed || created).Set("cmd", argv).Set("name", sdk.Pick[any](p.Names == nil, nil, p.Names)).Set("version", p.Version).Set("state", p.State).
		Set("requirements", p.Requirements).Set("virtualenv", p.Virtualenv).Set("stdout", p.stdout).Set("stderr", p.stderr), err
}

func (p *pip) arguments(wanted []requirement) ([]string, error) {
	extra, err := sdk.SplitWords(p.ExtraArgs)
	verb := map[string][]string{
		"present": {"install"}, "absent": {"uninstall", "-y"}, "latest": {"install", "-U"}, "forcereinstall": {"install", "-U", "--force-reinstall"},
	}[p.State]
	argv := slices.Concat(p.command, verb, extra)
	for _, r := range wanted {
		if p.Editable && p.State != "absent" && argv[len(argv)-1] != "-e" {
			argv = append(argv, "-e")
		}
		argv = append(argv, r.String())
	}
	if p.Requirements != nil {
		argv = append(argv, "-r", *p.Requirements)
	}
	return argv, err
}

func (p *pip) freeze() (*sdk.Output, error) {
	c := p.cmd(slices.Concat(p.command, []string{"list", "--format=freeze"})...)
	c.MustSucceed = true
	return p.t.Query(c)
}

// apply runs pip. For a requirements file or a repository, what changed is judged by the
// lists before and after, since pip reinstalls some things every time.
func (p *pip) apply(argv []string, wanted []requirement) (changed bool, err error) {
	var before *sdk.Output
	compare := p.State != "absent" && (p.Requirements != nil || slices.ContainsFunc(wanted, requirement.fromVCS))
	if compare {
		if before, err = p.freeze(); err != nil {
			return false, err
		}
	}
	out, err := p.step(p.hideLogins(p.cmd(argv...), wanted), argv)
	if err != nil || !compare {
		return err == nil && strings.Contains(out.Stdout, sdk.Pick(p.State == "absent", "Successfully uninstalled", "Successfully installed")), err
	}
	after, err := p.freeze()
	return err == nil && after.Stdout != before.Stdout, err
}

func (p *pip) predict(wanted []requirement) (*sdk.Result, error) {
	if p.ExtraArgs != "" || p.Requirements != nil || p.State == "latest" || p.State == "forcereinstall" {
		return sdk.Changed(true), nil
	}
	out, err := p.freeze()
	if err != nil {
		return nil, err
	}
	changed := slices.ContainsFunc(wanted, func(r requirement) bool { return r.metBy(out.Stdout) == (p.State == "absent") })
	return sdk.Changed(changed).Set("cmd", strings.Join(out.Argv, " ")).Set("stdout", out.Stdout).Set("stderr", out.Stderr), nil
}
