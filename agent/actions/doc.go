// Package actions holds every built-in action. An action is the part of a task that
// runs in the agent. Some run in place of a module, as debug and set_fact do. Others
// run before one: they find a source file, render a template or choose a package manager.
//
// # Parties
//
// The executor renders a task's arguments, looks the module up with [For], and calls the
// [Action] with a [Task]. A module that has no action is called directly. The action
// reaches modules and variables through [Run], and the rest of the play through [Play].
// It knows nothing of the stack, of loops and retries, or of other hosts.
//
// An action's options are a struct with tagged fields, which [withOptions] fills in
// from the arguments. What must be known of a module before it runs is not here but in
// protocol/catalog, since the publisher needs it too.
//
// An action plugin is a project's own action, written in Python. It runs in
// internal/ansible/helper, and its calls come back through the files plugin*.go.
//
// # States
//
// An action keeps nothing from one call to the next. The exception is reboot, whose task
// outlives the agent's process. It is in one of two states, which [Reboots] stores:
//
//	not started   The action takes the host down, once the run is saved.
//	started       The action waits until the host has a new boot id and is well.
//
// # Invariants
//
//   - A failure that Ansible's action returns is a failed result, which can be retried.
//     One that it raises is an error, which cannot.
//   - An action stores no variable itself. It returns them as ansible_facts.
//   - A module can read only those files of the agent's that the task names.
package actions
