package play

import (
	"path/filepath"
	"strings"

	"krikri/internal/ansible/fqcn"
	"krikri/internal/diag"
	"krikri/internal/value"
)

// CheckName returns an error unless v can name a variable.
func CheckName(v value.Value) error {
	if text, ok := v.(value.String); ok && isVariableName(text.Text) {
		return nil
	}
	return diag.Errorf(value.OriginOf(v), "Invalid variable name %s.", value.Repr(v)).WithHelp(
		"Variable names must be strings starting with a letter or underscore character, and contain only letters, numbers and underscores.")
}

func isVariableName(name string) bool {
	switch name {
	case "", "True", "False", "None", "true", "false", "none", "not":
		return false
	}
	for i, c := range []byte(name) {
		isLetter := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
		isLaterDigit := i > 0 && '0' <= c && c <= '9'
		if !isLetter && !isLaterDigit && c != '_' {
			return false
		}
	}
	return true
}

// Candidates lists the paths that a file's name may mean, given the folders to search.
func Candidates(dirs []string, name string) []string {
	if filepath.IsAbs(name) {
		return []string{filepath.Clean(name)}
	}
	paths := make([]string, len(dirs))
	for i, dir := range dirs {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// VarsFileDirs lists the folders in which a name in vars_files is looked for.
func (p *Play) VarsFileDirs() []string { return []string{filepath.Join(p.Dir, "vars"), p.Dir} }

// NoRole is the error for a role that is in none of dirs.
func NoRole(name string, dirs []string, at diag.Pos) *diag.Error {
	return diag.Errorf(at, "the role '%s' was not found in %s", name, strings.Join(dirs, ":"))
}

// NoPart is the error for a tasks_from, or its like, that names no file.
func NoPart(from From, part Part) *diag.Error {
	return diag.Errorf(diag.Pos{}, "Could not find specified file in role: %s", from.Key(part)).Of(diag.Parse)
}

// ReservedWarning is the warning for a variable whose name is Reserved.
func ReservedWarning(name value.Value) *diag.Error {
	text := value.Text(name)
	return &diag.Error{Msg: "Found variable using reserved name '" + text + "'.", Origin: value.OriginOf(name), Subject: text}
}

// VarsDir returns the folder that a relative dir of include_vars means. role is
// the task's, or nil.
func VarsDir(role *Role, task *Task, dir string) string {
	switch first, _, _ := strings.Cut(dir, "/"); {
	case role == nil:
		return filepath.Join(filepath.Dir(task.Origin.File), dir)
	case first == "vars":
		return filepath.Join(role.Path, dir)
	}
	return filepath.Join(role.Path, "vars", dir)
}

// NoFile is the error for a playbook or task file that does not exist.
func NoFile(path string) *diag.Error {
	return diag.Errorf(diag.Pos{}, "Unable to retrieve file contents.\nCould not find or access '%[1]s' on the Ansible Controller.\n"+
		"If you are using a module and expect the file to exist on the remote, see the remote_src option: "+
		"[Errno 2] No such file or directory: '%[1]s'", path).Of(diag.NotFound)
}

// NoModule is the error for a module of Ansible's that is neither native nor installed.
func NoModule(name string, at diag.Pos) *diag.Error {
	install := "pip install 'ansible-core==2.19.*'"
	if parts := strings.Split(name, "."); len(parts) > 2 && !strings.HasPrefix(name, fqcn.Builtin) {
		install = "ansible-galaxy collection install " + parts[0] + "." + parts[1]
	}
	return diag.Errorf(at, "cannot run the module '%s': Krikri does not have it, and it is not installed", name).
		WithHelp("Install it where you publish, and it runs on hosts that have Python: %s", install)
}

// RoleFlags lists the boolean arguments of import_role and include_role.
func RoleFlags() []string { return []string{"public", "allow_duplicates", "rolespec_validate"} }

// NotUnderFree is the error for a task that one host runs for all, such as pause, in a play
// whose hosts do not keep in step.
func NotUnderFree(task *Task) *diag.Error {
	return diag.Errorf(task.Origin, "The '%s' module bypasses the host loop, which is currently not supported in the free strategy "+
		"and would instead execute for every host in the inventory list.", value.Text(task.Action.Value))
}
