// Package standing tests what a release does after its first run, with the real programs.
package standing
