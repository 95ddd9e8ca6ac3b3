package operator

import (
	"krikri/protocol/release"
	"krikri/protocol/seal"
	"krikri/protocol/wire"
)

// PartKind is what a part of a release is.
type PartKind string

// The kinds of part.
const (
	PlayPart     PartKind = "play"
	TasksPart    PartKind = "tasks" // a file of tasks or handlers, or a role's metadata
	VariablePart PartKind = "variable"
	FilePart     PartKind = "file"
	SettingPart  PartKind = "setting"
)

// Part names one thing that a host receives.
type Part struct {
	Kind PartKind `cbor:"1,keyasint" json:"kind"`
	Name string   `cbor:"2,keyasint" json:"name"`
}

// Print is a part, with a digest of what it means. The controller is sent prints, and
// never sends one: a weak secret could be guessed from it.
type Print struct {
	Part   Part        `cbor:"1,keyasint"`
	Digest seal.Digest `cbor:"2,keyasint"`
}

// Draft is the prints of a release that is not published.
type Draft struct {
	Slot    release.Slot `cbor:"1,keyasint"`
	Bundles [][]Print    `cbor:"2,keyasint,omitempty"`
	Shares  []DraftShare `cbor:"3,keyasint,omitempty"`
	Intent  Intent       `cbor:"4,keyasint,omitzero"`
}

// Format frames a draft.
func (*Draft) Format() wire.Format { return wire.Format{Name: "draft", Version: 1} }

// DraftShare is what one host or pool would receive.
type DraftShare struct {
	Host    string  `cbor:"1,keyasint"`
	Bundles []int   `cbor:"2,keyasint,omitempty"`
	Own     []Print `cbor:"3,keyasint,omitempty"`
	// OnlyServes is as in Share.
	OnlyServes bool `cbor:"4,keyasint,omitempty"`
}

// Verb is what would happen to a part.
type Verb string

// The verbs.
const (
	Added   Verb = "added"
	Altered Verb = "changed"
	Removed Verb = "removed"
)

// Change is one difference between what a host has and what it would receive.
type Change struct {
	Part
	Verb Verb `json:"change"`
}

// Difference is the changes that some hosts or pools have in common.
type Difference struct {
	Hosts   []string `json:"hosts"`
	Changes []Change `json:"changes"`
}

// Preview is what publishing a draft would do. It holds names, and no value.
type Preview struct {
	New       []string     `json:"new"` // these have no release of the assignment yet
	Changed   []Difference `json:"changed"`
	Unchanged []string     `json:"unchanged"`
	// Withdrawn is as in Published.
	Withdrawn []string `json:"withdrawn"`
	// Refusal is the message with which the publish would be refused, if it would.
	Refusal string `json:"refusal,omitempty"`
}
