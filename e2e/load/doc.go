// Package load puts a fleet's load on the real controller, on loopback. Its hosts
// speak the real protocol, each with a certificate of its own, and verify what they
// pull; only their runs are made up. Each benchmark is a row of docs/performance.md,
// and each test a short run of one.
package load
