package modules

import (
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"testing"
)

func serve(t *testing.T, dir string) string {
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

func rows() []row { return slices.Concat(commandRows(), fileRows(), networkRows(), accessRows()) }

type content = map[string]string

func commandRows() []row {
	return []row{
		{module: "ping", life: reads, fields: args{"ping": "pong"}},
		{module: "validate_argument_spec", life: reads, args: args{"argument_spec": args{"a": args{"type": "int"}}, "provided_arguments": args{"a": "1"}}, fields: args{"msg": "The arg spec validation passed"}},
		{module: "command", args: args{"_raw_params": "touch 'a b'", "creates": "a*"}, files: content{"a b": ""}},
		{module: "shell", args: args{"cmd": "cat >a; echo $0", "stdin": "in", "creates": "a"}, fields: args{"stdout": "/bin/sh"}, files: content{"a": "in\n"}},
		{module: "raw", life: repeats, args: args{"_raw_params": "echo a; echo b >&2"}, fields: args{"stdout": "a\n", "stderr": "b\n"}},
		{
			module: "script", setup: `mkdir files; printf '#!/bin/sh\necho "$2" >$1' >files/s`,
			args: args{"cmd": "s a 'b  c'", "creates": "$DIR/a"}, files: content{"a": "b  c\n"},
		},
		{
			module: "expect", args: args{"command": `sh -c 'printf "1? "; read a; printf "2? "; read b; echo $a$b >a'`, "responses": args{`\d\?`: []string{"x", "y"}}, "creates": "a"},
			fields: args{"stdout": "1? 2? "}, files: content{"a": "xy\n"},
		},
		{module: "async_status", life: reads, setup: `echo '{"rc": 3}' >j1`, args: args{"jid": "j1", "_async_dir": "$DIR"}, fields: args{"finished": true, "rc": 3}},
		{module: "make", needs: []string{"make"}, setup: `printf 'a:\n\techo $(A) >a\n' >Makefile`, args: args{"chdir": "$DIR", "params": args{"A": 1}}, files: content{"a": "1\n"}},
	}
}

func fileRows() []row {
	const tree = "mkdir -p src/sub src/empty out; echo a >src/a; echo b >src/sub/b; ln -s a src/link\n"
	unpacked := content{"out/src/sub/b": "b\n", "out/src/link": "a\n"}
	return []row{
		{module: "file", args: args{"path": "a/b", "state": "directory", "mode": "u=rwx,go="}, fields: args{"mode": "0700"}},
		{module: "file", setup: tree, args: args{"path": "src", "recurse": true, "mode": "go-rwx"}, fields: args{"mode": "0700"}},
		{module: "file", setup: tree, args: args{"path": "src/link", "src": "sub/b", "state": "link"}, files: content{"src/link": "b\n"}},
		{module: "file", setup: tree, args: args{"path": "h", "src": "src/a", "state": "hard"}, fields: args{"state": "hard"}},
		{module: "file", setup: tree, args: args{"path": "src", "state": "absent"}, fields: args{"state": "absent"}},
		{module: "file", args: args{"path": "a", "state": "touch", "access_time": "preserve", "modification_time": "202001020304.05"}, fields: args{"size": 0}},
		{module: "copy", args: args{"content": "a", "dest": "a", "mode": "0600"}, fields: args{"mode": "0600"}, files: content{"a": "a"}},
		{module: "copy", setup: tree, args: args{"src": "src", "dest": "out", "local_follow": false}, files: unpacked},
		{module: "copy", setup: tree, args: args{"src": "src", "dest": "out", "remote_src": true}, files: unpacked},
		{module: "template", setup: "mkdir templates; echo é >templates/t", args: args{"src": "t", "dest": "a", "output_encoding": "latin-1"}, files: content{"a": "\xc9\n"}},
		{module: "lineinfile", setup: `printf 'a\377\nb'>f`, args: args{"path": "f", "line": "c", "insertafter": "^b"}, files: content{"f": "a\xff\nb\nc\n"}},
		{module: "blockinfile", args: args{"path": "d/f", "block": "x", "marker": "#{mark}", "create": true}, files: content{"d/f": "#BEGIN\nx\n#END\n"}},
		{module: "replace", setup: "echo a1-a2 >f", args: args{"path": "f", "regexp": `a(\d)`, "replace": `\1b`, "after": "-"}, files: content{"f": "a1-2b\n"}},
		{module: "ini_file", args: args{"path": "f", "section": "s", "option": "k", "values": []int{1, 2}}, files: content{"f": "\n[s]\nk = 1\nk = 2\n"}},
		{module: "assemble", setup: tree, args: args{"src": "src", "dest": "f", "delimiter": "-"}, files: content{"f": "a\n-\na\n"}},
		{module: "assemble", setup: tree, args: args{"src": "src", "dest": "f", "remote_src": false, "regexp": "^l"}, files: content{"f": "a\n"}},
		{module: "stat", life: reads, setup: tree, args: args{"path": "src/link"}, fields: args{"stat.lnk_target": "a", "stat.mode": "0777"}},
		{module: "find", life: reads, setup: tree, args: args{"paths": "src", "recurse": true, "contains": "b"}, fields: args{"files.0.path": "src/sub/b", "matched": 1}},
		{module: "slurp", life: reads, setup: tree, args: args{"src": "src/a"}, fields: args{"content": "YQo="}},
		{module: "fetch", life: repeats, setup: tree, args: args{"src": "src/a", "dest": "out"}, files: content{"out/h1/src/a": "a\n"}},
		{module: "tempfile", life: repeats, args: args{"path": "$DIR"}, fields: args{"mode": "0600"}},
		{module: "unarchive", needs: []string{"tar", "gzip"}, setup: tree + "tar czf a.tgz src", args: args{"src": "a.tgz", "dest": "out", "mode": "go-r"}, files: unpacked},
		{module: "unarchive", needs: []string{"tar"}, setup: tree + "tar cf a.tar src", args: args{"src": "$URL/a.tar", "dest": "out", "remote_src": true}, files: unpacked},
		{
			module: "unarchive", needs: []string{"tar"}, setup: tree + "tar cf a.tar src",
			args: args{"src": "a.tar", "dest": "out", "extra_opts": []string{"--transform=s/src/app/"}}, files: content{"out/app/a": "a\n"},
		},
		{module: "archive", setup: tree, args: args{"path": "src", "dest": "a.zip", "format": "zip"}, fields: args{"dest_state": "archive"}},
		{module: "archive", setup: tree, args: args{"path": "src/a", "format": "bz2", "remove": true}, fields: args{"dest": "src/a.bz2", "dest_state": "compress"}},
		{module: "synchronize", needs: []string{"rsync"}, setup: tree, args: args{"src": "src", "dest": "out"}, files: unpacked},
	}
}

func networkRows() []row {
	const hostKey = "a.invalid ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB\n"
	const repository = "git init -q -b main o; cd o; echo one >f; git add f; git='git -c user.name=a -c user.email=a@a.invalid'; $git commit -qm one\n" +
		"$git tag -am v1 v1; echo two >f; $git commit -qam two; cd ..\n"
	git := []string{"git"}
	return []row{
		{module: "get_url", setup: "echo a >a", args: args{"url": "$URL/a", "dest": "b", "checksum": "sha1:3f786850e387550fdab836ed7e6dc881de23001b"}, files: content{"b": "a\n"}},
		{module: "uri", setup: "echo '[1]' >a.json", args: args{"url": "$URL/a.json", "dest": "b", "creates": "b"}, fields: args{"json": []int{1}}, files: content{"b": "[1]\n"}},
		{module: "wait_for", life: reads, setup: "echo on 42 >a", args: args{"path": "a", "search_regex": `on (\d+)`}, fields: args{"match_groups.0": "42"}},
		{module: "wait_for_connection", life: reads},
		{module: "known_hosts", args: args{"path": "k", "name": "a.invalid", "key": hostKey}, files: content{"k": hostKey}},
		{module: "known_hosts", args: args{"path": "k", "name": "a.invalid", "key": hostKey, "hash_host": true}},
		{module: "git", needs: git, setup: repository, args: args{"repo": "$DIR/o", "dest": "w", "depth": 1}, files: content{"w/f": "two\n"}},
		{module: "git", needs: git, setup: repository + "git clone -q o w", args: args{"repo": "$DIR/o", "dest": "w", "version": "v1", "archive": "$DIR/a.tar"}, files: content{"w/f": "one\n"}},
		{module: "git", needs: git, setup: repository + "git clone -q o w", args: args{"repo": "$DIR/o", "dest": "w"}, fields: args{"remote_url_changed": true}},
		{module: "git_config", needs: git, args: args{"name": "a.b", "value": "c", "scope": "file", "file": "f"}, files: content{"f": "[a]\n\tb = c\n"}},
		{
			module: "subversion", needs: []string{"svn", "svnadmin"}, setup: "mkdir s; echo a >s/a; svnadmin create r; svn -q import -m m s file://$DIR/r",
			args: args{"repo": "file://$DIR/r", "dest": "w"}, files: content{"w/a": "a\n"},
		},
	}
}

func accessRows() []row {
	const certificate = "openssl req -x509 -newkey ed25519 -nodes -keyout k -out c -subj /CN=a.invalid -addext subjectAltName=DNS:a.invalid,IP:127.0.0.1"
	return []row{
		{module: "acl", setup: "touch a", args: args{"path": "a", "entry": "user:" + strconv.Itoa(os.Getuid()) + ":rwX", "state": "present"}, fields: args{"acl.3": "mask::rw-"}},
		{
			module: "authorized_key", root: true, setup: "echo '# kept' >k",
			args:  args{"user": "root", "path": "k", "manage_dir": false, "key": "ssh-rsa AAAA c", "key_options": `command="a, b",no-pty`},
			files: content{"k": "# kept\ncommand=\"a, b\",no-pty ssh-rsa AAAA c\n"},
		},
		{module: "capabilities", root: true, needs: []string{"setcap"}, setup: "touch a", args: args{"path": "a", "capability": "cap_net_raw=ep"}},
		{module: "htpasswd", args: args{"path": "p", "name": "ada", "password": "open"}, fields: args{"msg": "Created p and added ada"}},
		{module: "htpasswd", args: args{"path": "p", "name": "ada", "password": "open", "hash_scheme": "ldap_sha1"}, files: content{"p": "ada:{SHA}X8fji//gDKRq3YkUVGSi6vdZ1cI=\n"}},
		{
			module: "pam_limits", setup: "printf '# end' >l", args: args{"dest": "l", "domain": "*", "limit_type": "-", "limit_item": "nofile", "value": 9},
			files: content{"l": "# end\n*\t-\tnofile\t9\n"},
		},
		{
			module: "pamd", setup: "echo 'auth [success=1  default=ignore] a.so x=1' >s", fields: args{"change_count": 1},
			args: args{"path": "$DIR", "name": "s", "type": "auth", "control": "[success=1 default=ignore]", "module_path": "a.so", "state": "args_present", "module_arguments": "x=2"},
		},
		{module: "sudoers", args: args{"sudoers_path": "$DIR", "name": "r", "group": "g", "commands": "ALL"}, files: content{"r": "%g ALL=NOPASSWD: ALL\n"}},
		{module: "openssh_keypair", args: args{"path": "k", "type": "ed25519", "comment": "c"}, fields: args{"size": 256, "comment": "c"}},
		{module: "openssl_privatekey", args: args{"path": "k", "type": "ECC", "curve": "secp384r1", "passphrase": "open"}, fields: args{"diff.after.public_data.exponent_size": 384}},
		{module: "openssl_privatekey", args: args{"path": "k", "type": "Ed25519", "passphrase": "open"}, fields: args{"diff.after.type": "Ed25519"}},
		{module: "openssl_privatekey", needs: []string{"openssl"}, args: args{"path": "k", "type": "Ed448", "format": "raw"}, fields: args{"diff.after.type": "Ed448"}},
		{module: "openssl_privatekey", needs: []string{"openssl"}, args: args{"path": "k", "type": "ECC", "curve": "secp256k1", "passphrase": "open"}, fields: args{"diff.after.public_data.curve": "secp256k1"}},
		{
			module: "x509_certificate_info", life: reads, needs: []string{"openssl"}, setup: certificate, args: args{"path": "c", "valid_at": args{"soon": "+1d", "late": "+99w"}},
			fields: args{"subject.commonName": "a.invalid", "subject_alt_name": []string{"DNS:a.invalid", "IP:127.0.0.1"}, "valid_at.soon": true, "valid_at.late": false, "key_usage": nil},
		},
	}
}
