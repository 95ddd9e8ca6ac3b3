package generated

import (
	"fmt"
	"math/bits"
)

// hostSet is a set of the hosts h1 to h5, with a bit for each.
type hostSet uint8

const (
	maxHosts          = 5
	everyHost hostSet = 1<<maxHosts - 1
)

// firstHosts returns the hosts from h1 to hN.
func firstHosts(n int) hostSet { return 1<<n - 1 }

func (s hostSet) size() int                 { return bits.OnesCount8(uint8(s)) }
func (s hostSet) covers(other hostSet) bool { return s&other == other }

// name returns the name of the set's first host.
func (s hostSet) name() string { return fmt.Sprint("h", bits.TrailingZeros8(uint8(s))+1) }

// each returns a set for each of the hosts, in their order.
func (s hostSet) each() []hostSet {
	var hosts []hostSet
	for i := range maxHosts {
		if host := hostSet(1) << i; s.covers(host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (s hostSet) names() []string {
	var names []string
	for _, host := range s.each() {
		names = append(names, host.name())
	}
	return names
}
