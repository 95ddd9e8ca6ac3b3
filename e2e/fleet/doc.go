// Package fleet tests a controller and its agents together, over HTTPS on loopback.
// Most tests stand a scripted runner in for the executor, and play with the clock.
package fleet
