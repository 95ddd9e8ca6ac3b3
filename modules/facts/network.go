package facts

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

// link is a network interface.
type link struct {
	name  string
	index int64
	facts *sdk.Dict
}

func network(p *probe) *sdk.Dict {
	names := slices.DeleteFunc(p.List("/sys/class/net"), func(name string) bool { return name == "bonding_masters" })
	links, ethtool := make([]link, len(names)), p.HasProgram("ethtool")
	var group errgroup.Group
	group.SetLimit(4)
	for i, name := range names {
		group.Go(func() error {
			links[i] = link{name, number(p.Read("/sys/class/net/" + name + "/ifindex")), p.linkFacts(name)}
			if ethtool {
				links[i].facts.Update(p.offloads(name))
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	slices.SortFunc(links, func(a, b link) int { return cmp.Compare(a.index, b.index) })
	all, interfaces := addresses(), sdk.NewDict()
	var v4, v6 []string
	for _, l := range links {
		interfaces.Set(l.name, l.facts)
		for _, a := range all {
			if a.index != l.index {
				continue
			}
			addAddress(interfaces, l, a)
			if ip := a.Addr(); ip.Is4() && !ip.IsLoopback() {
				v4 = append(v4, ip.String())
			} else if !ip.IsLoopback() {
				v6 = append(v6, ip.String())
			}
		}
	}
	facts := sdk.DictOf("interfaces", interfaces.Keys(), "all_ipv4_addresses", v4, "all_ipv6_addresses", v6,
		"default_ipv4", defaultRoute("8.8.8.8", links, all), "default_ipv6", defaultRoute("2404:6800:400a:800::1012", links, all),
		"locally_reachable_ips", sdk.DictOf("ipv4", localRoutes(unix.AF_INET), "ipv6", localRoutes(unix.AF_INET6)))
	for name, v := range interfaces.Named() {
		facts.Set(name, v)
	}
	return facts
}

func (a address) facts() *sdk.Dict {
	if a.Addr().Is6() {
		return sdk.DictOf("address", a.Addr().String(), "prefix", strconv.Itoa(a.Bits()), "scope", a.scope)
	}
	return sdk.DictOf("address", a.Addr().String(), "broadcast", a.broadcast, "netmask", net.IP(net.CIDRMask(a.Bits(), 32)).String(),
		"network", a.Masked().Addr().String(), "prefix", strconv.Itoa(a.Bits()))
}

// addAddress files an address under its interface. One with a label of its own,
// such as eth0:1, also makes an interface of that name.
func addAddress(interfaces *sdk.Dict, l link, a address) {
	appendTo := func(facts *sdk.Dict, key string) {
		held, _ := facts.Get(key)
		list, _ := held.(*sdk.List)
		facts.Set(key, sdk.NewList(append(list.Items(), a.facts())...))
	}
	if a.Addr().Is6() {
		appendTo(l.facts, "ipv6")
		return
	}
	label := strings.ReplaceAll(cmp.Or(a.label, l.name), ":", "_")
	if !interfaces.Has(label) {
		interfaces.Set(label, sdk.NewDict())
	}
	held, _ := interfaces.Get(label)
	if facts := held.(*sdk.Dict); a.secondary || facts.Has("ipv4") {
		appendTo(facts, "ipv4_secondaries")
	} else {
		facts.Set("ipv4", a.facts())
	}
	if a.secondary && label != l.name {
		appendTo(l.facts, "ipv4_secondaries")
	}
}

// defaultRoute describes the way to a public address, the one that Ansible asks about.
func defaultRoute(destination string, links []link, all []address) *sdk.Dict {
	r, facts := routeTo(netip.MustParseAddr(destination)), sdk.NewDict()
	i := slices.IndexFunc(links, func(l link) bool { return l.index == r.index })
	if i < 0 {
		return facts
	}
	if r.gateway.IsValid() {
		facts.Set("gateway", sdk.Str(r.gateway.String()))
	}
	facts.Set("interface", sdk.Str(links[i].name))
	for _, a := range all {
		owner := slices.IndexFunc(links, func(l link) bool { return l.index == a.index })
		if a.Addr() != r.source || owner < 0 {
			continue
		}
		facts.Update(a.facts())
		for _, key := range []string{"macaddress", "mtu", "type"} {
			v, ok := links[owner].facts.Get(key)
			facts.Set(key, sdk.Pick[sdk.Value](ok, v, sdk.Str("")))
		}
		if a.Addr().Is4() {
			facts.Set("alias", sdk.Str(a.label))
		}
	}
	return facts
}

func (p *probe) linkFacts(name string) *sdk.Dict {
	dir := "/sys/class/net/" + name + "/"
	entries := p.List(dir)
	read := func(file string) string { return p.Read(dir + file) }
	first := func(file string) string { return append(strings.Fields(read(file)), "")[0] }
	facts := sdk.DictOf("device", name)
	set := func(pairs ...any) { facts.Update(sdk.DictOf(pairs...)) }
	if mac := read("address"); mac != "" && mac != "00:00:00:00:00:00" {
		set("macaddress", mac)
	}
	kinds := map[string]string{"1": "ether", "32": "infiniband", "512": "ppp", "772": "loopback", "65534": "tunnel"}
	set("mtu", number(read("mtu")), "active", read("operstate") != "down", "type", cmp.Or(kinds[read("type")], "unknown"))
	if slices.Contains(entries, "device") {
		if module := p.Link(dir + "device/driver/module"); module != "" {
			set("module", module)
		}
		set("pciid", p.Link(dir+"device"))
	}
	if slices.Contains(entries, "bridge") {
		set("type", "bridge", "interfaces", p.List(dir+"brif"), "id", read("bridge/bridge_id"), "stp", read("bridge/stp_state") == "1")
	}
	if slices.Contains(entries, "bonding") {
		set("type", "bonding", "slaves", strings.Fields(read("bonding/slaves")), "mode", first("bonding/mode"),
			"miimon", first("bonding/miimon"), "lacp_rate", first("bonding/lacp_rate"))
		if primary := read("bonding/primary"); primary != "" {
			set("primary", primary, "all_slaves_active", read("bonding/all_slaves_active") == "1")
		}
	}
	if slices.Contains(entries, "bonding_slave") {
		set("perm_macaddress", read("bonding_slave/perm_hwaddr"))
	}
	if speed := read("speed"); speed != "" {
		set("speed", number(speed))
	}
	flags, _ := strconv.ParseUint(read("flags"), 0, 32)
	set("promisc", flags&unix.IFF_PROMISC != 0)
	return facts
}

// offloads asks ethtool, whose names for the features differ from the kernel's.
func (p *probe) offloads(name string) *sdk.Dict {
	facts := sdk.NewDict()
	if out, ok := p.output("ethtool", "-k", name); ok {
		features := map[string]string{}
		for feature, state := range colonPairs(out) {
			if state != "" {
				features[strings.ReplaceAll(feature, "-", "_")] = state
			}
		}
		facts.Set("features", sdk.ValueOf(features))
	}
	if out, ok := p.output("ethtool", "-T", name); ok {
		constants := func(prefix string) (names []string) {
			for _, rest := range strings.Split(out, prefix)[1:] {
				name, _, _ := strings.Cut(rest, ")")
				names = append(names, strings.ToLower(name))
			}
			return names
		}
		facts.Update(sdk.DictOf("timestamping", constants("SOF_TIMESTAMPING_"), "hw_timestamp_filters", constants("HWTSTAMP_FILTER_")))
		if index, err := strconv.Atoi(colonPairs(out)["PTP Hardware Clock"]); err == nil {
			facts.Set("phc_index", sdk.Int(index))
		}
	}
	return facts
}
