//go:build hosts

package modules

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
	"krikri/protocol/module"
)

func TestUnusualHosts(t *testing.T) {
	if inside(t, "libnss-extrausers", "") {
		t.Run("full disk", fullDisk)
		t.Run("bound file", boundFile)
		t.Run("NSS user", nssUser)
		t.Run("agent that is not root", notRoot)
		t.Run("large file", largeFile)
		t.Run("hung mount and resolver", hungHost)
		t.Run("SELinux labels", selinuxLabels)
	}
}

func fullDisk(t *testing.T) {
	h, _ := newHarness(t, newPool(t))
	shell(t, "mkdir /srv/small; mount -t tmpfs -o size=64k small /srv/small; echo old >/srv/small/f")
	large := strings.Repeat("a", 1<<17)
	h.Write("large", large)
	h.Write("parts/a", large)
	const path, full = "/srv/small/f", `cannot write "/srv/small/f", which is left as it was: No space left on device`
	for module, task := range map[string]args{
		"copy": {"dest": path, "content": large}, "template": {"dest": path, "src": "large"}, "assemble": {"dest": path, "src": "parts"},
		"lineinfile": {"path": path, "line": large}, "blockinfile": {"path": path, "block": large}, "replace": {"path": path, "regexp": "old", "replace": large},
		"get_url": {"dest": path, "url": "file://" + h.Path("large"), "force": true},
	} {
		if r := h.Run(module, task); !r.Failed || !strings.Contains(r.Text("msg"), full) {
			t.Errorf("%s: %s", module, sdk.Repr(r.Fields))
		}
		wantOutput(t, "ls -A /srv/small; cat "+path, "f\nold")
	}
	shell(t, "touch /srv/bound; mount --bind /srv/small/f /srv/bound")
	h.Run("copy", args{"dest": "/srv/bound", "content": large, "unsafe_writes": true}).
		WantFailure(`cannot write "/srv/bound", which is left as it was: No space left on device`)
	wantOutput(t, "cat "+path, "old")
}

func boundFile(t *testing.T) {
	h, _ := newHarness(t, newPool(t))
	shell(t, "echo old >/srv/outer; touch /srv/inner; mount --bind /srv/outer /srv/inner")
	task := args{"path": "/srv/inner", "line": "new"}
	h.Run("lineinfile", task).WantFailure(`cannot replace "/srv/inner": Device or resource busy. It is a mount point: set unsafe_writes to overwrite it in place`)
	task["unsafe_writes"] = true
	h.Converge("lineinfile", task)
	wantOutput(t, "cat /srv/outer", "old\nnew")
}

func nssUser(t *testing.T) {
	shell(t, `sed -i 's/^\(passwd\|group\):.*/& extrausers/' /etc/nsswitch.conf; install -d -o 7001 /home/eve
echo eve:x:7001:7001::/home/eve:/bin/sh >/var/lib/extrausers/passwd; printf 'eve:x:7001:\nfar:x:7002:eve\n' >/var/lib/extrausers/group`)
	pool := newPool(t)
	h, agent := newHarness(t, pool)
	h.Converge("copy", args{"dest": "/srv/hers", "content": "a", "owner": "eve", "group": "far"}).Want("owner", "eve").Want("gid", 7002)
	h.Run("user", args{"name": "eve", "uid": 7001}).WantChanged(false)
	agent.plugin, h.Dir = pool.As("eve"), "/home/eve"
	h.Run("shell", args{"cmd": "id; echo $HOME"}).Want("stdout", "uid=7001(eve) gid=7001(eve) groups=7001(eve),7002(far)\n/home/eve")
	h.Run("setup", args{"gather_subset": "!all,!min,user"}).Want("ansible_facts.ansible_user_dir", "/home/eve")
}

func notRoot(t *testing.T) {
	pool := newPool(t)
	if err := syscall.Seteuid(65534); err != nil {
		t.Fatal(err)
	}
	_, err := pool.As("daemon").Run(t.Context(), &module.Call{Module: "ansible.builtin.ping"}, nil)
	if err := errors.Join(syscall.Seteuid(0), err); !strings.Contains(fmt.Sprint(err), "only root can become another user") {
		t.Errorf("got %v", err)
	}
}

func largeFile(t *testing.T) {
	const megabytes = 256
	h, _ := newHarness(t, newPool(t))
	shell(t, fmt.Sprintf("mkdir files; truncate -s %dM files/large", megabytes))
	h.Run("copy", args{"src": "large", "dest": "copy"}).WantChanged(true).Want("size", megabytes<<20)
	// The shell's parent is the plugin.
	peaks := h.Run("shell", args{"cmd": fmt.Sprintf("awk '/VmHWM/ { print $2 }' /proc/$PPID/status /proc/%d/status", os.Getpid())}).Text("stdout")
	var plugin, agent int
	if _, err := fmt.Sscan(peaks, &plugin, &agent); err != nil || max(plugin, agent) > megabytes<<10*3/4 {
		t.Errorf("the plugin and the agent grew to %q KiB (%v)", peaks, err)
	}
}

// hungHost has a FUSE mount and a name server that never answer.
func hungHost(t *testing.T) {
	shell(t, `test -e /dev/fuse || mknod /dev/fuse c 10 229; mkdir /srv/hung; : >/etc/hosts
printf 'nameserver 127.0.0.1\noptions timeout:30 attempts:5\n' >/etc/resolv.conf`)
	fuse, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.Mount("server:/share", "/srv/hung", "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fuse))
	}
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fuse)
	resolver, err := net.ListenPacket("udp", "127.0.0.1:53")
	if err != nil {
		t.Fatal(err)
	}
	defer resolver.Close()
	h, _ := newHarness(t, newPool(t))
	name, _ := os.Hostname()
	r := h.Run("setup", args{"gather_timeout": 5}).Want("ansible_facts.ansible_fqdn", name).Want("ansible_facts.ansible_distribution", "Debian")
	if mounts := r.Text("ansible_facts.ansible_mounts"); !strings.Contains(mounts, "'mount': '/srv/hung'") || !strings.Contains(mounts, "due to timeout") {
		t.Errorf("the mounts are %s", mounts)
	}
	query := make([]byte, 512)
	if n, _, err := resolver.ReadFrom(query); err != nil || !strings.Contains(string(query[:n]), name) {
		t.Errorf("the resolver got %q, %v", query[:n], err)
	}
	h.Run("mount_facts", args{"fstypes": "fuse", "timeout": 0.1, "on_timeout": "warn"}).Want("ansible_facts.mount_points./srv/hung.device", "server:/share")
}

// selinuxLabels has the kernel's files made up, and labels that are real attributes.
func selinuxLabels(t *testing.T) {
	shell(t, "mount -t tmpfs none /sys/fs; mkdir /sys/fs/selinux; echo 1 >/sys/fs/selinux/enforce")
	h, _ := newHarness(t, newPool(t))
	path := h.Write("f", "old\n")
	if err := unix.Setxattr(path, "security.selinux", []byte("system_u:object_r:etc_t:s0\x00"), 0); err != nil {
		t.Fatal(err)
	}
	h.Converge("copy", args{"dest": path, "content": "new\n"}).Want("secontext", "system_u:object_r:etc_t:s0")
	backup := h.Converge("lineinfile", args{"path": path, "line": "more", "backup": true}).Text("backup")
	h.Converge("file", args{"path": path, "setype": "bin_t"}).Want("diff.after.secontext.2", "bin_t")
	h.Write("bin/matchpathcon", "#!/bin/sh\necho user_u:object_r:var_t:s0")
	h.Env = []string{"PATH=" + h.Path("bin")}
	h.Converge("copy", args{"dest": "new", "content": "a", "selevel": "s1"})
	for name, want := range map[string]string{path: "system_u:object_r:bin_t:s0", backup: "system_u:object_r:etc_t:s0", "new": "user_u:object_r:var_t:s1"} {
		if got := sdk.Label(name); got != want {
			t.Errorf("%s has the label %q, want %q", name, got, want)
		}
	}
}
