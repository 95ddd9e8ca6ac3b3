package server

import (
	"testing"

	"krikri/protocol/seal"
)

func TestAMemoKeepsWhatIsUsedWithinItsBounds(t *testing.T) {
	var m memo[byte]
	loads := map[byte]int{}
	get := func(n byte, size int) {
		if got, err := m.get(seal.Digest{n}, func() (byte, int, error) { loads[n]++; return n, size, nil }); got != n || err != nil {
			t.Fatalf("%d gives %d, %v", n, got, err)
		}
	}
	const used, large, once = 0, 1, 2
	for n := range byte(100) {
		get(used, 10)
		get(large, maxMemoItem+1)
		get(once+n, 1<<20)
	}
	if get(once, 1<<20); loads[used] != 1 || loads[large] != 100 || loads[once] != 2 {
		t.Errorf("they were loaded %d, %d and %d times", loads[used], loads[large], loads[once])
	}
}
