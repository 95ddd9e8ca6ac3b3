// Package exitcode holds the exit codes of both programs, which are ansible-playbook's.
package exitcode

import "krikri/internal/diag"

const (
	// Error is for any error that has no code of its own.
	Error = 1
	// Failed is for a run in which a host failed.
	Failed = 2
	// Unreachable is for a run in which a host was unreachable, or was held at a gate.
	Unreachable = 4
	// Parse is for a malformed project. Ansible gives it the same number as Unreachable.
	Parse = 4
	// Usage is for a wrong command line.
	Usage = 5
	// Interrupted is for a command or a run that a signal stopped.
	Interrupted = 99
)

// OfError returns the code with which an error ends a program.
func OfError(err error) int {
	switch {
	case diag.Is(err, diag.Parse):
		return Parse
	case diag.Is(err, diag.Usage):
		return Usage
	}
	return Error
}

// OfHosts returns the code of a run by what has become of its hosts. As in Ansible, an
// unreachable host counts for more than a failed one.
func OfHosts(failed, unreachable bool) int {
	switch {
	case unreachable:
		return Unreachable
	case failed:
		return Failed
	}
	return 0
}
