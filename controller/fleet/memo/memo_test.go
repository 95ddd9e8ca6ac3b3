package memo

import (
	"testing"

	"krikri/protocol/seal"
)

func TestAMemoKeepsWhatIsUsedWithinItsBounds(t *testing.T) {
	var m Memo[byte]
	loads := map[byte]int{}
	get := func(n byte, size int) {
		got, err := m.Get(seal.Digest{n}, func() (byte, int, error) {
			loads[n]++
			return n, size, nil
		})
		if got != n || err != nil {
			t.Fatalf("%d gives %d, %v", n, got, err)
		}
	}
	const used, large, once = 0, 1, 2
	for n := range byte(100) {
		get(used, 10)
		get(large, MaxItem+1)
		get(once+n, 1<<20)
	}
	get(once, 1<<20)
	if loads[used] != 1 || loads[large] != 100 || loads[once] != 2 {
		t.Errorf("they were loaded %d, %d and %d times", loads[used], loads[large], loads[once])
	}
}
