package packages

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type rpmKeyParams struct {
	Key          string   `arg:"key,required" doc:"The key's URL or path; to remove it, also its id."`
	State        string   `arg:"state" default:"present" choices:"absent,present" doc:"Whether rpm is to trust it."`
	Fingerprints []string `arg:"fingerprint" doc:"Fingerprints, one of which the key must have."`
	Verify       bool     `arg:"validate_certs" default:"true" doc:"Whether to check the server's certificate."`
}

func rpmKeyModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.builtin.rpm_key", Doc: "Adds a key to those that rpm trusts, or removes one.", Check: true}, runRPMKey)
}

// load returns the keys that the option names, or else the id that it is.
func (p *rpmKeyParams) load(t *sdk.Task) (keys []*publicKey, id string, err error) {
	var data []byte
	switch id = normalID(p.Key); {
	case strings.Contains(p.Key, "://"):
		if data, err = download(t, p.Key, p.Verify); err != nil {
			return nil, "", sdk.Failf("failed to fetch key at %s , error was: %v", p.Key, err)
		}
	case len(id) >= 8:
		return nil, id, nil
	default:
		if data, err = sdk.ReadFile(p.Key); err != nil {
			return nil, "", sdk.Failf("Not a valid key %s", p.Key)
		}
	}
	if keys, _ = parseKeys(data); len(keys) == 0 {
		return nil, "", sdk.Failf("Not a public key: %s", p.Key)
	}
	return keys, keys[0].fingerprints[0], nil
}

func runRPMKey(t *sdk.Task, p *rpmKeyParams) (*sdk.Result, error) {
	rpm, err := t.FindProgram("rpm")
	if err != nil {
		return nil, err
	}
	keys, id, err := p.load(t)
	if err != nil {
		return nil, err
	}
	out, err := t.Query(sdk.Command(rpm, "-qa", "--qf", `\f%{name}-%{version}-%{release}\n%{description}\n`, "gpg-pubkey"))
	if err != nil {
		return nil, err
	}
	holders := func(id string) (names []string) {
		for _, entry := range strings.Split(out.Stdout, "\f")[1:] {
			name, text, _ := strings.Cut(entry, "\n")
			if held, _ := parseKeys([]byte(text)); slices.ContainsFunc(held, func(k *publicKey) bool { return k.has(id) }) {
				names = append(names, name)
			}
		}
		return names
	}
	change := slices.Concat([]string{rpm, "--erase", "--allmatches"}, holders(id))
	switch known := holders(id) != nil; {
	case known == (p.State == "present") && (!known || !slices.ContainsFunc(keys, func(k *publicKey) bool { return holders(k.fingerprints[0]) == nil })):
		return sdk.Changed(false), nil
	case p.State == "present":
		file, err := p.stage(t, keys)
		if err != nil {
			return nil, err
		}
		change = []string{rpm, "--import", file}
	}
	return sdk.Changed(true), t.Change(func() error {
		out, err := t.Exec(sdk.Command(change...))
		if err == nil && out.RC != 0 {
			return sdk.Failf("%s", out.Stderr)
		}
		return err
	})
}

// stage checks the fingerprints, and writes the very keys that it checked to a file for rpm.
func (p *rpmKeyParams) stage(t *sdk.Task, keys []*publicKey) (string, error) {
	if keys == nil {
		return "", sdk.Failf("When importing a key, a valid file must be given")
	}
	var own, wanted []string
	var blocks [][]byte
	for _, key := range keys {
		own, blocks = append(own, key.fingerprints[0]), append(blocks, armor(key.packets))
	}
	for _, text := range p.Fingerprints {
		if text != "" {
			wanted = append(wanted, strings.ToUpper(strings.ReplaceAll(text, " ", "")))
		}
	}
	if wanted != nil && !slices.ContainsFunc(own, func(f string) bool { return slices.Contains(wanted, f) }) {
		return "", sdk.Failf("The specified fingerprint, '{'%s'}', does not match any key fingerprints in '{'%s'}'", strings.Join(wanted, "', '"), strings.Join(own, "', '"))
	}
	dir, err := t.TempDir()
	if err != nil {
		return "", err
	}
	return dir + "/key.asc", os.WriteFile(dir+"/key.asc", bytes.Join(blocks, nil), 0o600)
}
