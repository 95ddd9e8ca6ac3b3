package gates

import (
	"fmt"
	"testing"
)

func TestBatchSizes(t *testing.T) {
	hosts := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i"}
	for want, serial := range map[string][]string{
		"[[a b c d e f g h i]]":         nil,
		"[[a] [b c d] [e f] [g h] [i]]": {"1", "34%", "2"},
		"[[a] [b c d e f g h i]]":       {"1%", "0"},
	} {
		if got := fmt.Sprint(Batches(hosts, serial)); got != want {
			t.Errorf("serial %v: got %s, want %s", serial, got, want)
		}
	}
}
