package operator

// Intent is what a publisher tells of a standing release, so that the controller can judge
// whether it is meant to replace what its hosts have.
type Intent struct {
	// Source is nil if the playbook is not known.
	Source *Source `cbor:"1,keyasint,omitempty"`
	// Named is set if the operator has chosen the assignment's name.
	Named bool `cbor:"2,keyasint,omitempty"`
	// ReplaceInventory lets a release with no inventory replace one that was made from an inventory.
	ReplaceInventory bool `cbor:"3,keyasint,omitempty"`
	// ReplaceOnce lets the release replace one for a single run that a host has yet to have.
	ReplaceOnce bool `cbor:"4,keyasint,omitempty"`
	// Idle names the hosts and pools that are in the inventory and the limit, and in no play.
	Idle []string `cbor:"5,keyasint,omitempty"`
}

// Source tells the playbook of a release from others that have the same file name.
type Source struct {
	// File is the playbook's absolute path on the publisher's machine, with no link in it.
	File string `cbor:"1,keyasint" json:"file"`
	// Top is the project's folder there, and Path leads from that to the playbook.
	Top  string `cbor:"2,keyasint" json:"top"`
	Path string `cbor:"3,keyasint" json:"path"`
	// Marked is set if .git or ansible.cfg marks Top, so that Path is the same in every copy of the project.
	Marked bool `cbor:"4,keyasint,omitempty" json:"marked,omitempty"`
	// Outline holds a checksum for each play, role and task that the playbook itself names, in rising order.
	Outline []uint32 `cbor:"5,keyasint,omitempty" json:"outline,omitempty"`
}
