package keys_test

import (
	"os"
	"strings"
	"testing"

	"krikri/modules/keys"
	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

type args = sdktest.Args

func TestSSHKeyOutlivesMendingAndAWrongPassphrase(t *testing.T) {
	h := sdktest.New(t, keys.Table()...)
	task := args{"path": "k", "type": "ecdsa", "passphrase": "open", "private_key_format": "pkcs8"}
	public := h.Converge("openssh_keypair", task).Text("public_key")
	private := h.Read("k")
	h.WantMode("k", "0600")
	h.WantMode("k.pub", "0644")
	os.Remove("k.pub")
	task["comment"] = "c"
	h.Converge("openssh_keypair", task)
	h.WantFile("k.pub", public+" c\n")
	task["passphrase"] = "shut"
	if msg := h.Run("openssh_keypair", task).Text("msg"); !strings.HasPrefix(msg, "Unable to read the key.") {
		t.Errorf("got %q", msg)
	}
	h.WantFile("k", private)
}

func TestPrivateKeyIsConvertedOrReplacedAsAsked(t *testing.T) {
	h := sdktest.New(t, keys.Table()...)
	first := h.Converge("openssl_privatekey", args{"path": "k", "size": 1024}).Text("fingerprint.sha256")
	h.Converge("openssl_privatekey", args{"path": "k", "size": 1024, "format": "pkcs8", "format_mismatch": "convert"}).Want("fingerprint.sha256", first)
	converted := h.Read("k")
	if !strings.HasPrefix(converted, "-----BEGIN PRIVATE KEY-----") {
		t.Errorf("the key starts %.40q", converted)
	}
	h.Run("openssl_privatekey", args{"path": "k", "type": "X25519", "regenerate": "never"}).WantChanged(false)
	backup := h.Converge("openssl_privatekey", args{"path": "k", "type": "X25519", "format": "raw", "backup": true}).Text("backup_file")
	h.WantFile(backup, converted)
	h.WantMode(backup, "0600")
}

func TestANewSSHKeyKeepsTheModeOfTheOld(t *testing.T) {
	h := sdktest.New(t, keys.Table()...)
	h.Converge("openssh_keypair", args{"path": "k", "type": "ed25519", "mode": "0640"})
	h.Run("openssh_keypair", args{"path": "k", "type": "ed25519", "force": true}).WantChanged(true)
	h.WantMode("k", "0640")
}

func TestARemovedKeyHasNoContent(t *testing.T) {
	h := sdktest.New(t, keys.Table()...)
	h.Converge("openssl_privatekey", args{"path": "k", "type": "Ed25519"})
	removed := h.Converge("openssl_privatekey", args{"path": "k", "state": "absent", "return_content": true})
	if content, found := removed.Fields.Get("privatekey"); !found || content != sdk.None {
		t.Errorf("the result has the content %v", content)
	}
}
