package shares

import (
	"testing"

	"krikri/internal/control"
	"krikri/internal/value"
)

func TestWhichCommandsComeUponADownload(t *testing.T) {
	made := []string{"/var/cache/dl/app-1.tgz", "/tmp/tool-", "/p/vendor/lib.js"}
	for command, want := range map[string]bool{
		"cat /var/cache/dl/app-* || echo none":    true,
		"cd /var/cache/dl && sha256sum app-1.tgz": true,
		"find /var/cache -name '*.tgz'":           true,
		"wc -c </tmp/tool-$VERSION":               true,
		"ls /tmp":                                 true,
		"for f in vendor/*.js; do echo; done":     true,
		"cat /var/cache/dl/other-*":               false,
		"cd /tmp && date +%F":                     false,
		"df / /var; echo $USER":                   false,
		"git rev-parse HEAD":                      false,
	} {
		q := control.Query{Kind: control.Command, Text: command, Details: value.NewDict().Set(control.CommandFolder, value.Str("/p"))}
		if got := mayComeUpon(q, made); got != want {
			t.Errorf("%s gives %t", command, got)
		}
	}
}
