// Package generated makes small Ansible projects from seeds, and wants each to mean
// on enrolled hosts what it means under local play.
//
//	go test ./e2e/generated -run TestSeeds -v -seeds 1-3000 -timeout 2h -save /tmp/cases
//	go test ./e2e/generated -run TestSeeds -v -seed 17 -ways publish -keep
//	go test ./e2e/generated -run TestCase -v -case /tmp/cases/publish-17.txtar
//
// # Projects
//
// Generate makes a Project of two to five hosts, and Render turns that into a Case,
// which is files. Its tasks write what they see to records, and the first write of a
// record stays. A project has one right outcome, whatever the order of Ansible's
// threads. At most one host fails for good, and never a whole batch.
//
// # Ways
//
// The reference is local play. A Bench compares the records and the exit code of each
// way with it:
//
//   - publish starts the agents in a seeded order, some of them late. It may instead
//     refuse, with a cause, for up to a tenth of the projects.
//   - later follows a rollout that was right. It removes the records, and runs each
//     agent again. A host that has failed still owes its handlers, so their records end
//     in ".first", and are not compared.
//   - play runs on agents that watch.
//   - ansible is the real ansible-playbook, and so checks the reference.
//
// The flags are the defaults, with two exceptions: --every where publish asks for consent to
// repeat, and --include for a vaulted file whose name rests on a fact.
//
// One fleet serves many projects, each under an assignment name of its own. An agent
// cannot see the project, nor the operator's home or environment.
//
// # Failures
//
// Failures are grouped by way and symptom. Shrink makes the first of each group
// small. It is shown as a txtar archive, in which failure/ holds the records that
// differ and the way's output. The flag -case runs such an archive again.
package generated
