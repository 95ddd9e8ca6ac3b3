package play

import (
	"slices"
	"strings"
)

// Arrange returns hosts, which are in inventory order, in that of an order keyword.
// Shuffling is left to the caller.
func Arrange(hosts []string, order string) []string {
	hosts = slices.Clone(hosts)
	if strings.HasSuffix(order, "sorted") {
		slices.Sort(hosts)
	}
	if strings.HasPrefix(order, "reverse") {
		slices.Reverse(hosts)
	}
	return hosts
}
