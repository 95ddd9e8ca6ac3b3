package foreign

import (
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

// stageArchive returns the command that runs a Python module. Its arguments travel
// by pipe, so no secret among them reaches the disk.
func stageArchive(t *sdk.Task, name string, archive []byte, args *sdk.Dict) (sdk.Cmd, error) {
	argv, err := interpreter(t, name)
	if err != nil {
		return sdk.Cmd{}, err
	}
	dir, err := t.TempDir()
	if err != nil {
		return sdk.Cmd{}, err
	}
	text, err := sdk.FormatJSON(args.Set("_ansible_tmpdir", sdk.Str(dir+"/")).Set("_ansible_remote_tmp", sdk.Str("~/.ansible/tmp")).
		Set("_ansible_syslog_facility", sdk.Str("LOG_USER")))
	if err != nil {
		return sdk.Cmd{}, err
	}
	path := filepath.Join(dir, "module.zip")
	return sdk.Cmd{Argv: append(argv, path), Stdin: strings.NewReader(text)}, os.WriteFile(path, archive, 0o600)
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
