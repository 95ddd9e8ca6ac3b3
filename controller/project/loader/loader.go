// Package loader reads a project's YAML and JSON files, opening the vault on
// the way. What it reads is the author's own text, and so is trusted.
package loader

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"sync"
	"syscall"

	"krikri/controller/project/charset"
	"krikri/controller/project/vault"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/ansible/yaml"
	"krikri/internal/diag"
	"krikri/internal/masking"
	"krikri/internal/py/ospath"
	"krikri/internal/value"
)

// Loader reads each file once. It is safe for concurrent use.
type Loader struct {
	// DuplicateKeys is the duplicate_dict_key setting: "error", "ignore", or else warn.
	DuplicateKeys string
	// Extensions are those that a variable file may have.
	Extensions []string
	// Secrets, if set, is told of each value that comes from the vault.
	Secrets *masking.Known

	keyring *vault.Keyring
	warn    func(*diag.Error)
	loaded  sync.Map // absolute path to func() (value.Value, error)
}

// NewLoader returns a loader. Either argument may be nil.
func NewLoader(keyring *vault.Keyring, warn func(*diag.Error)) *Loader {
	if warn == nil {
		warn = func(*diag.Error) {}
	}
	return &Loader{keyring: keyring, warn: warn, Extensions: []string{".yml", ".yaml", ".json"}}
}

// Load returns a file's value, which is shared and must not be changed. If the
// file is vaulted and holds a dict, each of its values is a Secret. A missing
// file is an error of kind NotFound.
func (l *Loader) Load(path string) (value.Value, error) {
	path = absolute(path)
	load, ok := l.loaded.Load(path)
	if !ok {
		load, _ = l.loaded.LoadOrStore(path, sync.OnceValues(func() (value.Value, error) { return l.load(path) }))
	}
	return load.(func() (value.Value, error))()
}

// Forget makes later loads read their files anew.
func (l *Loader) Forget() { l.loaded.Clear() }

func (l *Loader) load(path string) (value.Value, error) {
	data, vaulted, err := l.Read(path)
	if err != nil {
		return nil, err
	}
	if err := charset.Check(path, data); err != nil {
		return nil, err
	}
	v, err := l.Parse(data, path)
	if dict, ok := v.(*value.Dict); ok && vaulted {
		for key, item := range dict.All() {
			dict.SetKey(key, value.MarkSecret(item))
		}
		l.Secrets.AddMarked(dict)
	}
	return v, err
}

// Parse reads the author's text that is already in memory; file names its source.
func (l *Loader) Parse(data []byte, file string) (value.Value, error) {
	var duplicate *diag.Error
	onDuplicate := func(warning *diag.Error) {
		switch l.DuplicateKeys {
		case "ignore":
		case "error":
			if duplicate == nil {
				duplicate = diag.Errorf(warning.Origin, "YAML parsing failed: %s", warning.Msg).Of(diag.Parse)
			}
		default:
			l.warn(warning)
		}
	}
	v, err := yaml.Load(data, yaml.Options{File: file, Trusted: true, Vault: l.openValue, Warn: onDuplicate})
	if duplicate != nil {
		return nil, duplicate
	}
	if fault, ok := errors.AsType[*diag.Error](err); ok && fault.Help == "" {
		if at := misplacedNoBreakSpace.FindIndex(data); at != nil {
			line := bytes.Count(data[:at[1]], []byte("\n")) + 1
			fault.Help = fmt.Sprintf("Line %d has a no-break space, as text from a web page may. Replace it with a plain space.", line)
		}
	}
	return v, err
}

// misplacedNoBreakSpace finds one where YAML needs a space: in an indent, or after a dash or a colon.
var misplacedNoBreakSpace = regexp.MustCompile(`(?m)(^[ -]*|:)\x{a0}`)

// openValue opens an inline value. As in Ansible, its text is never a template,
// and a value that does not open fails only where it is used.
func (l *Loader) openValue(ciphertext string, at diag.Pos) value.Value {
	plain, err := l.keyring.Decrypt([]byte(ciphertext))
	if err != nil {
		return value.Unavailable{Err: diag.Errorf(at, "Attempt to use undecryptable variable: %v", err)}
	}
	l.Secrets.Add(string(plain))
	return value.Secret{Value: value.Str(string(plain))}
}

// Decrypt opens a vault's text for a plugin.
func (l *Loader) Decrypt(vaulted []byte) ([]byte, error) {
	plain, err := l.keyring.Decrypt(vaulted)
	l.Secrets.Add(string(plain))
	return plain, err
}

// Read returns a file's content, decrypted if it is vaulted.
func (l *Loader) Read(path string) (data []byte, vaulted bool, err error) {
	path = absolute(path)
	data, err = os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil, false, diag.Errorf(diag.Pos{}, "Unable to retrieve file contents.\nCould not find or access '%[1]s' "+
			"on the Ansible Controller: [Errno 2] No such file or directory: '%[1]s'", path).Of(diag.NotFound)
	case err != nil:
		return nil, false, diag.Errorf(diag.Pos{}, "An error occurred while trying to read the file '%s': %v", path, errors.Unwrap(err)).Of(diag.Parse)
	case !vaultfmt.IsVaulted(data):
		return data, false, nil
	}
	if data, err = l.keyring.Decrypt(data); err != nil {
		problem := diag.From(err)
		if !l.keyring.Empty() {
			problem.Origin = diag.Pos{File: path}
		}
		return nil, true, problem
	}
	return data, true, nil
}

// Vaulted reports whether path is a regular file that is encrypted as a whole.
func (l *Loader) Vaulted(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, len("\ufeff"+vaultfmt.Magic))
	n, _ := io.ReadFull(file, head)
	return vaultfmt.IsVaulted(head[:n])
}

func absolute(path string) string {
	if abs, err := ospath.Abs(path); err == nil {
		return abs
	}
	return path
}
