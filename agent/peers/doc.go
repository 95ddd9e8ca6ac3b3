// Package peers is a run's one interface to the rest of the fleet. The executor says
// what it needs, and never learns how the run was started or who answers.
//
// # Parties
//
// The runner picks one of six constructors. Each returns a [Fleet], whose small
// interfaces the executor calls. The fleet calls back through [Run].
//
//	[Ungated]     A standing release with no gates. It asks nothing.
//	[Standing]    A standing release whose gates the controller keeps. While the
//	              controller is away, a [Cache] of its last answers stands in.
//	[Serving]     A standing release that the host does not run, but serves delegations of.
//	[AirGapped]   A standing release with gates, on a host that never connects.
//	[Live]        An enrolled host under play. Every task is a gate.
//	[Temporary]   An agent that play starts on the operator's machine, to stand in for a
//	              host that is not enrolled.
//
// All six share the [View] of the fleet and the [News] for the next request. Package
// delegation holds both ends of delegate_to. The messages are those of protocol/gate.
//
// Each also gives the run its control machine; control.go says who answers what.
//
// # Trust
//
// Every decision of trust is in trust.go, which has two policies. An enrolled host takes
// whatever another host or the controller sends as data, and only as far as its signed
// release grants; it sends only what the release reads. A temporary agent trusts the
// operator's process, but not an enrolled host that delegates to it.
//
// # States
//
// A run is in one of three states:
//
//	working   It runs its own tasks, and its news piles up.
//	waiting   It has sent a question with all of its news, and has no answer yet.
//	serving   It waits, and meanwhile runs a task that another host has delegated.
//
// A question leads from working to waiting, and its answer leads back. A delegation leads
// from waiting to serving, and the same question is then sent again with the result.
//
// # Invariants
//
//   - Each piece of news is sent once, with the next question.
//   - Everything in a reply passes the trust policy before the view or the run sees it.
//   - Without a controller, a run takes values from the cache, and stops with [Held]
//     wherever it would have to be kept in step with other hosts.
//   - All that a run needs of this package after a crash is in [Progress] and [State].
package peers
