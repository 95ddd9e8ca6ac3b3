package executor

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"krikri/internal/ansible/hosts"
	"krikri/internal/ansible/transport"
	"krikri/internal/diag"
	"krikri/internal/system/hostnames"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// resolveLimit bounds the wait for a name server.
const resolveLimit = 10 * time.Second

// checkDestination returns an error unless a connection, with the variables that tell it
// where to go, leads to the host itself. The host's inventory variables say what does.
func (s *connectionSettings) checkDestination(connection, host string, inventory *value.Dict) error {
	if transport.IsLocal(connection) {
		return nil
	}
	var own string
	// No agent is enrolled as localhost, so nothing vouches for its connection.
	if !hosts.IsLocalhost(host) {
		own = s.inventoryText(inventory, magic.Overrides(play.Connection)[0])
	}
	if refusal := transport.Check(connection, own); refusal != nil {
		refusal.Origin = s.eval.task.Origin
		return refusal
	}

	names := slices.Concat(magic.AddressVars(), transport.TargetVars(connection))
	for _, name := range names {
		target, _ := s.variable([]string{name})
		if s.err != nil {
			return s.err
		}
		isInInventory := func(name string) bool { return s.inventoryText(inventory, name) == target }
		if target == "" || target == host || slices.ContainsFunc(names, isInInventory) || isThisMachine(target) {
			continue
		}
		return diag.Errorf(s.eval.task.Origin, "cannot run the task on %q: %s is not what the inventory gives %s, nor an address of that host", target, name, host).
			WithHelp("Enrol that machine and use delegate_to. If it is this very host, set %s in the inventory alone.", name)
	}
	return nil
}

// inventoryText renders a variable as the inventory has it. It is empty if that fails.
func (s *connectionSettings) inventoryText(inventory *value.Dict, name string) string {
	stored, ok := inventory.Get(name)
	if !ok {
		return ""
	}
	rendered, err := s.eval.contextWith(s.variables).Resolve(stored)
	if err != nil {
		return ""
	}
	return value.Text(rendered)
}

// isThisMachine reports whether another machine would reach this one by a name or an
// address. By a loopback address it would reach itself.
func isThisMachine(target string) bool {
	if name, err := os.Hostname(); err == nil && name == target {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), resolveLimit)
	defer cancel()
	// What cannot be resolved or listed is not shown to be this machine.
	addresses, _ := hostnames.Addresses(ctx, target)
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		if !ok || network.IP.IsLoopback() {
			return false
		}
		return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return network.IP.Equal(a.AsSlice()) })
	})
}
