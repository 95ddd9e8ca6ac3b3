package keys

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"encoding/pem"
	"os"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"krikri/modules/sdk"
)

type keypairParams struct {
	Path       string  `arg:"path,required,path" doc:"The private key's file. The public key's has .pub added."`
	State      string  `arg:"state" default:"present" choices:"present,absent" doc:"Whether they must be there."`
	Type       string  `arg:"type" default:"rsa" choices:"rsa,dsa,rsa1,ecdsa,ed25519" doc:"The algorithm. dsa and rsa1 need an ssh-keygen that still makes them."`
	Size       int     `arg:"size" doc:"The bits: by default 4096 for rsa and 256 for ecdsa."`
	Comment    *string `arg:"comment" doc:"The public key's comment."`
	Passphrase string  `arg:"passphrase,nolog" doc:"What the private key is encrypted with."`
	Format     string  `arg:"private_key_format" default:"auto" choices:"auto,pkcs1,pkcs8,ssh" doc:"The private key's format; auto writes OpenSSH's and accepts any."`
	Regenerate string  `arg:"regenerate" default:"partial_idempotence" choices:"never,fail,partial_idempotence,full_idempotence,always" doc:"When to replace a key that is there: partial_idempotence if it differs, full_idempotence also if it cannot be read."`
	Force      bool    `arg:"force" default:"false" doc:"Always replace it."`
	Backend    string  `arg:"backend" default:"auto" choices:"auto,cryptography,opensshbin" doc:"They give the same keys; opensshbin only rules out passphrase and private_key_format."`
	sdk.FileAttrs
}

func keypairModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "community.crypto.openssh_keypair", Doc: "Makes a pair of SSH keys.", Check: true, Diff: true}, keypair)
}

// sshKey is what a result tells of a pair. Its zero value is no key.
type sshKey struct {
	Size        int    `json:"size"`
	Type        string `json:"type"`
	Fingerprint string `json:"fingerprint"`
	Comment     string `json:"comment"`
	PublicKey   string `json:"public_key"`
}

func describeSSH(public ssh.PublicKey) sshKey {
	k := sshKey{Size: 256, Type: "ed25519", Fingerprint: ssh.FingerprintSHA256(public), PublicKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))}
	if holder, ok := public.(ssh.CryptoPublicKey); ok {
		switch key := holder.CryptoPublicKey().(type) {
		case *rsa.PublicKey:
			k.Type, k.Size = "rsa", key.N.BitLen()
		case *ecdsa.PublicKey:
			k.Type, k.Size = "ecdsa", key.Params().BitSize
		}
	}
	if public.Type() == "ssh-dss" {
		k.Type, k.Size = "dsa", 1024
	}
	return k
}

func (p *keypairParams) check() error {
	p.Size = sdk.Pick(p.Type == "ed25519", 256, cmp.Or(p.Size, map[string]int{"rsa": 4096, "rsa1": 4096, "dsa": 1024, "ecdsa": 256}[p.Type]))
	switch {
	case strings.HasPrefix(p.Type, "rsa") && p.Size < 1024:
		return sdk.Failf("For RSA keys, the minimum size is 1024 bits and the default is 4096 bits. Attempting to use bit lengths under 1024 will cause the module to fail.")
	case p.Type == "dsa" && p.Size != 1024:
		return sdk.Failf("DSA keys must be exactly 1024 bits as specified by FIPS 186-2.")
	case p.Type == "ecdsa" && p.Size != 256 && p.Size != 384 && p.Size != 521:
		return sdk.Failf("For ECDSA keys, size determines the key length by selecting from one of three elliptic curve sizes: 256, 384 or 521 bits. " +
			"Attempting to use bit lengths other than these three values for ECDSA keys will cause this module to fail.")
	case p.Backend == "opensshbin" && (p.Format != "auto" || p.Passphrase != ""):
		return sdk.Failf("cannot use passphrase or private_key_format with the backend opensshbin: leave backend out")
	}
	return checkDirectory(p.Path)
}

func keypair(t *sdk.Task, p *keypairParams) (*sdk.Result, error) {
	if err := p.check(); err != nil {
		return nil, err
	}
	before, condition, published := p.examine(t)
	after, r := before, new(sdk.Result)
	var err error
	if p.State == "absent" {
		for _, path := range []string{p.Path, p.Path + ".pub"} {
			if sdk.Exists(path) && err == nil {
				r.Changed, err = true, t.Change(func() error { return os.Remove(path) })
			}
		}
	} else {
		after, r.Changed, err = p.ensure(t, before, condition, published)
	}
	if t.Diff {
		r.Set("diff", sdk.DictOf("before", before, "after", sdk.Pick(p.State == "absent", sshKey{}, after)))
	}
	return r.Update(sdk.DictOf("size", p.Size, "type", p.Type, "filename", p.Path,
		"fingerprint", after.Fingerprint, "public_key", after.PublicKey, "comment", after.Comment)), err
}

// examine also reports whether the public file holds the private key's other half.
func (p *keypairParams) examine(t *sdk.Task) (k sshKey, _ keyCondition, published bool) {
	content, err := sdk.ReadFile(p.Path)
	if os.IsNotExist(err) {
		return k, keyMissing, false
	}
	var signer ssh.Signer
	if key, nativeErr := parseNative(content, p.Passphrase); nativeErr == nil {
		signer, err = ssh.NewSignerFromKey(key)
	} else if p.Passphrase != "" {
		signer, err = ssh.ParsePrivateKeyWithPassphrase(content, []byte(p.Passphrase))
	} else {
		signer, err = ssh.ParsePrivateKey(content)
	}
	var half ssh.PublicKey
	if err == nil {
		half = signer.PublicKey()
	} else if half, err = p.retiredPublic(t, p.Path); err != nil || half.Type() != "ssh-dss" {
		return k, keyUnreadable, false
	}
	k = describeSSH(half)
	line, _ := sdk.ReadFile(p.Path + ".pub")
	if public, comment, err := parsePublic(line); err == nil && bytes.Equal(public.Marshal(), half.Marshal()) {
		k.Comment, published = comment, true
	}
	if k.Type != p.Type || k.Size != p.Size || (p.Format != "auto" && p.Format != formatOf(content)) {
		return k, keyDiffers, published
	}
	return k, keyFits, published
}

func (p *keypairParams) ensure(t *sdk.Task, k sshKey, condition keyCondition, published bool) (_ sshKey, changed bool, err error) {
	generate, err := mustGenerate(sdk.Pick(p.Force, "always", p.Regenerate), condition, "a passphrase")
	if generate && !t.Check {
		k, err = p.generate(t)
	}
	if err != nil {
		return k, false, err
	}
	if comment := sdk.Or(p.Comment, k.Comment); generate || !published || comment != k.Comment {
		if changed = true; t.Check {
			return k, true, nil
		}
		k.Comment = comment
		attrs := p.attrsOf(p.Path+".pub", 0o644)
		err = t.WriteFile(p.Path+".pub", strings.NewReader(strings.TrimSpace(k.PublicKey+" "+comment)+"\n"), sdk.Write{Attrs: attrs})
	}
	for _, path := range []string{p.Path, p.Path + ".pub"} {
		adjusted, attrErr := t.ApplyAttrs(path, &p.FileAttrs, nil)
		changed, err = changed || adjusted, cmp.Or(err, attrErr)
	}
	return k, changed, err
}

func (p *keypairParams) generate(t *sdk.Task) (sshKey, error) {
	content, public, err := p.newKey(t)
	if err != nil {
		return sshKey{}, err
	}
	return describeSSH(public), t.WriteFile(p.Path, bytes.NewReader(content), sdk.Write{Attrs: p.attrsOf(p.Path, 0o600)})
}

// attrsOf returns the attributes of one half. Unless the task names a mode, a file keeps its own.
func (p *keypairParams) attrsOf(path string, modeOfNew int) *sdk.FileAttrs {
	if sdk.Exists(path) {
		return &p.FileAttrs
	}
	return withMode(p.FileAttrs, modeOfNew)
}

func (p *keypairParams) newKey(t *sdk.Task) ([]byte, ssh.PublicKey, error) {
	kind := map[string]string{"rsa": "RSA", "ecdsa": "ECC", "ed25519": "Ed25519"}[p.Type]
	if kind == "" {
		return p.generateRetired(t)
	}
	key, err := generateNative(kind, "secp"+strconv.Itoa(p.Size)+"r1", p.Size)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, nil, err
	}
	content, err := p.encode(key)
	return content, signer.PublicKey(), err
}

func (p *keypairParams) encode(key crypto.PrivateKey) ([]byte, error) {
	if strings.HasPrefix(p.Format, "pkcs") {
		return encodeNative(key, p.Format, p.Passphrase)
	}
	block, err := ssh.MarshalPrivateKey(key, sdk.Or(p.Comment, ""))
	if p.Passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, sdk.Or(p.Comment, ""), []byte(p.Passphrase))
	}
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}
