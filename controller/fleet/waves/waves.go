package waves

import (
	"fmt"
	"strconv"
	"strings"
)

// Split returns the wave of each of n hosts, and how many waves there are.
//
// spec is a list of sizes such as "1,10%,100%". As with a play's serial, a share
// is of all hosts and at least one, and the last size repeats. An empty spec is
// one wave.
func Split(spec string, n int) (waves []int, count int, err error) {
	if spec == "" {
		return make([]int, n), 1, nil
	}
	var sizes []int
	for item := range strings.SplitSeq(spec, ",") {
		digits, share := strings.CutSuffix(strings.TrimSpace(item), "%")
		size, err := strconv.Atoi(digits)
		moreThanAll := share && size > 100
		if err != nil || size < 1 || moreThanAll {
			return nil, 0, fmt.Errorf("cannot use %q as the size of a wave: give numbers of hosts or percentages, such as 1,10%%,100%%", item)
		}
		if share {
			size = max(1, size*n/100)
		}
		sizes = append(sizes, size)
	}
	for len(waves) < n {
		size := sizes[min(count, len(sizes)-1)]
		for range min(size, n-len(waves)) {
			waves = append(waves, count)
		}
		count++
	}
	return waves, max(count, 1), nil
}
