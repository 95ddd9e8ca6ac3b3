package settings

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

type args = sdktest.Args

func TestTimezoneWithoutSystemd(t *testing.T) {
	h := sdktest.New(t, timezoneModule("."))
	h.Write("usr/share/zoneinfo/Asia/Tokyo", "TZif")
	h.Write("etc/sysconfig/clock", "# kept\nZONE=UTC\n")
	h.Program("hwclock", `echo "$@" >log; echo LOCAL >etc/adjtime`)
	h.Converge("timezone", args{"name": "Asia/Tokyo", "rtc": "local"}).Want("diff.before.name", "UTC")
	h.WantFile("etc/sysconfig/clock", "# kept\nZONE=\"Asia/Tokyo\"\nUTC=no\n")
	h.WantFile("log", "--systohc --localtime\n")
}

func TestLocaleGenAddsALineThatTheListLacks(t *testing.T) {
	h := sdktest.New(t, localeGenModule("."))
	h.Write("usr/share/i18n/SUPPORTED", "de_DE.UTF-8 UTF-8\nen_GB.UTF-8 UTF-8\n")
	h.Write("etc/locale.gen", "# de_DE ISO-8859-1\n#  de_DE.UTF-8 UTF-8\n")
	h.Program("locale", "echo C.utf8; cat built 2>/dev/null || true")
	h.Program("locale-gen", `sed -n 's/^\([a-z].*\)UTF-8 .*/\1utf8/p' etc/locale.gen >built`)
	h.Converge("locale_gen", args{"name": []string{"de_DE.UTF-8", "en_GB.UTF-8", "C.UTF-8"}})
	h.WantFile("etc/locale.gen", "# de_DE ISO-8859-1\nde_DE.UTF-8 UTF-8\nen_GB.UTF-8 UTF-8\n")
}

func TestAlternativesPicksARedHatFamily(t *testing.T) {
	h := sdktest.New(t, alternativesModule())
	h.Write("current", "/a")
	h.Program("update-alternatives", `[ $1 = --display ] || { echo "$@" >log; printf /b >current; exit; }
printf 'java - status is manual.\n link currently points to %s\n/a - family old priority 1\n follower jar: (null)\n/b - family new priority 2\n' $(cat current)`)
	h.Converge("alternatives", args{"name": "java", "family": "new"}).Want("msg", "Set alternative 'new' for 'java'.")
	h.WantFile("log", "--set java new\n")
}
