package store

// Setting names one text about the whole fleet.
type Setting string

// The settings.
const (
	FleetID  Setting = "fleet"     // ties the store to its keys
	URL      Setting = "url"       // at which hosts reach the controller
	GivenURL Setting = "given_url" // the last that an operator chose
	// SealKey is the public half of the key under which the store's secrets are sealed.
	SealKey Setting = "seal_key"
	// Authority is the certificate authority since it was last replaced, sealed, for
	// the other controllers to follow.
	Authority Setting = "authority"
)

// Get returns a setting, or "".
func (s Settings) Get(name Setting) (value string) {
	s.tx.row(`SELECT value FROM settings WHERE name = $1`, args{name}, &value)
	return value
}

// Set changes a setting.
func (s Settings) Set(name Setting, value string) {
	s.tx.exec(`INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}

// Counter names a number that only rises.
type Counter string

// The counters.
const (
	Sequence Counter = "sequence" // the last release number given out
	// Generation rises with each change that may alter a host's orders, so that a
	// server notices what another process did.
	Generation Counter = "generation"
	Enrolments Counter = "enrolments"
	// InventoryChanges rises whenever what a host's group_by or add_host has done differs from before.
	InventoryChanges Counter = "inventory changes"
	activityEntry    Counter = "audit"
)

// Get returns a counter.
func (s Counters) Get(name Counter) (value int64) {
	s.tx.row(`SELECT value FROM counters WHERE name = $1`, args{name}, &value)
	return value
}

// Advance adds to a counter, and returns it.
func (s Counters) Advance(name Counter, by int64) (value int64) {
	s.tx.row(`INSERT INTO counters VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = counters.value + $2 RETURNING value`, args{name, by}, &value)
	return value
}
