// Package fleet tests a controller and its agents together, over HTTPS on loopback.
// Most tests stand a scripted runner in for the executor, and move the clock.
// The controller is the real one throughout, with its gates.
package fleet
