// Package standing decides the gates of a published release.
//
// A Machine knows no clock, store or network. Each Step takes one Input, and gives the
// replies that follow from it and the parts of the state that have changed. The caller
// stores those in the transaction of the request, so a controller may be killed at any
// moment, and several controllers may take steps of one release in turn.
//
// # The rollout and later runs
//
// A host's first run of a release is part of the rollout. In it the gates make the host
// wait for its peers, so that the fleet does what ansible-playbook would: plays with serial
// go batch by batch, a run_once task runs on the first host, and hostvars shows what the
// peer has set by that point. In a later run a host waits only for a lease, a throttle or
// a delegate. It sees each peer as that was at the same place of its latest run.
//
// # Services
//
// A host that is in no run of the release serves delegations in a service: a second
// conversation, which may only attend. It needs no assignment, wave or lease.
//
// # A host's states
//
//	expected    It has not begun its first run. Peers wait for it, for at most WaitFor.
//	active      It is in a run. Peers wait for it while it goes on calling.
//	rolled out  Its first run has ended, or it was given up as absent. Nobody waits for it.
//
// A host that is rolled out is active again in each later run. In a play that goes by
// batches a host is first called into a batch, then enters, which takes a lease, and then
// leaves, which frees the lease. A host that misses its batch enters when a lease is free.
//
// # Invariants
//
//   - A play with serial never has more hosts in it than the size of its batch, counting those
//     in other releases of the assignment. A lease is freed by its host or by an operator,
//     and never by time.
//   - More failures than a play's limit halt the release, in any run. No host enters a play
//     then, but those that failed; their success ends the halt. Under any other halt no host
//     enters a play or starts a task at a gate.
//   - In the rollout, a run_once task runs once for each batch as it is written, in any waves.
//   - The control machine serves no play before it has run the earlier ones for localhost.
//   - A host never waits for one of a later wave or batch.
//   - A refused request changes nothing.
//   - Every change to a host's record is in that step's Output. A machine that has just
//     loaded the stored parts decides as one that has taken every step.
//   - A step costs what it changes, and not what the fleet measures. So waiting hosts are
//     kept in queues, of which a step looks only at the heads.
package standing
