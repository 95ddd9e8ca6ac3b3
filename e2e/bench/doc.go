// Package bench times whole runs of the agent beside its peers, in one disposable
// systemd host. make bench runs it, and docs/performance.md has the results.
package bench
