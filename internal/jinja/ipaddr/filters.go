package ipaddr

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strings"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// Filters returns the filters, under their names within ansible.utils.
func Filters() []*py.Def {
	return inCollection(
		py.Define("ipaddr", "query='', version=False", func(c *py.Call) (value.Value, error) { return sift(c, c.In, c.Int("version"), 0) }),
		py.Define("ipv4", "query=''", func(c *py.Call) (value.Value, error) { return sift(c, c.In, 4, 0) }),
		py.Define("ipv6", "query=''", func(c *py.Call) (value.Value, error) { return sift(c, c.In, 6, 0) }),
		py.Define("ipwrap", "query=''", wrap),
		py.Define("ipmath", "amount", add),
		ofBlock("ipsubnet", "query='', index=None", subnet),
		ofBlock("nthhost", "query=''", func(c *py.Call, b block) value.Value {
			n, ok := integer(c.Arg("query"))
			if !ok {
				return no
			}
			a, ok := b.nth(n)
			return orFalse(ok, shown(a))
		}),
		nthUsable("next_nth_usable", 1), nthUsable("previous_nth_usable", -1),
		ofBlock("network_in_network", "test", func(c *py.Call, b block) value.Value {
			inner, ok := parse(c.Arg("test"), 0)
			return value.Bool(ok && b.holds(inner))
		}),
		ofBlock("network_in_usable", "test", func(c *py.Call, b block) value.Value {
			inner, ok := parse(c.Arg("test"), 0)
			return value.Bool(ok && b.isUsable(inner.network()) && b.isUsable(inner.last()))
		}),
		py.Define("reduce_on_network", "network", reduce),
		py.Define("cidr_merge", "action='merge'", merge),
		py.Define("ip4_hex", "delimiter=''", func(c *py.Call) (value.Value, error) {
			b, ok := parse(c.In, 4)
			if !ok || b.masked {
				return nil, invalid(c)
			}
			return value.Str(grouped(b.Addr().AsSlice(), 1, c.Str("delimiter"))), nil
		}),
		ofBlock("slaac", "query=''", autoconfigured),
		py.Define("hwaddr macaddr", "query=''", hardware),
	)
}

func inCollection(defs ...*py.Def) []*py.Def {
	for _, def := range defs {
		def.Collection = "ansible.utils"
	}
	return defs
}

func invalid(c *py.Call) error {
	return fmt.Errorf("You must pass a valid IP address; %s is invalid", c.Text())
}

// ofBlock makes a filter that gives False for what is not an address.
func ofBlock(name, params string, run func(c *py.Call, b block) value.Value) *py.Def {
	return py.Define(name, params, func(c *py.Call) (value.Value, error) {
		if b, ok := parse(value.Str(c.Text()), 0); ok {
			return run(c, b), nil
		}
		return no, nil
	})
}

// sift answers a query for one address, or for each in a list that has an answer.
func sift(c *py.Call, v value.Value, family, depth int) (value.Value, error) {
	switch x := v.(type) {
	case *value.List:
		if depth > py.MaxNesting {
			return nil, py.ErrRecursion
		}
		kept := value.NewList()
		for _, item := range c.ItemsOf(x) {
			if answer, err := sift(c, item, family, depth+1); err != nil {
				return nil, err
			} else if value.Truth(answer) {
				kept.Append(answer)
			}
		}
		return kept, nil
	case value.String, value.Int, value.BigInt, value.Bool:
	default:
		if depth == 0 {
			return nil, fmt.Errorf("Unrecognized type <<class '%s'>> for ipaddr filter <value>", v.Type())
		}
		return no, nil
	}
	if b, ok := parse(v, family); ok {
		return b.query(c.TextOf(c.Arg("query")))
	}
	return no, nil
}

func wrap(c *py.Call) (value.Value, error) {
	one := func(v value.Value) value.Value {
		if b, ok := parse(value.Str(c.TextOf(v)), 6); ok && strings.Contains(c.TextOf(v), ":") {
			if answer, err := b.query(c.TextOf(c.Arg("query"))); err == nil && value.Truth(answer) {
				return b.converted("wrap")
			}
		}
		return v
	}
	list, ok := c.In.(*value.List)
	if !ok {
		return one(c.In), nil
	}
	wrapped := value.NewList()
	for _, item := range c.ItemsOf(list) {
		wrapped.Append(one(item))
	}
	return wrapped, nil
}

func add(c *py.Call) (value.Value, error) {
	b, ok := parse(value.Str(c.Text()), 0)
	if !ok {
		return nil, invalid(c)
	}
	amount, ok := integer(c.Arg("amount"))
	if !ok {
		return nil, fmt.Errorf("You must pass an integer for arithmetic; %s is not a valid integer", c.TextOf(c.Arg("amount")))
	}
	if sum := offset(b.Addr(), amount); sum.IsValid() {
		return shown(sum), nil
	}
	return nil, errors.New("result outside valid IP address boundary!")
}

func nthUsable(name string, direction int64) *py.Def {
	return ofBlock(name, "offset", func(c *py.Call, b block) value.Value {
		a := offset(b.Addr(), big.NewInt(direction*int64(c.Int("offset"))))
		return when(b.hostBits() > 0 && b.isUsable(a), shown(a))
	})
}

func subnet(c *py.Call, b block) value.Value {
	query := c.TextOf(c.Arg("query"))
	if query == "" {
		return shown(b.Masked())
	}
	if outer, ok := parse(value.Str(query), 0); ok && strings.ContainsAny(query, ".:") {
		if !outer.holds(b) {
			c.Fail(fmt.Errorf("%s is not in the subnet %s", b.Masked(), outer.Masked()))
		}
		distance := new(big.Int).Sub(number(b.network()), number(outer.network()))
		return shown(distance.Rsh(distance, uint(b.hostBits())).Add(distance, big.NewInt(1)))
	}
	length, ok := integer(c.Arg("query"))
	if !ok || length.Sign() < 0 || length.Cmp(big.NewInt(int64(b.Addr().BitLen()))) > 0 {
		return no
	}
	part := block{Prefix: netip.PrefixFrom(b.Addr(), int(length.Int64()))}
	index, indexed := integer(c.Arg("index"))
	switch {
	case b.hostBits() == 0 && indexed:
		n := int(index.Int64())
		if n < 0 {
			n += part.hostBits()
		}
		return orFalse(n >= 0 && n < part.hostBits(), shown(netip.PrefixFrom(b.Addr(), part.Bits()+n).Masked()))
	case b.hostBits() == 0:
		return shown(part.Masked())
	case indexed:
		a, ok := b.nth(new(big.Int).Mul(index, part.size()))
		return orFalse(ok && part.Bits() >= b.Bits(), shown(part.with(a)))
	case part.Bits() < b.Bits():
		c.Fail(fmt.Errorf("Requested subnet size of %d is invalid", part.Bits()))
	}
	return shown(new(big.Int).Quo(b.size(), part.size()))
}

func reduce(c *py.Call) (value.Value, error) {
	outer, valid := parse(c.Arg("network"), 0)
	return value.NewList(slices.DeleteFunc(slices.Clone(c.Items()), func(item value.Value) bool {
		inner, ok := parse(item, 0)
		return !valid || !ok || !outer.holds(inner)
	})...), nil
}

func merge(c *py.Call) (value.Value, error) {
	var blocks []block
	for _, item := range c.Items() {
		b, ok := parse(item, 0)
		if !ok {
			return nil, fmt.Errorf("cidr_merge: error in netaddr:\ninvalid IPNetwork %s", value.Text(item))
		}
		blocks = append(blocks, block{Prefix: b.Masked()})
	}
	slices.SortFunc(blocks, func(a, b block) int { return a.Compare(b.Prefix) })
	parent := func(b block) block { return block{Prefix: netip.PrefixFrom(b.Addr(), b.Bits()-1).Masked()} }
	switch action := c.Str("action"); {
	case action == "span" && len(blocks) == 0:
		return value.None, nil
	case action == "span":
		span := blocks[0]
		for span.IsValid() && slices.ContainsFunc(blocks, func(b block) bool { return !span.holds(b) }) {
			span = parent(span)
		}
		if !span.IsValid() {
			return nil, errors.New("IP sequence cannot contain both IPv4 and IPv6!")
		}
		return shown(span), nil
	case action != "merge":
		return nil, fmt.Errorf("cidr_merge: invalid action '%s'", action)
	}
	var kept []block
	for _, b := range blocks {
		if n := len(kept); n > 0 && kept[n-1].holds(b) {
			continue
		}
		for n := len(kept); n > 0 && b.Bits() > 0 && parent(kept[n-1]) == parent(b); n-- {
			kept, b = kept[:n-1], parent(b)
		}
		kept = append(kept, b)
	}
	merged := value.NewList()
	for _, b := range kept {
		merged.Append(shown(b))
	}
	return merged, nil
}

func grouped(data []byte, size int, separator string) string {
	var groups []string
	for group := range slices.Chunk(data, size) {
		groups = append(groups, hex.EncodeToString(group))
	}
	return strings.Join(groups, separator)
}

// parseMAC reads six octets in groups of one, two, three or six.
func parseMAC(text string) ([]byte, bool) {
	groups := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(":-.", r) })
	for i, group := range groups {
		if len(groups) == 6 || len(groups) == 3 {
			groups[i] = strings.Repeat("0", max(0, 12/len(groups)-len(group))) + group
		}
	}
	mac, err := hex.DecodeString(strings.Join(groups, ""))
	return mac, err == nil && len(mac) == 6 && 6%len(groups) == 0
}

func hardware(c *py.Call) (value.Value, error) {
	query := c.TextOf(c.Arg("query"))
	mac, ok := parseMAC(c.Text())
	switch {
	case !ok && (query == "" || query == "bool"):
		return value.None, nil
	case query == "bool":
		return value.Bool(true), nil
	case !ok:
		return nil, errors.New("hwaddr: not a hardware address: " + c.Text())
	case query == "int":
		return value.FromBig(new(big.Int).SetBytes(mac)), nil
	}
	text, ok := map[string]string{
		"": c.Text(), "bare": fmt.Sprintf("%X", mac), "cisco": grouped(mac, 2, "."), "linux": grouped(mac, 1, ":"),
		"unix":  fmt.Sprintf("%x:%x:%x:%x:%x:%x", mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]),
		"eui48": strings.ToUpper(grouped(mac, 1, "-")), "win": strings.ToUpper(grouped(mac, 1, "-")),
		"pgsql": grouped(mac, 3, ":"), "postgresql": grouped(mac, 3, ":"), "psql": grouped(mac, 3, ":"),
	}[query]
	if !ok {
		return nil, errors.New("hwaddr: unknown filter type: " + query)
	}
	return value.Str(text), nil
}

func autoconfigured(c *py.Call, b block) value.Value {
	mac, ok := parseMAC(c.TextOf(c.Arg("query")))
	if !ok || b.version() != 6 {
		return no
	}
	mac[0] ^= 2
	return shown(offset(b.network(), new(big.Int).SetBytes(slices.Insert(mac, 3, 0xff, 0xfe))))
}

// Tests returns the tests, under their names within ansible.utils.
func Tests() []*py.Def {
	test := func(name string, family int, holds func(b block) bool) *py.Def {
		def := py.Define(name, "", func(c *py.Call) (value.Value, error) {
			b, ok := parse(value.Str(c.Text()), family)
			return value.Bool(ok && strings.ContainsAny(c.Text(), ".:") && holds(b)), nil
		})
		def.IsTest = true
		return def
	}
	exact := func(b block) bool { return b.Addr() == b.network() }
	bare := func(holds func(netip.Addr) bool) func(block) bool {
		return func(b block) bool { return !b.masked && holds(b.Addr().Unmap()) }
	}
	mask := func(of func(block) netip.Addr) func(block) bool {
		return bare(func(a netip.Addr) bool {
			b, ok := parse(value.Str("0.0.0.0/"+a.String()), 4)
			return ok && b.Bits() > 0 && of(b) == a
		})
	}
	shared := netip.MustParsePrefix("100.64.0.0/10")
	return inCollection(
		test("ip", 0, exact), test("ipv4", 4, exact), test("ipv6", 6, exact),
		test("ip_address", 0, bare(netip.Addr.IsValid)), test("ipv4_address", 4, bare(netip.Addr.IsValid)), test("ipv6_address", 6, bare(netip.Addr.IsValid)),
		test("ipv4_netmask", 4, mask(block.netmask)), test("ipv4_hostmask", 4, mask(block.hostmask)),
		test("loopback", 0, bare(netip.Addr.IsLoopback)), test("multicast", 0, bare(netip.Addr.IsMulticast)),
		test("unspecified", 0, bare(netip.Addr.IsUnspecified)), test("public", 0, bare(isGlobal)),
		test("private", 0, bare(func(a netip.Addr) bool { return !isGlobal(a) && !shared.Contains(a) })),
	)
}
