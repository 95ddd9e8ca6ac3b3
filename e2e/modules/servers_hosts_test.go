//go:build hosts

package modules

import (
	"maps"
	"strings"
	"testing"
)

func TestWithRealProgramsAndServers(t *testing.T) {
	const packages = "git gnupg subversion rsync make openssl libcap2-bin openssh-client vsftpd krb5-kdc krb5-admin-server apache2 libapache2-mod-auth-gssapi"
	if inside(t, packages, "") {
		t.Run("rows", TestCheckApplyAndApplyAgain)
		t.Run("DSA", dsaKey)
		t.Run("FTP", ftpDownload)
		t.Run("Kerberos", kerberos)
		t.Run("git signatures", gitSignatures)
	}
}

// dsaKey needs an OpenSSH as old as the host's.
func dsaKey(t *testing.T) {
	h, _ := newHarness(t, newPool(t))
	r := h.Converge("openssh_keypair", args{"path": "k", "type": "dsa", "passphrase": "opened", "comment": "c"})
	wantOutput(t, "ssh-keygen -y -P opened -f k | ssh-keygen -lf -", "1024 "+r.Text("fingerprint")+" c (DSA)")
}

func ftpDownload(t *testing.T) {
	shell(t, `echo a >/srv/ftp/a; useradd -m -s /bin/sh ada; echo ada:open | chpasswd; echo hers >/home/ada/b
printf 'listen=YES\nanonymous_enable=YES\nlocal_enable=YES\npam_service_name=vsftpd\nseccomp_sandbox=NO\n' >/etc/vsftpd.conf
systemctl restart vsftpd`)
	h, _ := newHarness(t, newPool(t))
	h.Run("wait_for", args{"port": 21}).WantChanged(false)
	h.Converge("get_url", args{"url": "ftp://127.0.0.1/a", "dest": "a", "checksum": "sha1:3f786850e387550fdab836ed7e6dc881de23001b"})
	h.Run("get_url", args{"url": "ftp://ada:open@127.0.0.1/b", "dest": "."}).WantChanged(true)
	h.WantFile("b", "hers\n")
	if r := h.Run("get_url", args{"url": "ftp://127.0.0.1/none", "dest": "a", "force": true}); !r.Failed || !strings.Contains(r.Text("msg"), "550") {
		t.Errorf("a missing file gives %q", r.Text("msg"))
	}
	h.WantFile("a", "a\n")
}

func kerberos(t *testing.T) {
	shell(t, `mkdir -p /etc/krb5.conf.d; printf '[realms]\nTEST = {\nkdc = 127.0.0.1\n}\n' >/etc/krb5.conf.d/test
printf 'includedir /etc/krb5.conf.d\n[libdefaults]\ndefault_realm = TEST\n' >/etc/krb5.conf
kdb5_util create -s -P master; kadmin.local addprinc -pw open ada; kadmin.local addprinc -randkey HTTP/localhost
kadmin.local ktadd -k /etc/apache2/keytab HTTP/localhost; chown www-data /etc/apache2/keytab
printf '<Location />\nAuthType GSSAPI\nGssapiCredStore keytab:/etc/apache2/keytab\nRequire valid-user\n</Location>\n' >/etc/apache2/conf-enabled/gss.conf
echo hers >/var/www/html/a; systemctl restart krb5-kdc apache2; echo open | kinit -c /tmp/tickets ada`)
	h, _ := newHarness(t, newPool(t))
	task := func(more args) args {
		all := args{"url": "http://localhost/a", "use_gssapi": true, "return_content": true}
		maps.Copy(all, more)
		return all
	}
	h.Run("uri", task(args{"use_gssapi": false, "status_code": 401})).Want("www_authenticate", "Negotiate")
	h.Run("uri", task(args{"user": "ada", "password": "open"})).Want("content", "hers\n")
	for cause, login := range map[string]args{"there are no tickets": nil, "password": {"user": "ada@TEST", "password": "shut"}} {
		if r := h.Run("uri", task(login)); !r.Failed || !strings.Contains(r.Text("msg"), cause) {
			t.Errorf("got %q, want a failure with %q", r.Text("msg"), cause)
		}
	}
	h.Env = []string{"KRB5CCNAME=FILE:/tmp/tickets"}
	h.Run("get_url", args{"url": "http://localhost/a", "use_gssapi": true, "dest": "a"}).WantChanged(true)
	h.WantFile("a", "hers\n")
}

func gitSignatures(t *testing.T) {
	t.Setenv("GNUPGHOME", t.TempDir())
	h, _ := newHarness(t, newPool(t))
	shell(t, `gpg -q --batch --passphrase '' --quick-generate-key a@a.invalid ed25519 sign never
git init -q -b main o; cd o; git config user.name a; git config user.email a@a.invalid; git config user.signingkey a@a.invalid
echo signed >f; git add f; git commit -q -S -m one; git tag -s -m v1 v1; git branch signed; echo plain >f; git commit -qam two`)
	fingerprint := strings.TrimSpace(shell(t, "gpg --with-colons -K 2>/dev/null | grep -m1 ^fpr | cut -d: -f10"))
	task := func(dest, version string, allowed ...string) args {
		return args{"repo": h.Path("o"), "dest": dest, "version": version, "verify_commit": true, "gpg_allowlist": allowed}
	}
	h.Converge("git", task("a", "signed", fingerprint))
	h.Converge("git", task("b", "v1"))
	h.Run("git", task("a", "main")).WantFailure(`Failed to verify GPG signature of commit/tag "main"`)
	h.WantFile("a/f", "signed\n")
	h.Run("git", task("c", "v1", "0000")).WantFailure(`The gpg_allowlist does not include the public key "` + fingerprint + `" for this commit`)
}
