package lookups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/jinja/py"
	"krikri/internal/py/ospath"
	"krikri/internal/py/passlib"
	"krikri/internal/system/durable"
	"krikri/internal/value"
)

// stored is what a password file holds.
type stored struct{ password, salt, ident string }

func parseStored(text string) (s stored) {
	s.password = strings.TrimRightFunc(text, py.IsSpace)
	if i := strings.LastIndex(s.password, " salt="); i >= 0 {
		s.salt, s.ident, _ = strings.Cut(s.password[i+len(" salt="):], " ident=")
		s.password = s.password[:i]
	}
	return s
}

func (s stored) String() string {
	switch {
	case s.salt == "":
		return s.password + "\n"
	case s.ident == "":
		return s.password + " salt=" + s.salt + "\n"
	}
	return s.password + " salt=" + s.salt + " ident=" + s.ident + "\n"
}

// passwordName takes the options within a term, and returns the name of its file.
func (c *call) passwordName(term string) string {
	name, options, _ := strings.Cut(term, " ")
	if strings.Contains(options, "=") {
		c.options = nil // options within the term set aside all others
	}
	if rest := c.inline(options); rest != "" {
		name += " " + rest
	}
	return name
}

func password(c *call, term string) ([]value.Value, error) {
	name := c.parse(term)
	expanded, err := c.Control.ExpandUser(name)
	if err != nil {
		return nil, err
	}
	path, published := c.passwordPath(expanded)
	here := *c
	here.Control = &control.Machine{Tree: c.Control.Tree}
	readHere := func() ([]value.Value, error) {
		items, err := here.passwordAt(name, path, published)
		c.fail(here.err)
		return items, err
	}
	if path == os.DevNull || c.Control.Holds(control.Lookup, path) {
		return readHere()
	}
	// The control machine makes the password, since it keeps it.
	_, options, err := (&jinja.LookupCall{Context: c.Context, Options: c.options}).Concrete()
	if err != nil {
		return nil, err
	}
	details := value.DictAsData(options).Clone().Set(control.PasswordFile, value.Str(path))
	text, err := c.ask(control.Query{Kind: control.Lookup, Text: control.PasswordLookup, Details: details}, func(context.Context) (string, error) {
		if c.Control.Lacks(path) {
			return "", errLacks
		}
		items, err := readHere()
		if err != nil {
			return "", err
		}
		return value.Text(items[0]), nil
	})
	if errors.Is(err, errLacks) {
		return readHere()
	}
	c.MarkSecret()
	return one(text), err
}

// passwordAt returns the password in a file of this machine, which it makes if it may.
func (c *call) passwordAt(name, path string, published bool) ([]value.Value, error) {
	var text string
	err := fs.ErrNotExist
	if path != os.DevNull {
		text, err = c.read(path)
	}
	exists := err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if !exists && published {
		return nil, diag.Errorf(diag.Pos{}, "cannot read the password file %q: it is not in the release", name).Of(diag.Withheld).
			WithHelp("Add the file to the project, or publish with --create-passwords.")
	}
	before := parseStored(text)
	s := before
	if !exists {
		s.password = c.generate()
	}
	scheme := c.text("encrypt", "")
	if scheme != "" {
		c.addSalt(&s, scheme, published)
	}
	c.MarkSecret()
	writable := path != os.DevNull && !published
	if c.err == nil && s != before && writable {
		s, err = c.storePassword(path, s, scheme)
		c.fail(err)
	}
	if scheme == "" || c.err != nil {
		return one(s.password), c.err
	}
	hash, err := passlib.Hash(scheme, s.password, passlib.Settings{Salt: s.salt, Ident: s.ident})
	return one(hash), err
}

// passwordPath returns where a password is kept, and whether that is in the
// release, and so is not written to.
func (c *call) passwordPath(name string) (path string, published bool) {
	files := c.Control.Tree
	path = filepath.Clean(ospath.Join(c.search().Playbook, name))
	if local := c.Control.Local(path); path != os.DevNull && files.Covers(local) && files.Exists(local) {
		path = local
	}
	original := files.Published(path)
	if original != path && c.PasswordDir != "" && !files.Exists(path) {
		return filepath.Join(c.PasswordDir, original), false
	}
	// The host of --localhost keeps for all hosts what it makes in its copy.
	isKeptHere := c.Control.Root != "" && files.Checkout && !files.Exists(path)
	return path, original != path && !isKeptHere
}

// addSalt adds the salt and ident that hashing needs. A salt that cannot be stored
// derives from the password, so that the hash is the same on every run.
func (c *call) addSalt(s *stored, scheme string, readOnly bool) {
	size := passlib.SaltSize(scheme)
	if s.salt == "" && readOnly {
		source, err := py.NewRandom(value.Str("salt "+s.password), nil)
		c.fail(err)
		s.salt = source.Text(letters+digits, size)
	} else if s.salt == "" {
		s.salt = passlib.NewSalt(size)
	}
	ident := c.text("ident", "")
	if s.ident != "" && ident != "" && s.ident != ident {
		c.fail(fmt.Errorf("The ident parameter provided (%s) does not match the stored one (%s).", ident, s.ident))
	}
	if scheme == "bcrypt" {
		s.ident = cmp.Or(s.ident, ident, "2b")
	}
}

const (
	lowercase   = "abcdefghijklmnopqrstuvwxyz"
	uppercase   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters     = lowercase + uppercase
	digits      = "0123456789"
	punctuation = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	whitespace  = " \t\n\r\v\f"
)

func (c *call) alphabet() string {
	specs := []string{"ascii_letters", "digits", ".,:-_"}
	if given, ok := c.option("chars"); ok {
		specs = strings.Split(strings.ReplaceAll(value.Text(given), ",,", ","), ",")
		if list, isList := given.(*value.List); isList {
			specs = nil
			for _, item := range list.Items() {
				specs = append(specs, value.Text(item))
			}
		} else if strings.Contains(value.Text(given), ",,") {
			specs = slices.Insert(specs, 0, ",")
		}
	}
	for i, spec := range specs {
		specs[i] = cmp.Or(map[string]string{
			"ascii_letters":   letters,
			"ascii_lowercase": lowercase,
			"ascii_uppercase": uppercase,
			"digits":          digits,
			"hexdigits":       digits + "abcdefABCDEF",
			"octdigits":       digits[:8],
			"punctuation":     punctuation,
			"whitespace":      whitespace,
			"printable":       digits + letters + punctuation + whitespace,
		}[spec], spec)
	}
	return strings.NewReplacer(`"`, "", "'", "").Replace(strings.Join(specs, ""))
}

func (c *call) generate() string {
	seed := value.None
	if given, ok := c.option("seed"); ok {
		seed = value.Str(value.Text(given))
	}
	source, err := py.NewRandom(seed, c.Chance())
	c.fail(err)
	length := c.integer("length", 20)
	alphabet := c.alphabet()
	if length < 0 || length > py.MaxItems || alphabet == "" {
		c.fail(fmt.Errorf("cannot make a password of %d characters from %q: check length and chars", length, alphabet))
		return ""
	}
	return source.Text(alphabet, length)
}

func writePrivate(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("cannot create the folder for the password file %q: %w", path, err)
	}
	return durable.WriteFile(path, []byte(text))
}
