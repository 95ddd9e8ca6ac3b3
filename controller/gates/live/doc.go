// Package live answers the gates of play and exec, which run a playbook once, now, in
// Ansible's order. Every task is a gate, so the hosts go in step.
//
// It runs in the operator's process, and keeps its state in memory only. It chooses each
// play and batch, keeps the inventory and the compiler alive for the hosts, and prints their
// results in inventory order. Package relay carries the requests and replies.
//
// # A host's states
//
//	invited    Its agent has been called, and has not asked anything yet.
//	idle       It has asked which play is next, and serves delegations meanwhile.
//	in a play  It is a member of the current batch. When it leaves, it is idle again.
//	dismissed  It has been told that the run is over.
//	gone       Its agent did not come, fell silent or was refused. It is unreachable.
//
// # Invariants
//
//   - A temporary agent runs on this machine as the operator, and is trusted. Each request of
//     an enrolled host passes gates.Rights first, and one that is refused makes the host gone.
//   - Only a temporary agent is sent other hosts' inventory variables, or anything that it
//     asks to load from the project.
//   - Each reply brings its host up to date with the play's hosts and the inventory.
//   - The results of a task are printed in inventory order, whichever host ends it first.
//   - An enrolled host's prompt is shown only while the host is in a task that can ask it.
//     While the operator is asked, the run prints and answers nothing else.
package live
