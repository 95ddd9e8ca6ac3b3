package accounts

import (
	"testing"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

// refusingHost has stand-ins for the shadow tools that change nothing and fail with their arguments.
func refusingHost(t *testing.T) *sdktest.Harness {
	h := sdktest.New(t, Table()...)
	for _, tool := range []string{"useradd", "usermod", "userdel", "groupadd", "groupmod", "chage", "chpasswd"} {
		h.Program(tool, `printf %s "`+tool+` $*" >&2; exit 1`)
	}
	h.Program("getent", `[ "$1" = ahosts ] || exit 2; printf '::1 STREAM a\n::1 RAW\n'`)
	return h
}

func TestOnlyDifferencesReachTheTools(t *testing.T) {
	h := refusingHost(t)
	h.Run("user", sdktest.Args{"name": "root", "uid": 0, "group": "0", "create_home": false}).WantChanged(false).Want("uid", 0)
	h.Run("user", sdktest.Args{"name": "root", "uid": 0, "comment": "other"}).WantFailure("usermod -c other -- root")
	h.Run("user", sdktest.Args{"name": "kk-new", "groups": "0", "expires": 86400, "password": "$1$a$hash", "password_lock": true, "system": true}).
		WantFailure("useradd -G root -e 1970-01-02 -m -r -- kk-new")
	h.Run("user", sdktest.Args{"name": "root", "groups": "kk-none"}).WantFailure("Group kk-none does not exist")
	h.Check("user", sdktest.Args{"name": "root", "state": "absent"}).WantChanged(true)
	h.Run("group", sdktest.Args{"name": "root", "gid": 0}).WantChanged(false)
	h.Run("group", sdktest.Args{"name": "kk-new", "gid_min": 5}).WantFailure("groupadd -K GID_MIN=5 -- kk-new")
}

func TestGetentKeepsRepeatedKeys(t *testing.T) {
	refusingHost(t).Run("getent", sdktest.Args{"database": "ahosts"}).Want("ansible_facts.getent_ahosts.::1", [][]string{{"STREAM", "a"}, {"RAW"}})
}

func TestBusyBoxCommands(t *testing.T) {
	h := sdktest.New(t, sdk.New(sdk.Spec{Name: "test.busybox.user"}, func(t *sdk.Task, p *userParams) (*sdk.Result, error) {
		a := &account{p, t, sdk.Changed(false)}
		return a.result, a.createWithBusyBox()
	}))
	h.Program("adduser", `echo "$*" >>log`)
	h.Program("chpasswd", `cat >>log`)
	h.Run("user", sdktest.Args{"name": "ada", "uid": 7, "system": true, "groups": "root", "password": "hash", "password_lock": true}).WantChanged(true)
	h.Run("user", sdktest.Args{"name": "bob", "expires": 1}).
		WantFailure("cannot set non_unique, seuser, umask, a range of uids or an expiry with BusyBox's tools: install the shadow package first")
	h.WantFile("log", "-D -u 7 -S -- ada\nada -- root\nada:!hash\n")
}

func TestAHashStaysOffTheCommandLine(t *testing.T) {
	h := refusingHost(t)
	for _, tool := range []string{"useradd", "usermod", "lusermod", "chpasswd", "lpasswd"} {
		h.Program(tool, `echo "`+tool+` $* < $(cat)" >>log`)
	}
	h.Run("user", sdktest.Args{"name": "kk-new", "password": "a\nroot:b"}).WantFailure(`cannot use the password of "kk-new": a hash holds no colon or line break`)
	h.Run("user", sdktest.Args{"name": "kk-new", "password": "$1$a$hash", "password_lock": true}).WantFailure("failed to look up user name: kk-new")
	root := sdktest.Args{"name": "root", "password": "$1$a$hash", "create_home": false}
	h.Check("user", root).WantChanged(true)
	h.Run("user", root).WantChanged(true)
	root["local"] = true
	root["comment"] = "other"
	h.Run("user", root).WantChanged(true)
	h.WantFile("log", "useradd -m -- kk-new < \nchpasswd -e < kk-new:!$1$a$hash\nchpasswd -e < root:$1$a$hash\n"+
		"lusermod -c other -- root < \nlpasswd --password-fd=0 -- root < $1$a$hash\n")
}
