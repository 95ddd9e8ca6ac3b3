// Package gates is the core that the two kinds of gates share. A gate is a point in a
// run at which an agent must ask before it goes on; see protocol/gate for the messages.
//
// Package live answers the gates of play and exec, in the operator's process. Package
// standing answers those of a published release, in the controller. They differ in when
// a host must wait and in where their state is kept. All else is here:
//
//   - Rights cuts a request down to what its host may do to others.
//   - Values keeps what a host's peers can read of it.
//   - Conversation and Delegations carry a delegated task to its delegate and back.
//   - Batch keeps hosts in step, as Ansible's strategies do.
//
// Nothing here knows a clock, a store or a network, and all state is plain data.
//
// # A conversation
//
// A conversation with a host is in one of three states:
//
//	working   The host has had its answer, and runs its own tasks.
//	waiting   The host has asked, and has no answer yet.
//	serving   The host has asked, and runs another host's task before it gets its answer.
//
// A request leads from working to waiting, and its answer leads back. A queued delegation
// leads from waiting to serving, and its result leads back.
//
// # A member of a batch
//
// A member starts Busy. When it asks to run a task it is Waiting. Once no member is Busy,
// Queued or Running, those that have come least far are Queued, and each is Running as soon
// as a fork is free. If one host runs the task for all, the others are Following instead. A
// member that has included something is Ranking until all have. It ends as Left.
//
// # Invariants
//
//   - Each request gets one answer, and a host that waits serves delegations first. So two
//     hosts that delegate to each other cannot deadlock.
//   - A delegation is handed out at most once. Its result, or the reason why there is none,
//     goes only to the request that asked for it.
//   - A host speaks only for itself, and its text reaches other hosts as data. The one
//     exception is a temporary agent, which shares the operator's machine and user.
//   - No member of a batch starts a task before the others have ended the one before it,
//     unless the batch is Free.
package gates
