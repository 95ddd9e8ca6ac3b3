// Package durability tests that runs survive crashes, reboots, full disks and depth.
package durability
