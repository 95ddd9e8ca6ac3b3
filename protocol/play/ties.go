package play

// Ties says what a task has to do with other hosts, and so where the hosts of a standing
// release must tell each other how far they have come.
type Ties uint16

// The ties. They add up, and their numbers are stored.
const (
	// ReadsValues is for a task that reads what other hosts learn or set as they run.
	ReadsValues Ties = 1 << iota
	// DelegateReadsValues is added if another machine evaluates that task.
	DelegateReadsValues
	// ReadsGroups is for a task that reads what add_host or group_by has changed.
	ReadsGroups
	// ReadsPlayHosts is for a task that reads which hosts are still in the play.
	ReadsPlayHosts
	// ActsOnPeers is for a task that runs on another host, or sets that host's variables.
	ActsOnPeers
	// ClearsErrors is for meta: clear_host_errors.
	ClearsErrors
	// HoldsTies is for a block, import, include or role in which a task has ties.
	HoldsTies
	// HandlersHaveTies is for the root of a play in which a handler has them.
	HandlersHaveTies
	// Marked is set in Fleet.Ties by a publisher that marks ties. Without it, hosts share
	// their values with no moments.
	Marked
)

// Has reports whether t includes any of some.
func (t Ties) Has(some Ties) bool { return t&some != 0 }
