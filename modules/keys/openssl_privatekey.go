package keys

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"os"
	"slices"
	"strconv"

	"krikri/modules/sdk"
)

type privateKeyParams struct {
	Path           string `arg:"path,required,path" doc:"The key's file, whose mode is 0600 unless mode is set."`
	State          string `arg:"state" default:"present" choices:"present,absent" doc:"Whether it must be there."`
	Type           string `arg:"type" default:"RSA" choices:"DSA,ECC,Ed25519,Ed448,RSA,X25519,X448" doc:"The algorithm."`
	Size           int    `arg:"size" default:"4096" doc:"The bits of an RSA or DSA key."`
	Curve          string `arg:"curve" choices:"secp224r1,secp256k1,secp256r1,secp384r1,secp521r1,secp192r1,brainpoolP256r1,brainpoolP384r1,brainpoolP512r1,sect163k1,sect163r2,sect233k1,sect233r1,sect283k1,sect283r1,sect409k1,sect409r1,sect571k1,sect571r1" doc:"The curve of an ECC key."`
	Passphrase     string `arg:"passphrase,nolog" doc:"What the key is encrypted with."`
	Cipher         string `arg:"cipher" default:"auto" doc:"Must be auto, which is AES-256."`
	Format         string `arg:"format" default:"auto_ignore" choices:"pkcs1,pkcs8,raw,auto,auto_ignore" doc:"The file's format; auto_ignore accepts any in a key that is there."`
	FormatMismatch string `arg:"format_mismatch" default:"regenerate" choices:"regenerate,convert" doc:"What to do with a key in another format."`
	Regenerate     string `arg:"regenerate" default:"full_idempotence" choices:"never,fail,partial_idempotence,full_idempotence,always" doc:"When to replace a key that is there: partial_idempotence if it differs, full_idempotence also if it cannot be read."`
	Force          bool   `arg:"force" default:"false" doc:"Always replace it."`
	Backup         bool   `arg:"backup" default:"false" doc:"Keep a dated copy of a key that is replaced or removed."`
	ReturnContent  bool   `arg:"return_content" default:"false" doc:"Return the key as privatekey."`
	Backend        string `arg:"select_crypto_backend" default:"auto" choices:"auto,cryptography" doc:"Both choices mean the same."`
	sdk.FileAttrs
}

func privateKeyModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.crypto.openssl_privatekey", Check: true, Diff: true,
		Doc:   "Makes a private key for TLS. DSA, Ed448, X448 and curves other than secp224r1, secp256r1, secp384r1 and secp521r1 need the openssl program.",
		Rules: sdk.Rules{RequiredIf: []sdk.RequiredIf{{Option: "type", Equals: "ECC", Needs: []string{"curve"}}}},
	}, openSSLPrivateKey)
}

func openSSLPrivateKey(t *sdk.Task, p *privateKeyParams) (*sdk.Result, error) {
	if err := checkDirectory(p.Path); err != nil {
		return nil, err
	}
	if p.Passphrase != "" && p.Cipher != "auto" {
		return nil, sdk.Failf(`Cryptography backend can only use "auto" for cipher option.`)
	}
	r := new(sdk.Result).Set("type", p.Type).Set("size", p.Size).Set("fingerprint", nil).Set("filename", p.Path)
	if p.Type == "ECC" {
		r.Set("curve", p.Curve)
	}
	if p.ReturnContent {
		r.Set("privatekey", nil)
	}
	content, err := sdk.ReadFile(p.Path)
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	if existed := err == nil; p.State == "absent" {
		if r.Set("diff", sdk.DictOf("before", sdk.NewDict(), "after", sdk.NewDict())).Changed = existed; !existed {
			return r, nil
		}
		return r, t.Change(func() error {
			if err := t.BackupIf(p.Backup, p.Path, r); err != nil {
				return err
			}
			return os.Remove(p.Path)
		})
	}
	before, condition, err := p.examine(t, content, err == nil)
	if err != nil {
		return nil, err
	}
	key, content, err := p.renew(t, before, content, condition, r)
	if err != nil {
		return nil, err
	}
	adjusted, err := t.ApplyAttrs(p.Path, withMode(p.FileAttrs, 0o600), nil)
	if r.Changed = r.Changed || adjusted; key != nil {
		r.Set("fingerprint", fingerprints(key.public.der))
	}
	if p.ReturnContent {
		r.Set("privatekey", sdk.Pick[any](key == nil, nil, sdk.Pick(formatOf(content) == "raw", base64.StdEncoding.EncodeToString(content), string(content))))
	}
	return r.Set("diff", sdk.DictOf("before", before.summary(), "after", key.summary())), err
}

func (k *privateKey) summary() *sdk.Dict {
	if k == nil {
		return sdk.NewDict()
	}
	return sdk.DictOf("can_parse_key", true, "key_is_consistent", nil, "public_key", k.public.pem(),
		"public_key_fingerprints", sdk.DictOf("sha256", fingerprints(k.public.der)["sha256"]), "type", k.public.kind, "public_data", k.public.data)
}

func (p *privateKeyParams) wantedFormat() string {
	if p.Format != "auto" && p.Format != "auto_ignore" {
		return p.Format
	}
	return sdk.Pick(slices.Contains([]string{"RSA", "DSA", "ECC"}, p.Type), "pkcs1", "pkcs8")
}

// rawSize is the length of a raw key of the types that only openssl makes.
func (p *privateKeyParams) rawSize() int { return map[string]int{"X448": 56, "Ed448": 57}[p.Type] }

func (p *privateKeyParams) parse(t *sdk.Task, content []byte) (*privateKey, error) {
	switch raw := formatOf(content) == "raw" && p.Passphrase == ""; {
	case raw && len(content) == ed25519.SeedSize && p.Type == "X25519":
		return nativeKey(ecdh.X25519().NewPrivateKey(content))
	case raw && len(content) == ed25519.SeedSize:
		return nativeKey(ed25519.NewKeyFromSeed(content), nil)
	case raw && len(content) > 0 && len(content) == p.rawSize():
		return foreignKey(t, wrapRaw(content), "")
	}
	key, err := nativeKey(parseNative(content, p.Passphrase))
	if err == nil || errors.Is(err, errPassphrase) {
		return key, err
	}
	return foreignKey(t, content, p.Passphrase)
}

// wrapRaw returns a raw X448 or Ed448 key as the DER of PKCS #8, in RFC 8410's layout.
func wrapRaw(raw []byte) []byte {
	n := byte(len(raw))
	return append([]byte{0x30, n + 14, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, sdk.Pick[byte](n == 56, 111, 113), 4, n + 2, 4, n}, raw...)
}

func (p *privateKeyParams) examine(t *sdk.Task, content []byte, exists bool) (*privateKey, keyCondition, error) {
	if !exists {
		return nil, keyMissing, nil
	}
	key, err := p.parse(t, content)
	switch {
	case err != nil && !errors.Is(err, errPassphrase) && !t.HasProgram("openssl"):
		return nil, 0, err // it may be a good key, and must not be replaced as a broken one
	case err != nil:
		return nil, keyUnreadable, nil //nolint:nilerr // regenerate decides what follows
	case key.public.kind != p.Type, p.Type == "ECC" && key.public.curve != p.Curve, (p.Type == "RSA" || p.Type == "DSA") && key.public.bits != p.Size:
		return key, keyDiffers, nil
	case p.Format != "auto_ignore" && formatOf(content) != p.wantedFormat():
		return key, keyInOtherFormat, nil
	}
	return key, keyFits, nil
}

// renew returns the key, and its file's content, after any replacement or conversion.
func (p *privateKeyParams) renew(t *sdk.Task, key *privateKey, content []byte, condition keyCondition, r *sdk.Result) (*privateKey, []byte, error) {
	convert := condition == keyInOtherFormat && p.FormatMismatch == "convert"
	generate, err := mustGenerate(sdk.Pick(p.Force, "always", p.Regenerate), sdk.Pick(convert, keyFits, condition), "a another passphrase / no passphrase")
	if r.Changed = generate || convert; err != nil || !r.Changed || t.Check {
		return key, content, err
	}
	if generate {
		if key, err = p.generate(t); err != nil {
			return nil, nil, err
		}
	}
	if content, err = p.encode(t, key); err == nil {
		err = t.BackupIf(p.Backup, p.Path, r)
	}
	if err == nil {
		err = t.WriteFile(p.Path, bytes.NewReader(content), sdk.Write{Attrs: withMode(p.FileAttrs, 0o600)})
	}
	return key, content, err
}

func (p *privateKeyParams) generate(t *sdk.Task) (*privateKey, error) {
	key, err := generateNative(p.Type, p.Curve, p.Size)
	if !errors.Is(err, errors.ErrUnsupported) {
		return nativeKey(key, err)
	}
	args := []string{"genpkey", "-algorithm", p.Type}
	switch p.Type {
	case "DSA":
		args = []string{"dsaparam", "-genkey", "-noout", strconv.Itoa(p.Size)}
	case "ECC":
		args = []string{"ecparam", "-genkey", "-noout", "-name", p.Curve}
	}
	plain, err := openssl(t, nil, "", args...)
	if err != nil {
		return nil, err
	}
	return foreignKey(t, plain, "")
}

func (p *privateKeyParams) encode(t *sdk.Task, key *privateKey) ([]byte, error) {
	format, args := p.wantedFormat(), []string{"pkey"}
	switch {
	case key.native != nil:
		return encodeNative(key.native, format, p.Passphrase)
	case format == "raw" && (p.rawSize() == 0 || p.Passphrase != ""):
		return nil, errFormat(format)
	case format == "raw":
		der, err := openssl(t, key.plain, "", "pkey", "-outform", "DER")
		return der[max(0, len(der)-p.rawSize()):], err
	case format == "pkcs1":
		args = append(args, "-traditional")
	}
	if p.Passphrase != "" {
		args = append(args, "-aes256", "-passout", "env:PASSPHRASE")
	}
	return openssl(t, key.plain, p.Passphrase, args...)
}
