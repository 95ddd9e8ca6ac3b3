package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"krikri/protocol/catalog"
)

func TestTheWordsOfACommandThatMayBePaths(t *testing.T) {
	for _, c := range []struct{ module, argument, text, want string }{
		{"shell", "cmd", `cat "a b" <c >d; run --key=e|wc`, "cat,a b,c,d,run,--key,e,wc"},
		{"shell", "cmd", "echo it's\nls $(cat f)", "echo,it's,ls,$,cat,f"},
		{"script", "cmd", "run.sh input", "input"},
		{"command", "argv", "a b", "a b"},
		{"find", "paths", "a,b", "a,b,a,b"},
		{"stat", "path", "a b;c", "a b;c"},
	} {
		words := catalog.Of(catalog.Builtin+c.module).Paths(c.argument, c.text)
		words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
		if got := strings.Join(words, ","); got != c.want {
			t.Errorf("%s: %q gives %s, want %s", c.module, c.text, got, c.want)
		}
	}
}

func TestANameIsAPathOnlyWhereItStandsForOne(t *testing.T) {
	if !catalog.Of(catalog.Builtin+"stat").IsPath("name") || catalog.Of(catalog.Builtin+"apt").IsPath("name") {
		t.Error("stat's name is a path, and apt's is none")
	}
}
