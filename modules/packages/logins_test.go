package packages

import (
	"strings"
	"testing"

	"krikri/modules/sdk/sdktest"
)

func TestPipKeepsLoginsOffItsCommandLine(t *testing.T) {
	h := sdktest.New(t, pipModule())
	h.Program("pip", `[ "$1" = install ] || exit 0; echo "$*" >arguments; cat /dev/fd/3 >file; env >environment`)
	h.Run("pip", sdktest.Args{
		"executable": h.Path("bin/pip"), "chdir": h.Dir,
		"name":       []string{"plain", "a @ https://ada:hush1@files.test/a.whl", "git+https://ada:hush2@git.test/b.git@v1#egg=b"},
		"extra_args": "-ihttps://ada:hush3@index.test --proxy ada:hush4@proxy.test:1 --extra-index=https://hush5@extra.test -f https://open.test/a@b",
	}).WantChanged(false)
	h.WantFile("arguments", "install -r /dev/fd/3 -f https://open.test/a@b plain\n")
	h.WantFile("file", "--extra-index-url https://hush5@extra.test\na @ https://ada:hush1@files.test/a.whl\n"+
		"git+https://login-hidden-by-krikri@git.test/b.git@v1#egg=b\n")
	for _, want := range []string{"PIP_INDEX_URL=https://ada:hush3@index.test\n", "PIP_PROXY=ada:hush4@proxy.test:1\n", "username=ada\npassword=hush2\n"} {
		if !strings.Contains(h.Read("environment"), want) {
			t.Errorf("the environment lacks %q", want)
		}
	}
}

func TestApkKeepsLoginsOffItsCommandLine(t *testing.T) {
	h := sdktest.New(t, apkModule())
	h.Program("apk", `echo "$*" >arguments; cat "$2" >file`)
	h.Run("apk", sdktest.Args{"update_cache": true, "repository": []string{"/local", "https://ada:hush@apk.test/main"}}).WantChanged(true)
	h.WantFile("arguments", "--repositories-file /dev/fd/3 update\n")
	h.WantFile("file", "/local\nhttps://ada:hush@apk.test/main\n")
}
