// Package install tests make install, from a clone of the repository.
package install
