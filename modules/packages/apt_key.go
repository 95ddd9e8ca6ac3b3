package packages

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type aptKeyParams struct {
	ID        string `arg:"id" doc:"The key's id or fingerprint. With it, a key that is there is not fetched."`
	State     string `arg:"state" default:"present" choices:"absent,present" doc:"Whether apt is to trust the key."`
	URL       string `arg:"url" doc:"Where to fetch the key."`
	Data      string `arg:"data" doc:"The key as text."`
	File      string `arg:"file,path" doc:"A file on the host that holds the key."`
	Keyserver string `arg:"keyserver" doc:"The server to ask for the key with that id."`
	Keyring   string `arg:"keyring,path" doc:"The keyring to use in place of apt's own."`
	Verify    bool   `arg:"validate_certs" default:"true" doc:"Whether to check the server's certificate."`
}

func (p *aptKeyParams) fetch(t *sdk.Task) (keys []*publicKey, err error) {
	data := []byte(p.Data)
	switch {
	case p.Keyserver != "":
		return askKeyserver(t, p.Keyserver, normalID(p.ID), p.Verify)
	case p.URL != "":
		if data, err = download(t, p.URL, p.Verify); err != nil {
			return nil, sdk.Failf("Failed to download key at %s: %v", p.URL, err)
		}
	case p.File != "":
		if data, err = sdk.ReadFile(p.File); err != nil {
			return nil, sdk.Failf("Unable to extract key from '%s'", p.File).Because(err)
		}
	case p.Data == "":
		return nil, sdk.Failf("cannot add the key: give one of url, data, file and keyserver")
	}
	if keys, _ = parseKeys(data); len(keys) == 0 {
		return nil, sdk.Failf("Unable to extract key from '%s'", cmp.Or(p.File, "inline data"))
	}
	return keys, nil
}

func aptKeyModule(root machine.Root) *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "ansible.builtin.apt_key", Doc: "Adds a key to those that apt trusts, or removes one.", Check: true,
		Rules: sdk.Rules{MutuallyExclusive: [][]string{{"data", "file", "keyserver", "url"}}},
	}, func(t *sdk.Task, p *aptKeyParams) (_ *sdk.Result, err error) {
		var keys []*publicKey
		if p.ID == "" && p.Keyserver != "" {
			return nil, sdk.Failf("Missing key_id, required with keyserver.")
		} else if p.ID == "" && p.URL+p.Data+p.File != "" {
			if keys, err = p.fetch(t); err != nil {
				return nil, err
			}
			p.ID = keyID(keys[0].fingerprints[0])
		}
		id := normalID(p.ID)
		if len(id) != 8 && len(id) < 16 {
			return nil, sdk.Failf("Invalid key_id").With("id", sdk.Pick[any](p.ID == "", nil, p.ID))
		}
		rings, err := p.keyrings(t, root)
		if err != nil {
			return nil, err
		}
		return p.apply(t, id, keys, rings)
	})
}

// keyrings returns the keyrings that the task is about. The first takes new keys.
func (p *aptKeyParams) keyrings(t *sdk.Task, root machine.Root) ([]*keyring, error) {
	legacy := string(root) + legacyKeyring
	if p.Keyring != "" {
		if p.State == "present" && sdk.RealPath(p.Keyring) == sdk.RealPath(legacy) && ignoresLegacyKeyring(t, root) {
			return nil, sdk.Failf("cannot add the key to %s: this host's apt ignores that file; leave out keyring, or name a file in /etc/apt/trusted.gpg.d", legacyKeyring)
		}
		ring, err := readKeyring(p.Keyring)
		return []*keyring{ring}, err
	}
	rings, err := trustedKeyrings(t, root)
	if err != nil || p.State == "present" || rings[0].path == legacy {
		return rings, err
	}
	// A source can still name the former keyring in signed-by, so a key that is to go leaves that too.
	if ring, err := readKeyring(legacy); err == nil {
		rings = append(rings, ring)
	}
	return rings, nil
}

func (p *aptKeyParams) apply(t *sdk.Task, id string, keys []*publicKey, rings []*keyring) (_ *sdk.Result, err error) {
	short := keyID(id)
	before := idsIn(rings, len(short))
	result := sdk.Changed(false).Set("id", p.ID).Set("key_id", id).Set("fp", short).Set("short_id", short[len(short)-8:]).Set("before", before)
	var edited []*keyring
	if p.State == "absent" {
		edited = slices.DeleteFunc(slices.Clone(rings), func(ring *keyring) bool { return !ring.drop(id) })
	} else if !slices.Contains(before, short) {
		edited = rings[:1]
	}
	if result.Changed = len(edited) > 0; !result.Changed || t.Check {
		return result, nil
	}
	if p.State == "present" {
		if keys == nil {
			if keys, err = p.fetch(t); err != nil {
				return nil, err
			}
		}
		if !slices.ContainsFunc(keys, func(k *publicKey) bool { return k.has(id) && !k.expired() }) {
			result.Changed = false
			return nil, result.Failf("apt-key did not return an error, but failed to add the key (check that the id is correct and *not* a subkey)")
		}
		for _, key := range keys {
			rings[0].drop(key.fingerprints[0])
			rings[0].keys = append(rings[0].keys, key)
		}
	}
	for _, ring := range edited {
		if len(ring.keys) == 0 && p.Keyring == "" && !strings.HasSuffix(ring.path, legacyKeyring) {
			err = t.Change(func() error { return os.Remove(ring.path) })
		} else {
			err = ring.save(t)
		}
		if err != nil {
			return nil, err
		}
	}
	return result.Set("after", idsIn(rings, len(short))), nil
}
