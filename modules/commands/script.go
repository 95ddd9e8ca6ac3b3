package commands

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"krikri/modules/sdk"
)

type scriptParams struct {
	Line       string `arg:"_raw_params,hidden"`
	Cmd        string `arg:"cmd" doc:"The script's path in the project, then its arguments, unless they are given as free text."`
	Chdir      string `arg:"chdir" doc:"The folder to run in, as an absolute path."`
	Creates    string `arg:"creates" doc:"Do not run if this path exists."`
	Removes    string `arg:"removes" doc:"Run only if this path exists."`
	Executable string `arg:"executable" doc:"The interpreter to run the script with."`
	Decrypt    bool   `arg:"decrypt" default:"true" doc:"Open a script that is vaulted."`
}

func scriptModule() *sdk.Module {
	ways := [][]string{{"_raw_params", "cmd"}}
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.script", Check: true, Terminal: true,
		Doc:   "Runs a script from the project. In check mode only `creates` and `removes` are judged.",
		Rules: sdk.Rules{MutuallyExclusive: ways, RequiredOneOf: ways},
	}, script)
}

func script(t *sdk.Task, p *scriptParams) (*sdk.Result, error) {
	skipped := &sdk.Result{Skipped: true}
	switch {
	case p.Creates != "" && sdk.Exists(t.ExpandUser(p.Creates)):
		return skipped.Msgf("%s exists, matching creates option", p.Creates), nil
	case p.Removes != "" && !sdk.Exists(t.ExpandUser(p.Removes)):
		return skipped.Msgf("%s does not exist, matching removes option", p.Removes), nil
	case p.Chdir != "" && !filepath.IsAbs(p.Chdir):
		return nil, sdk.Failf("chdir %s must be an absolute path for a Unix-aware remote node", p.Chdir)
	}
	line := strings.TrimSpace(cmp.Or(p.Line, p.Cmd))
	words, err := sdk.SplitWords(line)
	if err != nil {
		return nil, err
	} else if len(words) == 0 {
		return nil, sdk.Failf("cannot run script without a file: name one after the module's name or in cmd")
	}
	source, err := t.Receive(words[0])
	if err != nil {
		return nil, err
	}
	defer source.Close()
	if t.Check && p.Creates == "" && p.Removes == "" {
		return skipped.Msgf("Check mode is not supported for this task."), nil
	} else if t.Check {
		return sdk.Changed(true), nil
	}
	path, err := install(t, source, filepath.Base(words[0]))
	if err != nil {
		return nil, err
	}
	line = strings.TrimSpace(p.Executable + " " + sdk.JoinWords(path) + afterFirstWord(line, words[0]))
	if p.Chdir != "" {
		line = "cd " + p.Chdir + " && " + line
	}
	return runAsLogin(t, "/bin/sh", line)
}

// afterFirstWord returns the arguments as they were written, for the shell to expand.
func afterFirstWord(line, first string) string {
	for i, c := range line {
		if strings.ContainsRune(" \t\r\n", c) {
			if words, _ := sdk.SplitWords(line[:i]); len(words) == 1 && words[0] == first {
				return line[i:]
			}
		}
	}
	return ""
}

func install(t *sdk.Task, source io.Reader, name string) (string, error) {
	dir, err := t.TempDir()
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, source)
	return file.Name(), errors.Join(err, file.Close())
}
