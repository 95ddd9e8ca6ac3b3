package access

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

// The hashes are those of the C library's crypt.
func TestDESCrypt(t *testing.T) {
	for password, want := range map[string]string{
		"":                  "..X8NBuQ4l6uQ",
		"open":              "ab4Sl7uSZVRdU",
		"longer than eight": "zZb64kacvY9KA",
		"é":                 "9/HJIQXOu0uz2",
	} {
		if got := desCrypt(password, want[:2]); got != want {
			t.Errorf("%q gives %s, want %s", password, got, want)
		}
	}
	h := sdktest.New(t, htpasswdModule())
	task := sdktest.Args{"path": "p", "name": "ada", "password": "open", "hash_scheme": "des_crypt"}
	h.Converge("htpasswd", task)
	line := h.Read("p")
	h.WantFile("p", "ada:"+desCrypt("open", line[4:6])+"\n")
	task["password"] = "shut"
	h.Converge("htpasswd", task)
}
