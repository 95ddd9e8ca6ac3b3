// Package delegation holds both ends of delegate_to between two agents, and both ends of
// what a host wants from a live control machine: the answer to a query, or a file.
//
// # Parties
//
// The requester is the host whose task it is. Its [Requester] names the task, and sends
// the facts and results that the task reads. The delegate is the host that runs the task.
// Its [Delegate] evaluates the task again from its own release, as the requester, through
// an [Executor]. Package peers carries the messages, and decides as their [Policy] how far
// a host is trusted.
//
// # The delegate's checks
//
// A requester that is bound by a play.Grant may be lying. The delegate refuses it at the
// first of these that fails:
//
//  1. The release lets that requester delegate that task here.
//  2. The values that it brings are within the grant.
//  3. The blocks, roles and includes that it names lead to the task, and tags select the task.
//  4. The loop's item is one that the delegate's own evaluation of the loop gives.
//  5. The task's when holds.
//  6. The task's delegate_to names this host. For a transfer, the release marks the task for one.
//
// The delegate evaluates the loop, the conditions and delegate_to with the requester's seed for
// chance, and with its time if that is near the present. The task's arguments get neither.
//
// A requester with no grant shares the delegate's machine and user. It is taken at its word
// on its values, its items, its conditions, and what its includes brought in.
//
// # Queries
//
// A query passes the first four checks. The control machine then explores the task: it
// evaluates all that the requester can have evaluated, and runs nothing. It answers only a
// query that it comes to itself, and performs no other that acts. For those the requester
// brings its earlier answers, which are signed. It brings them to any other delegate too,
// since that one cannot ask while it serves.
//
// # States
//
// A delegate keeps nothing between two delegations, but for the variables that each
// requester's include_vars has read there, and one staged file for each. That file is made by the piece at offset zero, and is removed after the
// last piece, or by [Delegate.Close].
//
// # Invariants
//
//   - The text of a task, and of all that leads to it, comes from the delegate's own release.
//   - What a requester brings and what a delegate answers is data, and is never rendered.
//   - Which file is transferred follows from the task as the delegate renders it.
package delegation
