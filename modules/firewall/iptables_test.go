package firewall

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

func TestIptables(t *testing.T) {
	h := sdktest.New(t, iptablesModule())
	h.Program("iptables", `case $3 in -C) test -e rule ;; -L) echo 'Chain INPUT (policy DROP)' ;; *) echo "$*" >rule ;; esac`)
	h.Converge("iptables", sdktest.Args{
		"chain": "INPUT", "action": "insert", "rule_num": 2, "wait": 3, "source": "!a", "ctstate": "NEW",
		"match_set": "s", "match_set_flags": "src,dst", "log_prefix": "p",
	})
	h.WantFile("rule", "-t filter -I INPUT 2 -w 3 ! -s a -j LOG --log-prefix p -m conntrack --ctstate NEW -m set --match-set s src,dst\n")
	h.Run("iptables", sdktest.Args{"chain": "INPUT", "policy": "DROP"}).WantChanged(false)
	h.Program("iptables", "echo 'Another app holds the lock' >&2; exit 4")
	h.Run("iptables", sdktest.Args{"chain": "INPUT", "jump": "DROP", "state": "absent"}).WantFailure("Another app holds the lock")
}
