// Package secrets checks on enrolled hosts that a secret goes only to the hosts that can use it,
// and that nothing which is stored shows it.
//
//	go test ./e2e/secrets -run TestSeeds -seeds 1-1000 -timeout 1h
//
// A seed makes a project for three hosts. Each of its secrets comes from one source, such as a
// vault or a lookup, and has a marker as its value: a random text that occurs nowhere else.
// Up to two plays read each secret and write it to a file, and later tasks try to show it.
// After a publish and two runs of each agent, these must hold:
//
//   - Each host that reads a secret has written the right marker.
//   - No marker, plain or in base64, is in the controller's store, log, recaps or web pages, in an
//     agent's state folder or -q line, or in the arguments that the git module gives its program.
//   - A host's own keys open no marker of its release but those that its tasks may read.
//   - show --secret lists just the hosts whose keys open a secret variable or file.
package secrets
