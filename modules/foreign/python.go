package foreign

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/internal/value"
	"krikri/modules/sdk"
	"krikri/protocol/module"
)

// interpreter returns the command that runs Python: the one that the play names, or the host's best.
func interpreter(t *sdk.Task, name string) ([]string, error) {
	if named := strings.Fields(t.Getenv(module.PythonVariable)); len(named) > 0 {
		if !hasProgram(t, named[0]) {
			return nil, sdk.Changed(false).Set("rc", 127).Failf("The module interpreter '%s' was not found.", named[0])
		}
		return named, nil
	}
	for _, candidate := range python.Interpreters() {
		if hasProgram(t, candidate) {
			return []string{candidate}, nil
		}
	}
	return nil, sdk.Changed(false).Set("rc", 127).Failf("cannot run the module '%s': it is written in Python, which this host lacks. "+
		"Install python3 in an earlier task, or set ansible_python_interpreter", name)
}

func hasProgram(t *sdk.Task, name string) bool {
	if strings.Contains(name, "/") {
		return sdk.Exists(name)
	}
	return t.HasProgram(name)
}

// runArchive runs a Python module. Its arguments are its standard input, so no secret among
// them reaches the disk.
func runArchive(t *sdk.Task, warm *forks, name string, archive []byte, args *sdk.Dict) (*sdk.Output, error) {
	argv, err := interpreter(t, name)
	if err != nil {
		return nil, err
	}
	dir, err := t.TempDir()
	if err != nil {
		return nil, err
	}
	text, err := sdk.FormatJSON(args.Set("_ansible_tmpdir", sdk.Str(dir+"/")).Set("_ansible_remote_tmp", sdk.Str("~/.ansible/tmp")).
		Set("_ansible_syslog_facility", sdk.Str("LOG_USER")))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, "module.zip")
	if err := os.WriteFile(path, archive, 0o600); err != nil {
		return nil, err
	}
	// A background job has a process of its own, which runs no second module.
	if !t.InBackground() {
		if output, err := warm.run(t, argv, path, text); !errors.Is(err, errCold) {
			return output, err
		}
	}
	return t.Query(sdk.Cmd{Argv: append(argv, path), Stdin: strings.NewReader(text)})
}

// passOnNotices moves a result's warnings and deprecations to the task.
func passOnNotices(t *sdk.Task, fields *sdk.Dict) {
	for _, warning := range takeList(fields, "warnings") {
		t.Warnf("%s", noticeText(warning))
	}
	for _, deprecation := range takeList(fields, "deprecations") {
		collection := textAt(deprecation, "deprecator", "resolved_name") + textAt(deprecation, "collection_name")
		if date := textAt(deprecation, "date"); date != "" {
			t.DeprecateAfter(noticeText(deprecation), date, collection)
		} else {
			t.Deprecate(noticeText(deprecation), textAt(deprecation, "version"), collection)
		}
	}
}

func takeList(fields *sdk.Dict, key string) []sdk.Value {
	v, _ := fields.Get(key)
	fields.Delete(key)
	if list, ok := v.(*value.List); ok {
		return list.Items()
	}
	if value.Truth(v) {
		return []sdk.Value{v}
	}
	return nil
}

// noticeText reads a notice in any of the forms that versions of Ansible's library give it.
func noticeText(notice sdk.Value) string {
	return textAt(notice) + textAt(notice, "msg") + textAt(notice, "event", "msg")
}

// textAt returns the string under some keys, or "".
func textAt(v sdk.Value, keys ...string) string {
	for _, key := range keys {
		dict, _ := v.(*sdk.Dict)
		v, _ = dict.Get(key)
	}
	text, _ := v.(value.String)
	return text.Text
}
