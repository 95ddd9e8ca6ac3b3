// Package conformance compares the programs with answers that were recorded from
// ansible-core 2.19.3.
//
// A case is a txtar archive: a comment, site.yml and any other files. inventory
// defaults to one local host, args holds further flags, setup.sh runs before the
// playbook and state.sh after it. want/ holds the exit code, both streams and the
// output of state.sh. A comment line "needs: host" runs the case in a test host,
// and "needs: host offline" in one with no network.
package conformance
