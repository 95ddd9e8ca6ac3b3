// Package hostnames resolves the names of hosts as the machine's other programs do.
//
// A static program cannot load the sources that nsswitch.conf lists, such as myhostname, mdns or
// ldap, and Go's resolver keeps /etc/hosts for some seconds after a task has changed it. So the
// package asks getent, and Go's resolver only for what getent has no answer to.
package hostnames

import (
	"context"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// getentLimit bounds the wait for a source that does not answer.
const getentLimit = 30 * time.Second

// Addresses returns the addresses of a name, the preferred one first. An address stands for
// itself. The list is not empty unless there is an error, which is Go's resolver's.
func Addresses(ctx context.Context, name string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{address.Unmap()}, nil
	}
	// getent leaves out a family of addresses that only the loopback interface has.
	if name == "localhost" {
		if addresses, err := fromGo(ctx, name); err == nil {
			return addresses, nil
		}
	}
	var addresses []netip.Addr
	for _, row := range getent(ctx, "ahosts", name) {
		address, err := netip.ParseAddr(row[0])
		if err == nil && !slices.Contains(addresses, address.Unmap()) {
			addresses = append(addresses, address.Unmap())
		}
	}
	if len(addresses) == 0 {
		return fromGo(ctx, name)
	}
	return addresses, nil
}

func fromGo(ctx context.Context, name string) ([]netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	return addresses, err
}

// Names returns the names of an address, the canonical one first.
func Names(ctx context.Context, address netip.Addr) []string {
	if rows := getent(ctx, "hosts", address.String()); len(rows) > 0 {
		return rows[0][1:]
	}
	names, _ := net.DefaultResolver.LookupAddr(ctx, address.String())
	return names
}

// getent returns the words of each line that a database has for a key.
func getent(ctx context.Context, database, key string) (rows [][]string) {
	// With such a key, getent would list the whole database or read an option.
	if key == "" || strings.HasPrefix(key, "-") {
		return nil
	}
	program, err := exec.LookPath("getent")
	if err != nil {
		program = "/usr/bin/getent"
	}
	ctx, cancel := context.WithTimeout(ctx, getentLimit)
	defer cancel()
	out, err := exec.CommandContext(ctx, program, database, key).Output()
	if err != nil {
		return nil
	}
	for line := range strings.Lines(string(out)) {
		if row := strings.Fields(line); len(row) > 0 {
			rows = append(rows, row)
		}
	}
	return rows
}

// Dial connects to a socket's path, or else to the first of a host's addresses that answers.
// Each address has timeout to do so, unless that is zero.
func Dial(ctx context.Context, network, address string, timeout time.Duration) (conn net.Conn, err error) {
	dialer := net.Dialer{Timeout: timeout}
	host, port, _ := net.SplitHostPort(address)
	if network == "unix" || host == "" {
		return dialer.DialContext(ctx, network, address)
	}
	addresses, err := Addresses(ctx, host)
	for _, candidate := range addresses {
		conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(candidate.String(), port))
		if err == nil {
			break
		}
	}
	return conn, err
}
