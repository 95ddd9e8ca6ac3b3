package play

import (
	"slices"
	"strings"
)

// IsPassword reports whether a variable holds a password or a key for logging in to a host, or for
// becoming a user there. An agent has no use for one.
func IsPassword(name string) bool {
	rest, isAnsibles := strings.CutPrefix(name, "ansible_")
	if !isAnsibles {
		return false
	}
	for _, ending := range []string{"password", "pass", "private_key", "private_key_passphrase"} {
		if way, isSo := strings.CutSuffix(rest, ending); isSo && slices.Contains(loginWays, strings.TrimSuffix(way, "_")) {
			return true
		}
	}
	return false
}

// loginWays names the connections and the methods of become that take a password.
var loginWays = []string{
	"", "ssh", "paramiko", "libssh", "winrm", "psrp", "httpapi", "netconf", "local", "become", "sudo", "su", "doas",
	"dzdo", "pbrun", "pfexec", "pmrun", "ksu", "machinectl", "runas", "sesu", "sudosu", "enable",
}
