package event

// Display holds the settings that shape a run's console output. Its zero value
// is Ansible's defaults.
type Display struct {
	Verbosity         int  `cbor:"1,keyasint,omitempty"`
	HideSkipped       bool `cbor:"2,keyasint,omitempty"`
	HideOK            bool `cbor:"3,keyasint,omitempty"`
	FailedToStderr    bool `cbor:"4,keyasint,omitempty"`
	YAML              bool `cbor:"5,keyasint,omitempty"` // results as YAML in place of JSON
	HideDeprecations  bool `cbor:"6,keyasint,omitempty"`
	CustomStats       bool `cbor:"7,keyasint,omitempty"`
	CheckMarkers      bool `cbor:"8,keyasint,omitempty"`
	TaskPathOnFailure bool `cbor:"9,keyasint,omitempty"`
	NoColour          bool `cbor:"10,keyasint,omitempty"`
	ForceColour       bool `cbor:"11,keyasint,omitempty"`
	DiffContext       *int `cbor:"12,keyasint,omitempty"` // nil for three lines
	Args              bool `cbor:"13,keyasint,omitempty"` // a task's arguments in its banner
}
