// Package callbacks tells a project's callback plugins what happens in a run, on the
// operator's machine.
//
// A Dispatcher turns the hosts' events into the calls that Ansible makes of a callback. The
// stdout callback gets each call first, and the default one is the console. Six callbacks are
// native: minimal, oneline, json, junit, timer and profile_tasks. All others run in one Python
// process, in which the operator's own ansible-core loads, configures and calls them. That
// process is started only if the project has or enables such a plugin.
//
// The run waits for each call, so that what a callback prints stands in its place. A process that
// hangs or dies is given up with a warning, and the console takes over if it was printing the run.
package callbacks
