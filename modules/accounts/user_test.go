package accounts

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

func TestADirectoryWithNoVerdictChangesNothing(t *testing.T) {
	h := sdktest.New(t, userModule())
	h.Program("getent", "kill -9 $$")
	h.Program("useradd", "echo added >log")
	h.Write("log", "")
	const want = `cannot look up "far-away" in the passwd database: getent was killed. Check the host's directory service`
	for _, state := range []string{"present", "absent"} {
		h.Run("user", sdktest.Args{"name": "far-away", "state": state}).WantFailure(want)
	}
	h.WantFile("log", "")
}

func TestWhatLooksLikeAHash(t *testing.T) {
	for password, want := range map[string]bool{
		"$1$salt$abcdefghijklmnopqrstu.": true, "$1$salt$abcdefghijk(mnopqrstu.": false, "$y$j9T$salt$short": false, "$2b$10$any/length": true,
	} {
		if looksHashed(password) != want {
			t.Errorf("%q: want %t", password, want)
		}
	}
}
