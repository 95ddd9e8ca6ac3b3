package kernel

import (
	"regexp"
	"strings"
)

// cifsPassword matches the option with the comma before it. Within its value, a comma is doubled.
var cifsPassword = regexp.MustCompile(`,pass(?:word)?=((?:[^,]|,,)+)`)

// publicOptions returns the options for mount's command line, which any user can read, and
// the variable in which mount.cifs takes the password that is left out of them.
func (m mounter) publicOptions() (options string, env []string) {
	if m.Type != "cifs" && m.Type != "smb3" {
		return m.Options, nil
	}
	for _, match := range cifsPassword.FindAllStringSubmatch(","+m.Options, -1) {
		env = []string{"PASSWD=" + strings.ReplaceAll(match[1], ",,", ",")}
	}
	options = strings.TrimPrefix(cifsPassword.ReplaceAllString(","+m.Options, ""), ",")
	if options == "" {
		options = "defaults"
	}
	return options, env
}
