package hosts

import (
	"fmt"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"krikri/internal/value"
)

func sample(t *testing.T) *Graph {
	g := New()
	for _, h := range [][]string{{"w1", "web", "live"}, {"w2", "web"}, {"w3", "web", Ungrouped}, {"d1", "db", "live"}, {"fe80::1"}} {
		g.AddHost(h[0], h[1:]...)
	}
	if _, err := g.AddChild("prod", "web"); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestMatch(t *testing.T) {
	g := sample(t)
	for pattern, want := range map[string]string{
		"all":            "[fe80::1 w1 d1 w2 w3] [] <nil>",
		"db:web":         "[d1 w1 w2 w3] [] <nil>",
		"!w1:&live:prod": "[] [] <nil>",
		"!web, !ghost":   "[fe80::1 d1] [ghost] <nil>",
		"web[-1] web[0]": "[w3 w1] [] <nil>",
		"web[1:]":        "[w2 w3] [] <nil>",
		"web[0:1]":       "[w1 w2] [] <nil>",
		"web[7]":         "[] [] No hosts matched the subscripted pattern 'web[7]'",
		"w[!1]":          "[w2 w3] [] <nil>",
		`~(d|x)\d`:       "[d1] [] <nil>",
		"~(":             "[] [] Invalid host list pattern: ~(",
		"fe80::1":        "[fe80::1] [] <nil>",
		"localhost":      "[localhost] [] <nil>",
	} {
		if got := fmt.Sprintln(g.Match(pattern)); got != want+"\n" {
			t.Errorf("Match(%q) = %s, want %s", pattern, got, want)
		}
	}
}

func TestGroupsSurviveStorage(t *testing.T) {
	data, err := cbor.Marshal(sample(t).Clone())
	if err != nil {
		t.Fatal(err)
	}
	var g *Graph
	if err := cbor.Unmarshal(data, &g); err != nil {
		t.Fatal(err)
	}
	if got, want := value.Repr(g.Groups()), value.Repr(sample(t).Groups()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := fmt.Sprint(g.GroupNames("w3"), g.GroupNames("fe80::1"), g.Depth("web")); got != "[prod web] [ungrouped] 2" {
		t.Error(got)
	}
	if _, err := g.AddChild("web", "prod"); err == nil || err.Error() != "Adding group 'prod' as child to 'web' creates a recursive dependency loop." {
		t.Errorf("a loop gave %v", err)
	}
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"a.lan:22": "a.lan 22 true", "n[1:2]:22": "n[1:2] 22 true", "[::1]:22": "::1 22 true", "[a:c]:22": "[a:c] 22 true",
		"fe80::1": "fe80::1 0 true", "a b:22": "a b:22 0 false", "db:web": "db:web 0 false",
	} {
		if got := fmt.Sprintln(ParseAddress(text)); got != want+"\n" {
			t.Errorf("ParseAddress(%q) = %s", text, got)
		}
	}
}
