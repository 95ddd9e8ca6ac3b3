package gates

import (
	"math"
	"strconv"
	"strings"
)

// BatchSize returns the size of batch i under a serial keyword, for a play of
// total hosts. The last entry repeats, and zero or less means all.
func BatchSize(serial []string, i, total int) int {
	if len(serial) == 0 {
		return total
	}
	text, percent := strings.CutSuffix(serial[min(i, len(serial)-1)], "%")
	size, _ := strconv.ParseFloat(text, 64)
	if percent {
		size = max(1, size/100*float64(total))
	}
	if size < 1 {
		return total
	}
	return int(min(size, float64(total)))
}

// Batches parts hosts by a serial keyword.
func Batches[Host any](hosts []Host, serial []string) (batches [][]Host) {
	for rest := hosts; len(rest) > 0; {
		n := min(BatchSize(serial, len(batches), len(hosts)), len(rest))
		batches = append(batches, rest[:n:n])
		rest = rest[n:]
	}
	return batches
}

// Tolerated returns how many of a batch's hosts may fail under
// max_fail_percentage. A negative percentage stands for none, and tolerates all.
func Tolerated(percentage float64, size int) int {
	if percentage < 0 {
		return -1
	}
	// The small addend keeps a product such as 2.9999999 from being rounded down.
	return int(math.Floor(percentage*float64(size)/100 + 1e-9))
}
