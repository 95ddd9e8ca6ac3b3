package packages

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"krikri/modules/sdk"
)

func aptEnvironment() []string {
	return []string{"DEBIAN_FRONTEND=noninteractive", "DEBIAN_PRIORITY=critical", "LC_ALL=C.UTF-8", "LANGUAGE=C"}
}

func flag(on bool, text string) string { return sdk.Pick(on, text, "") }

// quoted puts a word in single quotes.
func quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

func (a *apt) options() string {
	words := []string{"-y"}
	for option := range strings.SplitSeq(a.DpkgOptions, ",") {
		words = append(words, `-o "Dpkg::Options::=--`+strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(option)+`"`)
	}
	return fmt.Sprintf("%s -o DPkg::Lock::Timeout=%d", strings.Join(words, " "), a.LockTimeout)
}

func (a *apt) release() string { return flag(a.DefaultRelease != "", " -t "+quoted(a.DefaultRelease)) }

func (a *apt) aptGet(parts ...string) (*sdk.Output, error) { return a.manage("apt-get", parts...) }

// noAnswers makes reads of the terminal that apt gives dpkg end at once, so a
// package that asks a question there gets no answer instead of waiting for one.
const noAnswers = "Dpkg::Options::=--pre-invoke=stty -icanon min 0 time 0 2>/dev/null </dev/tty || true"

// manage runs apt-get or aptitude on a terminal. The arguments are pieces of the
// command line as messages quote it; no shell reads them. In check mode they must
// hold --simulate.
func (a *apt) manage(program string, parts ...string) (*sdk.Output, error) {
	path, err := a.t.FindProgram(program)
	if err != nil {
		return nil, err
	}
	words, err := sdk.SplitWords(strings.Join(parts, " "))
	if err != nil {
		return nil, err
	}
	// With these, apt prints what it would print on a pipe.
	argv := append([]string{path, "-o", "quiet=1", "-o", "APT::Color=0", "-o", "Dpkg::Progress-Fancy=0", "-o", noAnswers}, words...)
	out, err := a.changePackages(sdk.Cmd{Argv: argv, Env: append(aptEnvironment(), "COLUMNS=80"), Terminal: sdk.TerminalOutput})
	if err == nil {
		out.Stdout = strings.ReplaceAll(out.Stdout, "\r\n", "\n")
	}
	return out, err
}

// changePackages runs a program under the task's policy_rc_d.
func (a *apt) changePackages(c sdk.Cmd) (*sdk.Output, error) {
	if a.t.Check {
		return a.t.Query(c)
	}
	if err := a.t.WillChange(); err != nil {
		return nil, err
	}
	policy := a.policyFile()
	if err := policy.restore(); err != nil {
		return nil, err
	}
	if a.PolicyRCD == nil {
		return a.transact(c)
	}
	var out *sdk.Output
	err := policy.replace(a.t, *a.PolicyRCD)
	if err == nil {
		out, err = a.transact(c)
	}
	if failed := policy.restore(); failed != nil {
		return nil, failed
	}
	return out, err
}

func (a *apt) policyFile() policyFile { return policyFile(string(a.root) + "/usr/sbin/policy-rc.d") }

// restorePolicy puts back the policy-rc.d that a killed task has replaced. It would otherwise keep
// services from starting until a task next changed a package.
func (a *apt) restorePolicy() error {
	_, isUnderWay := a.mark().since()
	if a.t.Check || isUnderWay {
		return nil
	}
	if err := a.policyFile().restore(); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func isLockedOut(out *sdk.Output) bool {
	return strings.Contains(out.Stderr, "Could not get lock") || strings.Contains(out.Stderr, "locked by another process")
}

// whenUnlocked runs a program again for as long as another holds one of its
// locks, up to lock_timeout. apt itself waits for only one of them.
func (a *apt) whenUnlocked(run func() (*sdk.Output, error)) (*sdk.Output, error) {
	for deadline := time.Now().Add(time.Duration(a.LockTimeout) * time.Second); ; {
		out, err := run()
		if err != nil || out.RC == 0 || time.Now().After(deadline) || !isLockedOut(out) {
			return out, err
		}
		if err := a.t.Sleep(time.Second); err != nil {
			return nil, err
		}
	}
}

func (a *apt) failure(result *sdk.Result, out *sdk.Output, command string) error {
	return result.Failf("'%s' failed: %s", command, out.Stderr).With("stdout", out.Stdout).With("stderr", out.Stderr).With("rc", out.RC)
}

// report adds a program's output, and as the diff its summary of the plan.
func (a *apt) report(result *sdk.Result, out *sdk.Output) *sdk.Result {
	diff := sdk.NewDict()
	if a.t.Diff {
		lines := strings.Split(strings.TrimSuffix(out.Stdout, "\n"), "\n")
		lines = lines[max(slices.Index(lines, "Resolving dependencies..."), slices.Index(lines, "Reading state information..."))+1:]
		if end := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, " upgraded, ") }); end >= 0 {
			lines = lines[:end+1]
		}
		diff.Set("prepared", sdk.Str(strings.Join(lines, "\n")))
	}
	return result.Set("stdout", out.Stdout).Set("stderr", out.Stderr).Set("diff", diff)
}

// aptProblems joins apt's errors and warnings on one line.
func aptProblems(stderr string) string {
	var problems []string
	for line := range strings.Lines(stderr) {
		if strings.HasPrefix(line, "E: ") || strings.HasPrefix(line, "W: ") {
			problems = append(problems, line[:2]+strings.TrimSpace(line[2:]))
		}
	}
	return sdk.Pick(problems == nil, "unknown reason", strings.Join(problems, ", "))
}
