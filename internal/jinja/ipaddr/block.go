// Package ipaddr holds the address filters and tests of ansible.utils.
package ipaddr

import (
	"math/big"
	"math/bits"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// block is an address with the length of its network's prefix.
type block struct {
	netip.Prefix
	// text is the input, and masked tells that it named a prefix.
	text   string
	masked bool
}

func number(a netip.Addr) *big.Int { return new(big.Int).SetBytes(a.AsSlice()) }

// address returns the address with a number, which is invalid if it does not fit.
func address(n *big.Int, size int) netip.Addr {
	if n.Sign() < 0 || n.BitLen() > size {
		return netip.Addr{}
	}
	a, _ := netip.AddrFromSlice(n.FillBytes(make([]byte, size/8)))
	return a
}

func offset(a netip.Addr, by *big.Int) netip.Addr {
	return address(new(big.Int).Add(number(a), by), a.BitLen())
}

// parse reads an address, or its number, with an optional prefix length or mask.
// family is 4, 6 or 0 for either.
func parse(v value.Value, family int) (b block, ok bool) {
	b.text = value.Text(v)
	host, mask, masked := strings.Cut(b.text, "/")
	a, err := netip.ParseAddr(host)
	n, numeric := new(big.Int).SetString(host, 10)
	if numeric && value.Truth(v) {
		if a = address(n, 32); !a.IsValid() || family == 6 {
			a = address(n, 128)
		}
	} else if err != nil || a.Zone() != "" {
		return b, false
	}
	length := a.BitLen()
	if b.masked = masked; masked {
		length = prefixLength(mask, a)
	}
	if b.Prefix = netip.PrefixFrom(a, length); numeric {
		b.text = b.String()
	}
	return b, b.IsValid() && (family == 0 || family == b.version())
}

// prefixLength reads a length, a netmask or a host mask. It is -1 for anything else.
func prefixLength(mask string, of netip.Addr) int {
	if n, err := strconv.Atoi(mask); err == nil {
		return n
	}
	a, err := netip.ParseAddr(mask)
	if err != nil || a.BitLen() != of.BitLen() {
		return -1
	}
	ones := 0
	for _, b := range a.AsSlice() {
		ones += bits.OnesCount8(b)
	}
	if (block{Prefix: netip.PrefixFrom(a, ones)}).netmask() == a {
		return ones
	} else if (block{Prefix: netip.PrefixFrom(a, a.BitLen()-ones)}).hostmask() == a {
		return a.BitLen() - ones
	}
	return -1
}

func (b block) version() int {
	if b.Addr().Is4() {
		return 4
	}
	return 6
}

func (b block) hostBits() int       { return b.Addr().BitLen() - b.Bits() }
func (b block) size() *big.Int      { return new(big.Int).Lsh(big.NewInt(1), uint(b.hostBits())) }
func (b block) network() netip.Addr { return b.Masked().Addr() }
func (b block) last() netip.Addr    { return offset(b.network(), number(b.hostmask())) }

func (b block) hostmask() netip.Addr {
	return address(new(big.Int).Sub(b.size(), big.NewInt(1)), b.Addr().BitLen())
}

func (b block) netmask() netip.Addr {
	all := block{Prefix: netip.PrefixFrom(b.Addr(), 0)}.size()
	return address(all.Sub(all, b.size()), b.Addr().BitLen())
}

// isHost reports whether the address is not merely its network's name.
func (b block) isHost() bool { return b.hostBits() < 2 || b.Addr() != b.network() }

// usable returns the first and last address that a host may have.
func (b block) usable() (first, last netip.Addr) {
	if b.hostBits() < 2 {
		return b.network(), b.last()
	}
	return b.network().Next(), b.last().Prev()
}

func (b block) isUsable(a netip.Addr) bool {
	first, last := b.usable()
	return a.IsValid() && a.Compare(first) >= 0 && a.Compare(last) <= 0
}

// nth returns an address of the network, counting from its end if n is negative.
func (b block) nth(n *big.Int) (netip.Addr, bool) {
	if n.Sign() < 0 {
		n = new(big.Int).Add(n, b.size())
	}
	return offset(b.network(), n), n.Sign() >= 0 && n.Cmp(b.size()) < 0
}

func (b block) holds(inner block) bool { return b.Bits() <= inner.Bits() && b.Contains(inner.Addr()) }

// isGlobal reports whether IANA lists an address as reachable from anywhere.
func isGlobal(a netip.Addr) bool {
	within := func(networks string) bool {
		return slices.ContainsFunc(strings.Fields(networks), func(n string) bool { return netip.MustParsePrefix(n).Contains(a) })
	}
	return within("192.0.0.9/32 192.0.0.10/32 2001:1::1/128 2001:1::2/128 2001:3::/32 2001:4:112::/48 2001:20::/28 2001:30::/28") ||
		!within("0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 "+
			"198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 ::/127 ::ffff:0:0/96 64:ff9b:1::/48 100::/64 2001::/23 "+
			"2001:db8::/32 2002::/16 fc00::/7 fe80::/10")
}

func integer(v value.Value) (*big.Int, bool) {
	n, ok := py.ParseInt(value.Text(v), 10)
	return py.AsBig(n), ok
}
