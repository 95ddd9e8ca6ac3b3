package network

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/system/hostnames"
	"krikri/modules/sdk"
)

func (w *waiter) resolve(hosts ...string) (addresses []netip.Addr, err error) {
	for _, host := range hosts {
		found, err := hostnames.Addresses(w, host)
		if err != nil {
			return nil, sdk.Failf("cannot resolve %q: %v", host, err)
		}
		addresses = append(addresses, found...)
	}
	return addresses, nil
}

func (w *waiter) drained() (bool, error) {
	own, err := w.resolve(w.Host)
	excluded, excludedErr := w.resolve(w.ExcludeHosts...)
	if err = cmp.Or(err, excludedErr); err != nil {
		return false, err
	}
	v4, err := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6")
	for line := range strings.Lines(string(v4) + string(v6)) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		state, _ := strconv.ParseInt(fields[3], 16, 0)
		local, peer := socketAddress(fields[1]), socketAddress(fields[2])
		if int(local.Port()) == *w.Port && !slices.Contains(excluded, peer.Addr()) &&
			slices.ContainsFunc(w.ActiveStates, func(name string) bool { return tcpState(name) == int(state) }) &&
			slices.ContainsFunc(own, func(a netip.Addr) bool { return a.IsUnspecified() || a == local.Addr() }) {
			return false, nil
		}
	}
	return err == nil, err
}

// socketAddress reads the kernel's spelling: words of the address in the machine's byte order, and the port, in hex.
func socketAddress(text string) netip.AddrPort {
	words, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(words)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}
