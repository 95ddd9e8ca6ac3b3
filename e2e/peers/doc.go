// Package peers tests, with the real programs, what the hosts of a published release need
// of each other: values, delegated tasks, and batches that waves cut across.
package peers
