// Package control is the control machine as templates and actions meet it: its files, its
// environment and its home folders. In Ansible that is the machine that runs
// ansible-playbook. Here it is often another than the one that evaluates a task.
//
// A [Machine] answers from this machine what its [Link] says that this machine holds, which
// is usually the project. For all else it puts a [Query] to the link. With no link, this
// machine is the control machine.
//
// Each query comes with the function that performs it. So whoever answers a query, be it the
// publisher or another agent, first comes to that query by running the same code. It
// never acts on the text of a query that it has been sent.
//
// # Paths
//
// The methods of a Machine take paths as a run sees them, where the project lies under the
// root of a release. A query or an answer has the publisher's paths, and so reads the same
// on every machine.
//
// # Invariants
//
//   - What cannot be known is an error of kind diag.Withheld. It never reads as missing.
//   - What comes from outside the project is secret, unless it is sure to be harmless.
package control
