package packages

import (
	"bytes"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// keyring is a file of keys. It is edited directly: neither gpg nor apt-key is needed.
type keyring struct {
	path      string
	keys      []*publicKey
	isArmored bool
}

func readKeyring(path string) (*keyring, error) {
	data, err := sdk.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, sdk.Failf("cannot read the keyring %q: %s", path, sdk.Strerror(err))
	}
	keys, err := parseKeys(data)
	if err != nil {
		return nil, sdk.Failf("cannot read the keyring %q: it is not in a format that apt reads; make it with gpg --export", path)
	}
	return &keyring{path: path, keys: keys, isArmored: bytes.Contains(data, []byte(armorHead))}, nil
}

func (r *keyring) drop(id string) bool {
	before := len(r.keys)
	r.keys = slices.DeleteFunc(r.keys, func(k *publicKey) bool { return k.has(id) })
	return len(r.keys) < before
}

func (r *keyring) save(t *sdk.Task) error {
	var data []byte
	for _, key := range r.keys {
		data = append(data, key.packets...)
	}
	if strings.HasSuffix(r.path, ".asc") && data != nil {
		data = armor(data)
	}
	var attrs sdk.FileAttrs
	if !sdk.Exists(r.path) {
		attrs.Mode = sdk.Str("0644") // apt reads it as a user of its own
	}
	return t.WriteFile(sdk.RealPath(r.path), bytes.NewReader(data), sdk.Write{Attrs: &attrs})
}

// legacyKeyring is where apt-key put its keys. apt has ignored it since 2.9.24, and so since Debian 13.
const legacyKeyring = "/etc/apt/trusted.gpg"

func ignoresLegacyKeyring(t *sdk.Task, root machine.Root) bool {
	status, err := readStatus(t, root)
	if err != nil {
		return false
	}
	p := status.find("apt")
	return p.installed() && compareDebian(p.version, "2.9.24") >= 0
}

// trustedKeyrings returns the keyrings that apt reads. The first, which may not exist yet, takes new keys.
func trustedKeyrings(t *sdk.Task, root machine.Root) ([]*keyring, error) {
	const folder = "/etc/apt/trusted.gpg.d/"
	first := sdk.Pick(ignoresLegacyKeyring(t, root), folder+"apt-key.gpg", legacyKeyring)
	main, err := readKeyring(string(root) + first)
	if err != nil {
		return nil, err
	}
	rings := []*keyring{main}
	for _, name := range root.List(folder) {
		ring, err := readKeyring(string(root) + folder + name)
		if err == nil && folder+name != first && ring.isReadByApt() {
			rings = append(rings, ring)
		}
	}
	return rings, nil
}

// isReadByApt reports whether apt takes this file in trusted.gpg.d. It needs a plain name, whose ending tells the format.
func (r *keyring) isReadByApt() bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-:."
	name := filepath.Base(r.path)
	return name[0] != '.' && strings.Trim(name, plain) == "" && filepath.Ext(name) == sdk.Pick(r.isArmored, ".asc", ".gpg")
}

// idsIn lists the ids, of so many digits, of the keys that have not expired.
func idsIn(rings []*keyring, digits int) (ids []string) {
	for _, ring := range rings {
		for _, key := range ring.keys {
			for _, f := range sdk.Pick(key.expired(), nil, key.fingerprints) {
				ids = append(ids, keyID(f)[16-digits:])
			}
		}
	}
	return ids
}

// askKeyserver fetches a key by HKP. Whatever else the server sends is dropped.
func askKeyserver(t *sdk.Task, server, id string, verify bool) ([]*publicKey, error) {
	address, err := url.Parse(sdk.Pick(strings.Contains(server, "://"), server, "hkp://"+server))
	if err != nil {
		return nil, sdk.Failf("cannot use %q as a keyserver: it is no host name or URL", server)
	}
	if address.Scheme == "hkp" && address.Port() == "" {
		address.Host += ":11371"
	}
	address.Scheme = strings.Replace(address.Scheme, "hkp", "http", 1)
	address.Path, address.RawQuery = "/pks/lookup", "op=get&options=mr&search=0x"+id
	data, err := download(t, address.String(), verify)
	if err != nil {
		return nil, sdk.Failf("Error fetching key %s from keyserver: %s", id, server).Because(err)
	}
	keys, _ := parseKeys(data)
	if keys = slices.DeleteFunc(keys, func(k *publicKey) bool { return !k.has(id) }); len(keys) == 0 {
		return nil, sdk.Failf("Key %s not found on keyserver %s", id, server)
	}
	return keys, nil
}
