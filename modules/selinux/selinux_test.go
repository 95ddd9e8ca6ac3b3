package selinux

import (
	"os"
	"testing"

	"krikri/modules/sdk/sdktest"
)

type args = sdktest.Args

func TestModeFollowsAsFarAsTheKernelAllows(t *testing.T) {
	h := sdktest.New(t, selinuxModule("."))
	h.Run("selinux", args{"state": "disabled"}).WantFailure("Unable to find file /etc/selinux/config")
	h.Write("etc/selinux/config", "#SELINUX=x\nSELINUX=disabled\nSELINUXTYPE=targeted\n")
	h.Run("selinux", args{"state": "enforcing"}).WantFailure("Policy is required if state is not 'disabled'")
	h.Run("selinux", args{"state": "enforcing", "policy": "mls"}).WantFailure("Policy mls does not exist in /etc/selinux/")
	h.Converge("selinux", args{"state": "enforcing", "policy": "targeted"}).
		Want("msg", "Config SELinux state changed from 'disabled' to 'enforcing'").Want("reboot_required", true)

	h.Write("sys/fs/selinux/enforce", "1")
	h.Converge("selinux", args{"state": "permissive", "policy": "targeted"}).Want("reboot_required", false).
		Want("msg", "SELinux state changed from 'enforcing' to 'permissive', Config SELinux state changed from 'enforcing' to 'permissive'")
	h.WantFile("sys/fs/selinux/enforce", "0")

	h.Write("sys/fs/selinux/enforce", "1")
	h.Write("etc/selinux/mls/policy/policy.33", "")
	h.Program("grubby", `case $1 in --info=ALL) echo 'args="ro selinux=0"'; echo "args=\"ro $(cat log)\"";; *) echo "$@" >log;; esac`)
	h.Converge("selinux", args{"state": "disabled", "policy": "mls", "update_kernel_param": true}).Want("reboot_required", true)
	h.WantFile("sys/fs/selinux/enforce", "0")
	h.WantFile("log", "--update-kernel=ALL --args selinux=0\n")
	h.WantFile("etc/selinux/config", "#SELINUX=x\nSELINUX=disabled\nSELINUXTYPE=mls\n")
}

func TestRunningBoolean(t *testing.T) {
	h := sdktest.New(t, sebooleanModule("."))
	task := args{"name": "old", "state": true}
	h.Run("seboolean", task).WantFailure("SELinux is disabled on this host.")
	h.Write("sys/fs/selinux/enforce", "1")
	h.Run("seboolean", task).WantFailure("Failed to determine current state for boolean old")
	h.Write("etc/selinux/targeted/booleans.subs_dist", "old new\n")
	h.Write("sys/fs/selinux/booleans/new", "0 0")
	h.Converge("seboolean", task).Want("name", "old")
	h.WantFile("sys/fs/selinux/commit_pending_bools", "1")

	os.Remove("sys/fs/selinux/commit_pending_bools")
	h.Write("sys/fs/selinux/commit_pending_bools/refuses", "")
	h.Run("seboolean", args{"name": "new", "state": false}).WantFailure("Failed to set boolean new to False")
}
