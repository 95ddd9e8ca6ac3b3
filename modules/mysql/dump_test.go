package mysql

import (
	"os"
	"testing"

	"krikri/modules/sdk"
	"krikri/modules/sdk/sdktest"
)

func TestThePasswordStaysOffTheCommandLine(t *testing.T) {
	h := sdktest.New(t, sdk.New(sdk.Spec{Name: "test.mysql.copy"}, func(t *sdk.Task, p *dbParams) (*sdk.Result, error) {
		_, err := sdk.Pick(p.State == "dump", p.dump, p.restore)(&server{t: t})
		return sdk.Changed(true), err
	}))
	system := h.Write("system.cnf", "")
	extra := h.Write("extra.cnf", "")
	personal := h.Write(".my.cnf", "[client]\npassword=another\n")
	t.Setenv("HOME", h.Dir)
	for _, program := range []string{"mysql", "mysqldump"} {
		h.Program(program, `case $2 in
--help) printf 'Default options are read from the following files in the given order:\n/no/my.cnf `+system+` ~/.my.cnf \n' ;;
*) { echo "$*"; stat -Lc '%a %h' "${1#*=}"; cat "${1#*=}"; } >>`+h.Path("log")+` ;;
esac`)
	}
	args := sdktest.Args{"name": "shop", "state": "dump", "target": h.Path("dump"), "login_password": `a"b\#`, "login_unix_socket": "s", "config_file": extra}
	const password = "[client]\n" + `password="a\"b\\#"` + "\n"
	h.Run("copy", args).WantChanged(true)
	h.WantFile("log", "--defaults-file=/dev/fd/3 --socket=s shop --quick\n600 0\n!include "+system+"\n!include "+extra+"\n!include "+personal+"\n"+password)

	if err := os.Remove(h.Path("log")); err != nil {
		t.Fatal(err)
	}
	args["state"] = "import"
	args["restrict_config_file"] = true
	h.Run("copy", args).WantChanged(true)
	h.WantFile("log", "--defaults-file=/dev/fd/3 --socket=s --one-database shop\n600 0\n!include "+extra+"\n"+password)
}
