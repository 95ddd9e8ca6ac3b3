// Package vault tests krikri-controller vault, alone and against ansible-vault.
package vault
