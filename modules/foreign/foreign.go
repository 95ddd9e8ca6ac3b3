// Package foreign runs modules that are programs of their own: a script, a binary
// or a Python module, which is given its arguments and prints its result as JSON.
package foreign

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/py/shlex"
	"krikri/internal/value"
	"krikri/modules/sdk"
)

type params struct {
	Name    string    `arg:"name,required" doc:"The module's name, as the task wrote it."`
	Args    *sdk.Dict `arg:"args" doc:"Its arguments."`
	Program sdk.Value `arg:"program,required" doc:"The program's bytes."`
	Archive bool      `arg:"archive" doc:"Whether it is the zip file of a Python module."`
}

// Table returns the family's modules.
func Table() []*sdk.Module {
	warm := &forks{}
	run := func(t *sdk.Task, p *params) (*sdk.Result, error) { return run(t, p, warm) }
	return []*sdk.Module{sdk.New(sdk.Spec{Name: "krikri.internal.program", Check: true, Diff: true,
		Doc: "Runs the program that the task's action sends, as a module."}, run)}
}

const jsonArgsMarker = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"

func run(t *sdk.Task, p *params, warm *forks) (*sdk.Result, error) {
	program, _ := p.Program.(value.Bytes)
	args := p.Args.Clone().Set("_ansible_check_mode", sdk.Bool(t.Check)).Set("_ansible_no_log", sdk.Bool(t.NoLog)).
		Set("_ansible_debug", sdk.Bool(false)).Set("_ansible_diff", sdk.Bool(t.Diff)).Set("_ansible_verbosity", sdk.Int(t.Verbosity)).
		Set("_ansible_version", sdk.Str("2.19.3")).Set("_ansible_module_name", sdk.Str(p.Name))
	// The program judges check mode for itself.
	if !t.Check {
		if err := t.WillChange(); err != nil {
			return nil, err
		}
	}
	var output *sdk.Output
	var err error
	if p.Archive {
		output, err = runArchive(t, warm, p.Name, []byte(program), args)
	} else {
		output, err = runProgram(t, p.Name, []byte(program), args)
	}
	if err != nil {
		return nil, err
	}
	return resultOf(t, output)
}

func runProgram(t *sdk.Task, name string, program []byte, args *sdk.Dict) (*sdk.Output, error) {
	argv, err := stage(t, name, program, args)
	if err != nil {
		return nil, err
	}
	return t.Query(sdk.Command(argv...))
}

// stage writes the program and its arguments, in the form that it asks for, and
// returns the command that runs it.
func stage(t *sdk.Task, name string, program []byte, args *sdk.Dict) ([]string, error) {
	dir, err := t.TempDir()
	if err != nil {
		return nil, err
	}
	text, err := sdk.FormatJSON(args)
	if err != nil {
		return nil, err
	}
	argv := []string{filepath.Join(dir, "module"), filepath.Join(dir, "args")}
	binary := bytes.IndexByte(program[:min(len(program), 1024)], 0) >= 0
	switch {
	case binary:
	case bytes.Contains(program, []byte(jsonArgsMarker)):
		program = bytes.ReplaceAll(program, []byte(jsonArgsMarker), []byte(text))
	case !bytes.Contains(program, []byte("WANT_JSON")):
		text = ""
		for name, v := range args.Named() {
			text += name + "=" + shlex.Quote(sdk.Text(v)) + " "
		}
	}
	if err := os.WriteFile(argv[0], program, 0o700); err != nil {
		return nil, err
	}
	// Naming the interpreter lets a script run from a folder that is mounted noexec.
	if line, _, _ := bytes.Cut(program, []byte("\n")); bytes.HasPrefix(line, []byte("#!")) {
		command := strings.Fields(string(line[2:]))
		if len(command) > 0 && filepath.Base(command[0]) == "python" {
			found, err := interpreter(t, name)
			if err != nil {
				return nil, err
			}
			command = append(found, command[1:]...)
		}
		argv = append(command, argv...)
	}
	return argv, os.WriteFile(filepath.Join(dir, "args"), []byte(text), 0o600)
}

// resultOf reads the JSON object among what a program printed.
func resultOf(t *sdk.Task, output *sdk.Output) (*sdk.Result, error) {
	text := "\n" + output.Stdout
	var fields *sdk.Dict
	var after string
	if start, end := strings.Index(text, "\n{"), strings.LastIndex(text, "}"); start >= 0 && end > start {
		parsed, _ := sdk.ParseJSON([]byte(text[start : end+1]))
		fields, _ = parsed.(*sdk.Dict)
		after = strings.Trim(text[end+1:], "\r\n")
	}
	if fields == nil {
		return nil, sdk.Changed(false).Set("module_stdout", output.Stdout).Set("module_stderr", output.Stderr).Set("rc", output.RC).
			Failf("Module result deserialization failed: No start of json char found")
	}
	take := func(key string) (sdk.Value, bool) {
		v, ok := fields.Get(key)
		fields.Delete(key)
		return v, ok
	}
	passOnNotices(t, fields)
	// Ansible tells of a program's other output only if that has run in the background.
	if t.InBackground() && strings.TrimSpace(after) != "" {
		t.Warnf("Module invocation had junk after the JSON data: %s", after)
	}
	if t.InBackground() && output.Stderr != "" {
		fields.Set("stderr", sdk.Str(output.Stderr))
	}
	fields.Delete("exception")
	changed, _ := take("changed")
	skipped, _ := take("skipped")
	failed, told := take("failed")
	if rc, ok := fields.Get("rc"); ok && !told {
		failed = sdk.Bool(sdk.Text(rc) != "0")
	}
	r := sdk.Changed(value.Truth(changed)).Bare().Update(withoutInternals(fields))
	if r.Skipped = value.Truth(skipped); !value.Truth(failed) {
		return r, nil
	}
	msg, _ := fields.Get("msg")
	return nil, r.Failf("%s", sdk.Pick(value.IsNone(msg), "Unknown error.", sdk.Text(msg)))
}

func withoutInternals(fields *sdk.Dict) *sdk.Dict {
	out := sdk.NewDict()
	for name, v := range fields.Named() {
		if inner, ok := v.(*sdk.Dict); ok {
			v = withoutInternals(inner)
		}
		if !strings.HasPrefix(name, "_ansible_") {
			out.Set(name, v)
		}
	}
	return out
}
