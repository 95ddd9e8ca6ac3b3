package inventory

import (
	"strings"
	"testing"

	"krikri/internal/diag"
)

func FuzzLoadAndMatch(f *testing.F) {
	f.Add("[prod:children]\nweb\n[web]\nw[01:3:2]:22 n=[1,{'a':(2,)}] s='x y' # c\n[::1]:2\n[web:vars]\nv = 0x1f", "prod[0:1]:&~w.*,!w0?")
	f.Fuzz(func(t *testing.T, text, pattern string) {
		if strings.HasPrefix(text, "#!") {
			t.Skip("it would be run as a script")
		}
		inv, err := Load([]string{project(t, "hosts", text)}, Options{Strict: true, Warn: func(*diag.Error) {}})
		if err != nil {
			return
		}
		names, _, _ := inv.Graph().Match(pattern)
		for _, name := range names[:min(len(names), 10)] {
			if _, err := inv.Vars(name, nil); err != nil {
				t.Fatalf("%q is matched, and has no variables: %v", name, err)
			}
		}
	})
}
