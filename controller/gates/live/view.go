package live

import (
	"slices"

	"krikri/protocol/gate"
)

// fleetView is the fleet as the hosts' variables are to show it.
type fleetView struct {
	gate.View
	// changes holds all that tasks have done to the inventory.
	changes []gate.InventoryChange
	// These count the changes to the view and to the inventory, so that each host is told of them once.
	viewVersion, inventoryVersion int
}

func (f *fleetView) beginBatch(names []string, isOut func(host string) bool) {
	f.Batch = names
	f.Out = slices.DeleteFunc(slices.Clone(f.All), func(name string) bool { return !isOut(name) })
	f.viewVersion++
}

// putOut takes a host out of ansible_play_hosts.
func (f *fleetView) putOut(name string) {
	if !slices.Contains(f.Out, name) {
		f.Out = append(slices.Clip(f.Out), name)
		f.viewVersion++
	}
}

// add puts a host that add_host has made into ansible_play_hosts_all.
func (f *fleetView) add(name string) {
	f.All = append(slices.Clip(f.All), name)
	f.viewVersion++
}
