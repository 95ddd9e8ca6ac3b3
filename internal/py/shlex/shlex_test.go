package shlex

import (
	"slices"
	"testing"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string][]string{
		` a  "b c"d '' e\ f #g`: {"a", "b cd", "", "e f", "#g"},
		`"\" \\ \n" '\' "it's"`: {`" \ \n`, `\`, "it's"},
	} {
		for _, form := range []string{text, Join(want)} {
			if got, err := Split(form); err != nil || !slices.Equal(got, want) {
				t.Errorf("Split(%q) = %q, %v; want %q", form, got, err, want)
			}
		}
	}
	if got, _ := SplitComments("a '#' b#c d\ne"); !slices.Equal(got, []string{"a", "#", "b", "e"}) {
		t.Errorf("SplitComments = %q", got)
	}
	for text, want := range map[string]string{`a "b`: "No closing quotation", `a\`: "No escaped character"} {
		if _, err := Split(text); err == nil || err.Error() != want {
			t.Errorf("Split(%q) = %v, want %s", text, err, want)
		}
	}
}
