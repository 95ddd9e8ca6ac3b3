package packages

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

// The commands and messages are those of Ansible's module with the same stand-in.
func TestApk(t *testing.T) {
	h := sdktest.New(t, apkModule())
	h.Write("world", "pinned=1.0\nold\nset\n")
	h.Program("apk", `for last; do :; done
case "$*" in
*--description\ set) echo 'set: virtual meta package' ;;
*--description*) ;;
*--depends*) echo 'set: pinned old' ;;
*--installed*) grep -qx $last world ;;
version\ old) echo 'old-1-r0 < 2-r0' ;;
version*) echo "$last-1-r0 = 1-r0" ;;
*--simulate*) echo "(1/1) Doing $last (1-r0)" ;;
*broken) echo no >&2; exit 1 ;;
*) echo "$*" >>log; case $1 in add) echo $last >>world ;; del) [ $last = old ] || sed -i /^$last/d world ;; *) echo OK: 1 MiB; exit ;; esac
   echo "(1/1) Doing $last (1-r0)" ;;
esac`)
	h.Converge("apk", sdktest.Args{"name": "pinned,new", "world": "world"}).Want("msg", "installed ['new'] package(s)").Want("packages", []string{"new"})
	h.Converge("apk", sdktest.Args{"name": "new,none", "state": "absent"}).Want("msg", "removed ['new'] package(s)")
	h.Run("apk", sdktest.Args{"name": "set", "state": "latest", "world": "world"}).WantChanged(true)
	h.Run("apk", sdktest.Args{"name": "old", "state": "absent"}).WantFailure("failed to remove ['old'] package(s)")
	h.Run("apk", sdktest.Args{"name": "broken", "world": "world"}).WantFailure("failed to install ['broken']").Want("stderr", "no\n")
	h.Check("apk", sdktest.Args{"update_cache": true}).WantChanged(true)
	h.Run("apk", sdktest.Args{"upgrade": true, "available": true, "update_cache": true, "no_cache": true, "repository": "r"}).WantChanged(false)
	const prefix = "--no-cache --repository r --repositories-file /dev/null "
	h.WantFile("log", "add new\ndel --purge new\nadd --upgrade old\ndel --purge old\n"+prefix+"update\n"+prefix+"upgrade --available\n")
}
