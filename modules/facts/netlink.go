package facts

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// routing is an address or route, as the kernel reports it.
type routing struct {
	header     []byte
	attributes map[uint16][]byte
}

func (r routing) address(attribute uint16) netip.Addr {
	address, _ := netip.AddrFromSlice(r.attributes[attribute])
	return address
}

// askKernel sends one routing request and returns the answers, or none if it fails.
func askKernel(kind, flags uint16, body []byte) []routing {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	// Where it is known, this filters a dump in the kernel: a router has a million routes.
	_ = unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_GET_STRICT_CHK, 1)
	request, _ := binary.Append(nil, binary.NativeEndian,
		unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(body)), Type: kind, Flags: unix.NLM_F_REQUEST | flags, Seq: 1})
	if unix.Sendto(fd, append(request, body...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}) != nil {
		return nil
	}
	var answers []routing
	for buffer := make([]byte, 32<<10); ; {
		n, err := unix.Read(fd, buffer)
		if err == unix.EINTR { //nolint:errorlint // a bare error number
			continue
		}
		messages, _ := syscall.ParseNetlinkMessage(slices.Clone(buffer[:max(n, 0)]))
		for _, message := range messages {
			attributes, err := syscall.ParseNetlinkRouteAttr(&message)
			if err != nil { // the end of a dump, or an error
				return answers
			}
			answer := routing{message.Data, map[uint16][]byte{}}
			for _, a := range attributes {
				answer.attributes[a.Attr.Type] = a.Value
			}
			answers = append(answers, answer)
		}
		if len(messages) == 0 || flags&unix.NLM_F_DUMP == 0 {
			return answers
		}
	}
}

// address is an IP address of an interface.
type address struct {
	netip.Prefix
	index            int64
	broadcast, label string
	scope            string
	secondary        bool
}

func addresses() []address {
	var all []address
	for _, r := range askKernel(unix.RTM_GETADDR, unix.NLM_F_DUMP, make([]byte, unix.SizeofIfAddrmsg)) {
		ip := r.address(unix.IFA_LOCAL)
		if !ip.IsValid() {
			ip = r.address(unix.IFA_ADDRESS)
		}
		a := address{
			Prefix: netip.PrefixFrom(ip, int(r.header[1])), index: int64(binary.NativeEndian.Uint32(r.header[4:])),
			label: unix.ByteSliceToString(r.attributes[unix.IFA_LABEL]), secondary: r.header[2]&unix.IFA_F_SECONDARY != 0,
			scope: map[byte]string{unix.RT_SCOPE_UNIVERSE: "global", unix.RT_SCOPE_SITE: "site", unix.RT_SCOPE_LINK: "link", unix.RT_SCOPE_HOST: "host"}[r.header[3]],
		}
		if broadcast := r.address(unix.IFA_BROADCAST); broadcast.IsValid() {
			a.broadcast = broadcast.String()
		}
		if a.IsValid() {
			all = append(all, a)
		}
	}
	return all
}

// route is the way out of the host.
type route struct {
	index           int64
	source, gateway netip.Addr
}

// routeTo asks which way a packet would go. None is sent.
func routeTo(destination netip.Addr) route {
	raw := destination.AsSlice()
	body := make([]byte, unix.SizeofRtMsg)
	body[0], body[1] = unix.AF_INET6, byte(destination.BitLen())
	if destination.Is4() {
		body[0] = unix.AF_INET
	}
	body, _ = binary.Append(body, binary.NativeEndian, unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(raw)), Type: unix.RTA_DST})
	for _, r := range askKernel(unix.RTM_GETROUTE, 0, append(body, raw...)) {
		if out := r.attributes[unix.RTA_OIF]; len(out) == 4 {
			return route{int64(binary.NativeEndian.Uint32(out)), r.address(unix.RTA_PREFSRC), r.address(unix.RTA_GATEWAY)}
		}
	}
	return route{}
}

// localRoutes lists the addresses and ranges that the host takes as its own.
func localRoutes(family byte) []string {
	body := make([]byte, unix.SizeofRtMsg)
	body[0], body[4] = family, unix.RT_TABLE_LOCAL
	var local []string
	for _, r := range askKernel(unix.RTM_GETROUTE, unix.NLM_F_DUMP, body) {
		prefix := netip.PrefixFrom(r.address(unix.RTA_DST), int(r.header[1]))
		text := prefix.String()
		if prefix.IsSingleIP() {
			text = prefix.Addr().String()
		}
		if r.header[4] == unix.RT_TABLE_LOCAL && r.header[7] == unix.RTN_LOCAL && prefix.IsValid() && !slices.Contains(local, text) {
			local = append(local, text)
		}
	}
	return local
}
