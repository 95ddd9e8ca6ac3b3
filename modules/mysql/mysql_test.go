package mysql

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"krikri/modules/sdk"
)

func TestParseGrants(t *testing.T) {
	got, err := parseGrants(sdk.Str("*.*:USAGE/a.b.*:all privileges,GRANT/`c`.t:select(x, y),insert/FUNCTION c.f:EXECUTE"), strings.ToUpper)
	want := grants{"*.*": nil, "`a.b`.*": {"ALL", "GRANT"}, "`c`.`t`": {"SELECT (`X`)", "SELECT (`Y`)", "INSERT"}, "FUNCTION `c`.`f`": {"EXECUTE"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestBindEscapesAsTheServerReads(t *testing.T) {
	p := queryParams{Positional: []sdk.Value{sdk.Str(`it's \ %s`), sdk.ValueOf([]int{1, 2}), sdk.None}}
	for backslashes, want := range map[bool]string{true: `'it\'s \\ %s' % (1,2) NULL`, false: `'it''s \ %s' % (1,2) NULL`} {
		if got, err := p.bind(&server{backslashes: backslashes}, "%s %% %s %s"); err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
