package accounts

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// homeMode returns the permissions that login.defs gives a new home.
func homeMode() uint32 {
	settings := map[string]uint64{"UMASK": 0o022}
	for line := range strings.Lines(machine.Root("").Read("/etc/login.defs")) {
		if words := strings.Fields(line); len(words) == 2 {
			if n, err := strconv.ParseUint(words[1], 8, 12); err == nil {
				settings[words[0]] = n
			}
		}
	}
	return uint32(cmp.Or(settings["HOME_MODE"], 0o777&^settings["UMASK"]))
}

// makeHome copies the skeleton. The folder stays root's and private until it is
// complete, so that its user cannot steer the copy.
func (a *account) makeHome(user sdk.User) error {
	home, skeleton := filepath.Clean(user.Home), sdk.RealPath(sdk.Or(a.Skeleton, "/etc/skel"))
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return err
	}
	if err := os.Mkdir(home, 0o700); err != nil {
		return err
	}
	if sdk.IsDir(skeleton) {
		if err := filepath.Walk(skeleton, func(from string, info fs.FileInfo, err error) error {
			if err != nil || from == skeleton {
				return err
			}
			return copyEntry(from, home+strings.TrimPrefix(from, skeleton), info, user)
		}); err != nil {
			return err
		}
	}
	return errors.Join(sdk.Chmod(home, homeMode()), os.Lchown(home, user.UID, user.GID))
}

func copyEntry(from, to string, info fs.FileInfo, user sdk.User) (err error) {
	switch {
	case info.IsDir():
		err = os.Mkdir(to, info.Mode().Perm())
	case info.Mode().IsRegular():
		var data []byte
		if data, err = os.ReadFile(from); err == nil {
			err = os.WriteFile(to, data, info.Mode().Perm())
		}
	case info.Mode()&fs.ModeSymlink != 0:
		if from, err = os.Readlink(from); err == nil {
			err = os.Symlink(from, to)
		}
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return os.Lchown(to, user.UID, user.GID)
}

func (a *account) ensureKey(user sdk.User) error {
	path := cmp.Or(a.KeyFile, ".ssh/id_"+a.KeyType)
	if !filepath.IsAbs(path) {
		if !sdk.Exists(user.Home) && !a.t.Check {
			return sdk.Failf("User %s home directory does not exist", a.Name).With("name", a.Name).With("rc", 1)
		}
		path = filepath.Join(user.Home, path)
	}
	keygen, err := a.t.FindProgram("ssh-keygen")
	if err != nil && a.t.Check && !sdk.Exists(path) { // an earlier task may have been about to install it
		a.result.Set("ssh_fingerprint", "").Set("ssh_key_file", path).Set("ssh_public_key", nil).Changed = true
		return nil
	} else if err != nil {
		return err
	}
	existing := sdk.Pick(sdk.Exists(path), `private file "`+path, sdk.Pick(sdk.Exists(path+".pub"), `public file "`+path+".pub", ""))
	if existing != "" && !a.Force {
		a.t.Warnf(`Found existing ssh key %s", no force, so skipping ssh-keygen generation`, existing)
	} else {
		if existing != "" {
			a.t.Warnf(`Overwriting existing ssh key %s"`, existing)
		}
		a.result.Changed = true
		if err := a.t.Change(func() error { return a.generateKey(keygen, path, user) }); err != nil {
			return err
		}
	}
	out, err := a.t.Query(sdk.Command(keygen, "-l", "-f", path))
	if err != nil {
		return err
	}
	a.result.Set("ssh_fingerprint", strings.TrimSpace(cmp.Or(out.Stdout, out.Stderr))).Set("ssh_key_file", path).Set("ssh_public_key", nil)
	if public, err := sdk.ReadFile(path + ".pub"); err == nil {
		a.result.Set("ssh_public_key", bytes.TrimSpace(public))
	}
	return nil
}

// generateKey makes the pair aside and then puts it in place, so a failure keeps an old key.
func (a *account) generateKey(keygen, path string, user sdk.User) error {
	dir, err := a.t.TempDir()
	if err != nil {
		return err
	}
	if !a.t.Args().Has("ssh_key_comment") {
		node, _ := os.Hostname()
		a.KeyComment = "ansible-generated on " + node
	}
	argv := options{keygen, "-q", "-t", a.KeyType, "-C", a.KeyComment, "-f", dir + "/key"}
	argv.addIf(a.KeyBits > 0, "-b", strconv.Itoa(a.KeyBits))
	argv.addIf(a.KeyPassphrase == "", "-N", "")
	c := sdk.Cmd{Argv: argv, Env: []string{"LC_ALL=C", "SSH_ASKPASS_REQUIRE=never"}}
	if a.KeyPassphrase != "" { // typed, since any user can read a command line
		c.Terminal, c.NoEcho, c.Converse = sdk.TerminalAll, true, a.typePassphrase
	}
	out, err := a.t.Exec(c)
	if err != nil {
		return err
	}
	if out.RC != 0 {
		return sdk.Failf("%s", out.Stderr+out.Stdout).With("name", a.Name).With("rc", out.RC)
	}
	if folder := filepath.Dir(path); !sdk.Exists(folder) {
		if err := errors.Join(os.Mkdir(folder, 0o700), os.Lchown(folder, user.UID, user.GID)); err != nil {
			return sdk.Failf("Failed to create %s: %s", folder, sdk.Strerror(err)).With("name", a.Name).With("rc", 1)
		}
	}
	for _, half := range [][2]string{{"", "0600"}, {".pub", "0644"}} {
		data, err := os.ReadFile(dir + "/key" + half[0])
		if err != nil {
			return err
		}
		attrs := &sdk.FileAttrs{Mode: sdk.Str(half[1]), Owner: new(strconv.Itoa(user.UID)), Group: new(strconv.Itoa(user.GID))}
		if err := a.t.WriteFile(path+half[0], bytes.NewReader(data), sdk.Write{Attrs: attrs}); err != nil {
			return err
		}
	}
	return nil
}

func (a *account) typePassphrase(screen <-chan []byte, keyboard io.Writer) error {
	var shown []byte
	for chunk := range screen {
		if shown = append(shown, chunk...); bytes.Contains(shown, []byte("passphrase")) && bytes.HasSuffix(shown, []byte(": ")) {
			if _, err := io.WriteString(keyboard, a.KeyPassphrase+"\n"); err != nil {
				return err
			}
			shown = nil
		}
	}
	return nil
}
