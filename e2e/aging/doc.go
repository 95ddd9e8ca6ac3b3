// Package aging puts a published release through seeded bad luck, and checks that its
// later runs are as safe as its first.
//
//	go test ./e2e/aging -v -seeds 1-3000 -timeout 4h
//
// A seed chooses a fleet of two to four hosts, and the serial and max_fail_percentage of a
// playbook that has a handler, a check, a run_once task and a rolling deploy. After the rollout
// come five rounds, in each of which the hosts that are present run together. Before a round,
// files may drift, a configuration or a build may go bad, tasks may fail, agents may be killed in
// a task, hosts and the controller may be away, and the operator may publish, with --limit or
// waves, halt, resume or roll back. Then the faults end.
//
// The tasks write what they do to one log. From that and from the command hosts, these must hold:
//
//   - The deploy never has more hosts in it than its batch, and no more break in a row than its limit allows.
//   - Each change is followed by its handler, and each migration by each host's reaction. Only a kill repeats one.
//   - No handler runs on a configuration that fails its check.
//   - Once the faults end, the fleet converges, or else shows a halt or a hold with its cause, and converges after resume.
//   - No host is shown as converged unless its latest run has come to the playbook's end.
package aging
