package sdk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/py/ospath"

	"golang.org/x/sys/unix"
)

// isHandshake reports whether a variable only serves to start a plugin.
func isHandshake(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	switch name {
	case "KRIKRI_PLUGIN", jobVariable, "PLUGIN_MIN_PORT", "PLUGIN_MAX_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_CLIENT_CERT",
		"PLUGIN_UNIX_SOCKET_DIR", "PLUGIN_UNIX_SOCKET_GROUP", "PLUGIN_MULTIPLEX_GRPC":
		return true
	}
	return false
}

// Environ returns the task's environment, as NAME=value. Of two entries for one
// name the later holds.
func (t *Task) Environ() []string {
	return append(slices.DeleteFunc(os.Environ(), isHandshake), t.call.Env...)
}

// LookupEnv is os.LookupEnv for the task's environment.
func (t *Task) LookupEnv(name string) (string, bool) {
	for _, entry := range slices.Backward(t.call.Env) {
		if key, text, _ := strings.Cut(entry, "="); key == name {
			return text, true
		}
	}
	if isHandshake(name) {
		return "", false
	}
	return os.LookupEnv(name)
}

// Getenv is os.Getenv for the task's environment.
func (t *Task) Getenv(name string) string {
	text, _ := t.LookupEnv(name)
	return text
}

// ExpandPath replaces $NAME and ${NAME} where they are set, then a leading ~ or ~user.
func (t *Task) ExpandPath(path string) string { return t.ExpandUser(t.expandVars(path)) }

// ExpandUser replaces a leading ~ or ~user, if the user exists.
func (t *Task) ExpandUser(path string) string {
	return ospath.Homes{LookupEnv: t.LookupEnv, OfUser: t.homeOf}.ExpandUser(path)
}

// homeOf returns a user's home folder. The empty name is the task's own user.
func (t *Task) homeOf(name string) (string, bool) {
	if name == "" {
		user, found := t.UserByID(os.Getuid())
		return user.Home, found
	}
	user, found := t.UserByName(name)
	return user.Home, found
}

func (t *Task) expandVars(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		if !found && out.Len() == 0 {
			return text
		}
		if out.WriteString(before); !found {
			return out.String()
		}
		name, length := variableAt(rest)
		if v, ok := t.LookupEnv(name); ok && name != "" {
			out.WriteString(v)
		} else {
			out.WriteString("$" + rest[:length])
		}
		text = rest[length:]
	}
}

func variableAt(text string) (name string, length int) {
	if end := strings.IndexByte(text, '}'); end > 0 && text[0] == '{' {
		return text[1:end], end + 1
	}
	length = len(text) - len(strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
	}))
	return text[:length], length
}

// FindProgram returns the path of a program in dirs, on the task's PATH or in
// an sbin folder. Its error is Ansible's failure for a missing program.
func (t *Task) FindProgram(name string, dirs ...string) (string, error) {
	dirs = append(slices.Clone(dirs), strings.Split(t.Getenv("PATH"), ":")...)
	for _, dir := range []string{"/sbin", "/usr/sbin", "/usr/local/sbin"} {
		if !slices.Contains(dirs, dir) && Exists(dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		if path := Pick(filepath.IsAbs(name), name, filepath.Join(dir, name)); dir != "" && isProgram(path) {
			return path, nil
		}
	}
	return "", Failf(`Failed to find required executable "%s" in paths: %s`, name, strings.Join(dirs, ":"))
}

// HasProgram reports whether FindProgram finds name.
func (t *Task) HasProgram(name string) bool {
	_, err := t.FindProgram(name)
	return err == nil
}

func isProgram(path string) bool { return unix.Access(path, unix.X_OK) == nil && !IsDir(path) }
