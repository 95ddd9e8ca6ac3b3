// Package conformance compares the programs with answers that were recorded from
// ansible-core 2.19.3.
//
// # A case
//
// A case is a txtar archive: a comment, site.yml and any other files. inventory
// defaults to one local host, args holds further flags, setup.sh runs before the
// playbook and state.sh after it. want/ holds the exit code, both streams and the
// output of state.sh. A comment line "needs: host" runs the case in a test host,
// and "needs: host offline" in one with no network.
//
// The outcome of a run is its banners, each status with its debug output or its
// failure's message, the recap, the exit code and the end state. A host's part is
// its own share of those, and the exit code of its agent.
//
// # Three ways
//
// Every case runs under local play, and every playbook case in two more ways.
// Each way has one or more checks.
//
// TestPlay runs a case as it was recorded.
//
//   - local wants the recorded bytes, or for a case in worded-otherwise.txt the
//     recorded outcome less the failures' messages.
//
// TestPlayOnEnrolledHosts runs play against a real controller, with an agent
// watching for each host.
//
//   - play wants the recorded outcome.
//
// TestPublish publishes a case with no flag but its own, and runs the agents twice.
//
//   - refusal wants publish to refuse where it should, and to name the cause or
//     the flag. Only then is that flag given.
//   - publish starts all agents together, and wants the recorded outcome of a
//     single host, or each host's part and the end state.
//   - second-run wants the same of the second of two local plays in one folder.
//     The agents take turns, unless they delegate to each other.
//   - reads wants each file and variable that local play reads for a host to be
//     in the release that the host has installed. Files are observed by their
//     access times, in a copy of the project that is one agent's alone. Variables
//     are observed through KRIKRI_TRACE_VARIABLES.
//
// # Enrolled hosts
//
// Ansible recorded the cases with its own machine as every host. On enrolled hosts
// each local connection becomes ssh, and each "{{ playbook_dir }}" becomes a folder
// of the hosts', where state.sh then runs. An agent has a home, a working folder
// and an environment of its own, and finds the project's folder empty. That takes
// a mount namespace, and so root or user namespaces.
//
// # Exceptions
//
// No case is left out. testdata/enrolled.yml says where another outcome is right,
// such as a refusal, and why. testdata/failing.txt lists the checks that fail
// because Krikri is wrong; the test fails if one of them passes, and with -v it
// shows how each fails.
//
// Under -short each way runs a small sample of the cases.
package conformance
