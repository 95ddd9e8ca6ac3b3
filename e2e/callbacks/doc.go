// Package callbacks tests callback plugins and the fact cache, which live on the operator's machine.
package callbacks
