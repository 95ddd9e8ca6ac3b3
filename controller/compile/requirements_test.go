package compile

import "testing"

func TestVersionRanges(t *testing.T) {
	for _, c := range []struct {
		installed, wanted string
		fits              bool
	}{
		{"1.2.3", "1.2.3", true}, {"1.2.3", "==1.2.4", false}, {"1.10.0", ">=1.9.0,<2.0.0", true}, {"2.0.0", ">=1.9.0, <2.0.0", false},
		{"1.0.0", "!=1.0.0", false}, {"1.0.0", ">1", false}, {"1.0.0-rc1", ">=1.0.0", false}, {"1.0.0", "<=1.0", true},
		{"1.0.0", "*", true}, {"1.0.0", "main", true}, {"", ">=1", true},
	} {
		if got := inRange(c.installed, c.wanted); got != c.fits {
			t.Errorf("inRange(%q, %q) = %v", c.installed, c.wanted, got)
		}
	}
}
