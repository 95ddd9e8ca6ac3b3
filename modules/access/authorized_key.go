package access

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/py/urllib"
	"krikri/modules/internal/web"
	"krikri/modules/sdk"
)

type authorizedKeyParams struct {
	User          string  `arg:"user,required" doc:"The user whom the keys let in."`
	Key           string  `arg:"key,required" doc:"Public keys, one a line, or the URL of such a list."`
	State         string  `arg:"state" default:"present" choices:"absent,present" doc:"Whether the keys must be there."`
	KeyOptions    *string `arg:"key_options" doc:"The options to put before each key."`
	Comment       *string `arg:"comment" doc:"The comment to put after each key."`
	Exclusive     bool    `arg:"exclusive" default:"false" doc:"Remove every other line."`
	Path          *string `arg:"path,path" doc:"The file, in place of the user's ~/.ssh/authorized_keys."`
	ManageDir     bool    `arg:"manage_dir" default:"true" doc:"Create the file's directory, and make it the user's alone."`
	Follow        bool    `arg:"follow" default:"false" doc:"Write through a link, in place of replacing it."`
	ValidateCerts bool    `arg:"validate_certs" default:"true" doc:"Check the certificate of the server that key names."`
}

func authorizedKeyModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.posix.authorized_key", Doc: "Adds or removes the SSH keys that let a user in.", Check: true, Diff: true}, authorizedKey)
}

// userKey is a line of an authorized_keys file. Its blob is empty if the line holds no key.
type userKey struct{ options, kind, blob, comment string }

// splitUnquoted cuts text at the separators that are outside double quotes.
func splitUnquoted(text, separators string) []string {
	quoted, escaped := false, false
	return strings.FieldsFunc(text, func(r rune) bool {
		quoted = quoted != (r == '"' && !escaped)
		escaped = r == '\\' && !escaped
		return !quoted && strings.ContainsRune(separators, r)
	})
}

// isKeyType reports whether a word names a type of key that OpenSSH has, or of certificate.
func isKeyType(word string) bool {
	name, isExtension := strings.CutSuffix(word, "@openssh.com")
	name, isCertificate := strings.CutSuffix(name, "-cert-v01")
	switch name {
	case "ssh-ed25519", "ssh-rsa", "rsa-sha2-256", "rsa-sha2-512", "ssh-dss", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521":
		return isExtension == isCertificate
	case "sk-ssh-ed25519", "sk-ecdsa-sha2-nistp256", "webauthn-sk-ecdsa-sha2-nistp256", "ssh-xmss":
		return isExtension
	}
	return false
}

func parseUserKey(line string) userKey {
	words := splitUnquoted(line, " \t\r\n")
	at := slices.IndexFunc(words, isKeyType)
	if at < 0 || at+1 == len(words) || words[0][0] == '#' {
		return userKey{}
	}
	return userKey{strings.Join(words[:at], " "), words[at], words[at+1], strings.TrimSpace(strings.Join(words[at+2:], " "))}
}

// canonical lets two keys whose options differ only in order be compared.
func (k userKey) canonical() userKey {
	k.options = strings.Join(slices.Sorted(slices.Values(splitUnquoted(k.options, ", "))), ",")
	return k
}

func (k userKey) String() string {
	return strings.TrimLeft(strings.Join(splitUnquoted(k.options, ", "), ",")+" ", " ") + k.kind + " " + k.blob + " " + k.comment + "\n"
}

func authorizedKey(t *sdk.Task, p *authorizedKeyParams) (*sdk.Result, error) {
	keys, err := p.keys(t)
	if err != nil {
		return nil, err
	}
	user, known := t.UserByName(p.User)
	if !known && !t.Check {
		return nil, sdk.Failf(`Failed to lookup user %s: "getpwnam(): name not found: '%s'"`, p.User, p.User)
	} else if !known && p.Path == nil {
		return nil, sdk.Failf("Either user must exist or you must provide full path to key file in check mode")
	}
	path := sdk.Or(p.Path, filepath.Join(user.Home, ".ssh", "authorized_keys"))
	if p.Follow {
		path = sdk.RealPath(path)
	}
	// The user controls the link, and must not be handed a copy of what it cannot read.
	if info, err := os.Stat(path); err == nil && sdk.IsLink(path) && int(sdk.Sys(info).Uid) != user.UID && info.Mode()&0o004 == 0 {
		return nil, sdk.Failf("cannot edit %q: it is a link to a private file of another user. Remove the link, or set follow", path)
	}
	content, err := sdk.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	lines, edited := p.edit(slices.Collect(strings.Lines(string(content))), keys)
	after := strings.Join(lines, "")
	r := sdk.Changed(edited || after != string(content)).Update(sdk.DictOf(
		"user", p.User, "key", p.Key, "path", p.Path, "manage_dir", p.ManageDir, "state", p.State, "exclusive", p.Exclusive,
		"validate_certs", p.ValidateCerts, "follow", p.Follow, "key_options", p.KeyOptions, "comment", p.Comment, "keyfile", path))
	if !r.Changed {
		return r, nil
	}
	if t.Diff {
		r.Set("diff", sdk.TextDiff(path, string(content), path, after))
	}
	return r, t.Change(func() error { return p.write(t, user, path, after) })
}

func (p *authorizedKeyParams) keys(t *sdk.Task) (keys []userKey, err error) {
	text := p.Key
	if scheme, _, isURL := strings.Cut(text, "://"); isURL && slices.Contains([]string{"http", "https", "file"}, scheme) {
		var list strings.Builder
		if err := web.Download(t, urllib.Get(text, p.ValidateCerts), &list); err != nil {
			return nil, sdk.Failf("Error getting key from: %s", text).Because(err)
		}
		text = list.String()
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		key := parseUserKey(line)
		if key.blob == "" {
			return nil, sdk.Failf("invalid key specified: %s", line)
		}
		key.options, key.comment = sdk.Or(p.KeyOptions, key.options), sdk.Or(p.Comment, key.comment)
		keys = append(keys, key)
	}
	return keys, nil
}

// edit returns the file's new lines, and whether it has put in a key. As in Ansible, a key that
// the task gives with two comments is put in each time.
func (p *authorizedKeyParams) edit(lines []string, keys []userKey) (_ []string, added bool) {
	if p.Exclusive && p.State == "present" {
		lines = slices.DeleteFunc(lines, func(line string) bool {
			return !slices.ContainsFunc(keys, func(key userKey) bool { return key.blob == parseUserKey(line).blob })
		})
	}
	for _, key := range keys {
		if p.State == "present" && slices.ContainsFunc(lines, func(line string) bool { return parseUserKey(line).canonical() == key.canonical() }) {
			continue
		}
		if lines = slices.DeleteFunc(lines, func(line string) bool { return parseUserKey(line).blob == key.blob }); p.State == "absent" {
			continue
		}
		if last := len(lines) - 1; last >= 0 && !strings.HasSuffix(lines[last], "\n") {
			lines[last] += "\n"
		}
		lines = append(lines, key.String())
		added = true
	}
	return lines, added
}

func (p *authorizedKeyParams) write(t *sdk.Task, user sdk.User, path, content string) error {
	attrs := sdk.FileAttrs{Mode: sdk.Int(0o700), Owner: new(strconv.Itoa(user.UID)), Group: new(strconv.Itoa(user.GID)), SEType: "_default"}
	dir := filepath.Dir(sdk.Or(p.Path, path))
	if err := os.MkdirAll(dir, sdk.Pick[os.FileMode](p.ManageDir && sdk.Exists(filepath.Dir(dir)), 0o700, 0o755)); err != nil {
		return sdk.Failf("Failed to create directory %s : %s", dir, sdk.OSErrorText(err))
	}
	if p.ManageDir {
		if _, err := t.ApplyAttrs(dir, &attrs, nil); err != nil {
			return err
		}
	}
	if attrs.Mode = sdk.Int(0o600); os.Geteuid() != 0 {
		attrs.Owner, attrs.Group = nil, nil
	}
	return t.WriteFile(path, strings.NewReader(content), sdk.Write{Attrs: &attrs})
}
