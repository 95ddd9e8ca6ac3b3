package ipaddr

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/value"
)

const no = value.Bool(false)

// shown returns addresses or prefixes as text, with spaces between them.
func shown(parts ...fmt.Stringer) value.Value {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
	}
	return value.Str(strings.Join(texts, " "))
}

// when returns v if a condition holds, and None otherwise.
func when(holds bool, v value.Value) value.Value {
	if holds {
		return v
	}
	return value.None
}

// orFalse is when, with False for None.
func orFalse(holds bool, v value.Value) value.Value {
	if holds {
		return v
	}
	return no
}

func (b block) with(a netip.Addr) netip.Prefix { return netip.PrefixFrom(a, b.Bits()) }

// spelled returns an address with the prefix length, if the input had one.
func (b block) spelled(address string) value.Value {
	if b.masked {
		address += "/" + strconv.Itoa(b.Bits())
	}
	return value.Str(address)
}

// query answers the argument of the filter ipaddr.
func (b block) query(query string) (value.Value, error) {
	for _, answer := range []func(string) value.Value{b.part, b.class, b.converted} {
		if v := answer(query); v != nil {
			return v, nil
		}
	}
	if query == "peer" || strings.HasSuffix(query, "_usable") {
		return b.neighbour(query)
	}
	if n, ok := new(big.Int).SetString(query, 10); ok {
		if b.hostBits() == 0 {
			return b.spelled(b.Addr().String()), nil
		}
		a, ok := b.nth(n)
		return orFalse(ok, shown(b.with(a))), nil
	}
	if outer, ok := parse(value.Str(query), 0); ok {
		return when(outer.holds(b), value.Str(b.text)), nil
	}
	return nil, errors.New("unknown filter type: " + query)
}

// part answers the queries for a part of the block, and is nil for others.
func (b block) part(query string) value.Value {
	a, wide := b.Addr(), b.hostBits() > 0
	switch query {
	case "":
		return b.spelled(a.String())
	case "bool":
		return value.Bool(true)
	case "address", "ip":
		return when(b.isHost() || a.Is6(), shown(a))
	case "address/prefix", "gateway", "gw", "host/prefix", "hostnet", "router":
		return orFalse(b.hostBits() < 2 || b.isUsable(a), shown(b))
	case "host":
		return when(b.isHost(), shown(b))
	case "ip/prefix":
		return when(wide && b.isHost(), shown(b))
	case "ip_netmask":
		return when(wide && b.isHost(), shown(a, b.netmask()))
	case "cidr":
		return shown(b)
	case "net":
		return when(wide && a == b.network(), shown(b))
	case "network", "network_id":
		return shown(b.network())
	case "network/prefix", "subnet":
		return shown(b.Masked())
	case "network_netmask":
		return shown(b.network(), b.netmask())
	case "network_wildcard":
		return shown(b.network(), b.hostmask())
	case "broadcast":
		return when(b.hostBits() > 1, shown(b.last()))
	case "netmask":
		return shown(b.netmask())
	case "hostmask", "wildcard":
		return shown(b.hostmask())
	case "prefix":
		return value.Int(b.Bits())
	case "version":
		return value.Int(b.version())
	case "size":
		return value.FromBig(b.size())
	case "size_usable":
		return value.FromBig(new(big.Int).Sub(b.size(), big.NewInt([]int64{1, 0, 2}[min(b.hostBits(), 2)])))
	case "type":
		if wide && a == b.network() {
			return value.Str("network")
		}
		return value.Str("address")
	}
	return nil
}

// class answers the queries that keep an address of some kind, and is nil for others.
func (b block) class(query string) value.Value {
	a, self := b.Addr(), value.Str(b.text)
	multicast := a.IsMulticast() && !a.Is4In6()
	switch query {
	case "lo", "loopback":
		return when(a.IsLoopback() && !a.Is4In6(), self)
	case "link-local":
		return when(a.IsLinkLocalUnicast() && !a.Is4In6(), self)
	case "multicast":
		return when(multicast, self)
	case "unicast":
		return when(!multicast, self)
	case "private":
		return when(!isGlobal(a), self)
	case "public":
		return when(isGlobal(a) && !multicast && prefixLength(a.String(), a) < 0, self)
	}
	return nil
}

// converted answers the queries for another notation, and is nil for others.
func (b block) converted(query string) value.Value {
	a := b.Addr()
	switch query {
	case "int":
		if b.masked {
			return b.spelled(number(a).String())
		}
		return value.FromBig(number(a))
	case "ipv4", "v4":
		if a.Is6() {
			low := address(number(a), 32)
			if a.Is4In6() {
				low = a.Unmap()
			}
			return orFalse(low.IsValid() && b.Bits() >= 96, shown(netip.PrefixFrom(low, b.Bits()-96)))
		}
		return value.Str(b.text)
	case "ipv6", "v6":
		if a.Is4() {
			return shown(netip.PrefixFrom(netip.AddrFrom16(a.As16()), b.Bits()+96))
		}
		return value.Str(b.text)
	case "wrap":
		if a.Is6() {
			return b.spelled("[" + a.String() + "]")
		}
		return value.Str(b.text)
	case "6to4":
		if a.Is6() {
			return orFalse(netip.MustParsePrefix("2002::/16").Contains(a), value.Str(b.text))
		}
		octets := a.As4()
		return orFalse(!a.IsMulticast() && (b.hostBits() == 0 || a != b.network()), value.Str(fmt.Sprintf("2002:%x:%x::1/48", octets[:2], octets[2:])))
	case "revdns":
		labels, zone := strings.Split(a.String(), "."), ".in-addr.arpa."
		if a.Is6() {
			labels, zone = strings.Split(hex.EncodeToString(a.AsSlice()), ""), ".ip6.arpa."
		}
		slices.Reverse(labels)
		return value.Str(strings.Join(labels, ".") + zone)
	}
	return nil
}

// neighbour answers the queries for other addresses of the network.
func (b block) neighbour(query string) (value.Value, error) {
	if !b.masked {
		return nil, errors.New("Not a network address")
	}
	a, wide := b.Addr(), b.hostBits() > 0
	first, last := b.usable()
	switch query {
	case "first_usable":
		return when(wide, shown(first)), nil
	case "last_usable":
		return when(wide, shown(last)), nil
	case "range_usable":
		return when(wide, value.Str(first.String()+"-"+last.String())), nil
	case "next_usable":
		return when(b.isUsable(a.Next()), shown(a.Next())), nil
	case "previous_usable":
		return when(b.isUsable(a.Prev()), shown(a.Prev())), nil
	case "peer":
		switch {
		case !wide || b.hostBits() > 2:
			return nil, errors.New("Not a point-to-point network")
		case a == first:
			return shown(last), nil
		case a == last:
			return shown(first), nil
		case a == b.network():
			return nil, errors.New("Network address of /30 has no peer")
		}
		return nil, errors.New("Broadcast address of /30 has no peer")
	}
	return nil, errors.New("unknown filter type: " + query)
}
