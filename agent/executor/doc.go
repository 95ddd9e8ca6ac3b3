// Package executor runs compiled plays on one host.
//
// # Parties
//
// The runner gives an [Executor] a release and a [Config] of small interfaces: the
// modules, a sink for events, a journal, a backlog of handlers, and the fleet. The
// executor keeps the stack, scopes, variables, loops, retries and handlers. What a task
// does is in package actions, and all that concerns other hosts is in package peers. So
// the executor does not know how its run was started, or who else takes part.
//
// Its types form layers, each of which uses only those before it:
//
//	output, valueStore, templates   What a run prints, has set, and renders with.
//	scope, hostVariables, playVariables   What stands around a task, and which variables it sees.
//	evaluation   One task's keywords and arguments, on one host.
//	connection, actionRun, attempt, loop   Running one task, with its retries and items.
//	stack, handlers, pendingHandlers   Where a play is, and what has been notified.
//	playRun, stepRun   One play, and one task from its banner to its result.
//
// # States
//
// The executor is a loop over an explicit stack of frames, so nesting cannot exhaust the
// call stack. Each [Executor.Step] starts in one of three states:
//
//	between plays   It asks the fleet for the next play, and enters it or ends the run.
//	between tasks   It finds the next task, waits at its gate, and runs it or leaves the play.
//	within a task   Only after Restore. The task goes on if it may run again, and fails if not.
//
// While the run waits at a gate, the fleet may have it run another host's task. Its own
// play is set aside for that time; see proxy.go.
//
// # Invariants
//
//   - [Executor.State] holds the whole run in any of the three states. Everything else is
//     derived from it and from the release.
//   - Before a task's first change, the journal has its position and what it would notify.
//   - A notified handler either runs, is dropped by a meta task, or goes to the [Backlog].
//   - A task's variables are layers that are consulted in order, never a merged copy.
//   - A failure of a task is a result. An error ends the run.
//   - Passing one of the [Limits] is a failure of a task, so rescue and always parts run.
package executor
