package kernel

import (
	"testing"

	"krikri/modules/sdk/sdktest"
)

type args = sdktest.Args

func TestSysctlKeepsTheOtherSettings(t *testing.T) {
	h := sdktest.New(t, sysctlModule("."))
	h.Write("etc/sysctl.conf", "; a=b\nx.y = 1\nnet.eth0/1.on = 0\nx.y = 2\nnet.eth0/1.on = 2")
	h.Write("proc/sys/net/eth0.1/on", "0\n")
	h.Program("sysctl", `echo "$@" >>log; echo 1 >proc/sys/net/eth0.1/on`)
	h.Converge("sysctl", args{"name": "net.eth0/1.on", "value": "yes", "ignoreerrors": true})
	h.WantFile("etc/sysctl.conf", "; a=b\nx.y=1\nnet.eth0/1.on=1\nx.y=2\n")
	h.WantFile("log", "-e -p /etc/sysctl.conf\n")

	h.Program("sysctl", `echo 'sysctl: setting key "a": Invalid argument' >&2`)
	h.Run("sysctl", args{"name": "a", "value": "b", "sysctl_set": true}).WantFailure("setting a failed: sysctl: setting key \"a\": Invalid argument\n")
	h.WantFile("etc/sysctl.conf", "; a=b\nx.y=1\nnet.eth0/1.on=1\nx.y=2\n")
}

func TestAFailedMountLeavesNothingBehind(t *testing.T) {
	h := sdktest.New(t, mountModule("."))
	const table = "/a none swap sw 0 0 # first\n/b\tnone\tswap\tsw\n"
	h.Write("etc/fstab", table)
	h.Program("mount", "echo no device >&2; exit 32")
	h.Run("mount", args{"path": "a/b", "src": "/dev/x", "fstype": "xfs", "state": "mounted"}).WantFailure("Error mounting a/b: no device\n")
	h.WantFile("etc/fstab", table)
	h.Write("a", "the folder is gone")

	h.Run("mount", args{"path": "none", "src": "/b", "fstype": "swap", "opts": "sw", "state": "present"}).WantChanged(false)
	h.Converge("mount", args{"path": "none", "src": "/b", "state": "absent"})
	h.WantFile("etc/fstab", "/a none swap sw 0 0 # first\n")
}

func TestModprobeLoadsAndPersists(t *testing.T) {
	h := sdktest.New(t, modprobeModule("."))
	h.Write("proc/modules", "")
	h.Write("etc/modprobe.d/old.conf", "options dummy n=1\n")
	h.Write("etc/modprobe.d/dummy.conf", "softdep dummy pre: a\n")
	h.Program("modprobe", `case $1 in -n) exit;; -r) : >proc/modules;; none) echo not found >&2; exit 1;; *) echo "$1 1 0" >proc/modules;; esac; echo "$@" >>log`)
	h.Converge("modprobe", args{"name": "dummy", "params": "n=2 m=3", "persistent": "present"}).Want("state", "present")
	h.WantFile("etc/modules-load.d/dummy.conf", "dummy\n")
	h.WantFile("etc/modprobe.d/old.conf", "#options dummy n=1\n")
	h.WantFile("etc/modprobe.d/dummy.conf", "softdep dummy pre: a\noptions dummy n=2\noptions dummy m=3\n")
	h.Converge("modprobe", args{"name": "dummy", "state": "absent", "persistent": "absent"})
	h.WantFile("etc/modules-load.d/dummy.conf", "#dummy\n")
	h.WantFile("log", "dummy n=2 m=3\n-r dummy\n")
	h.Run("modprobe", args{"name": "none"}).WantFailure("not found\n").Want("rc", 1)
}

func TestACIFSPasswordStaysOffTheCommandLine(t *testing.T) {
	h := sdktest.New(t, mountModule("."))
	h.Program("mount", `echo "$* with $PASSWD" >>log`)
	for _, state := range []string{"ephemeral", "remounted"} {
		h.Run("mount", sdktest.Args{"path": "share", "src": "//s/a", "fstype": "cifs", "opts": "user=ada,password=hu,,sh,ro", "state": state}).WantChanged(true)
	}
	h.WantFile("log", "-t cifs -o user=ada,ro //s/a share with hu,sh\n-o remount,user=ada,ro share with hu,sh\n")
}
