package facts

import (
	"testing"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk/sdktest"
)

// sampleHost returns a harness whose folder stands for the host's root.
func sampleHost(t *testing.T) *sdktest.Harness {
	const root = machine.Root(".")
	h := sdktest.New(t, setupModule(root), mountFactsModule(root))
	node, _, _, _ := uname()
	thread := "vendor_id : V\nmodel name : M\nphysical id : 0\nsiblings : 2\ncpu cores : 1\n\n"
	for name, text := range map[string]string{
		"etc/hosts":                               "127.0.1.1 web.example.invalid " + node,
		"etc/resolv.conf":                         "nameserver 192.0.2.1\nnameserver 192.0.2.2\noptions ndots:2 edns0",
		"etc/fstab":                               "# comment\nUUID=abc /my\\040data ext4 defaults 0 2",
		"proc/cpuinfo":                            "processor : 0\n" + thread + "processor : 1\n" + thread,
		"proc/meminfo":                            "MemTotal: 4096 kB\nMemFree: 1024 kB\nCached: 1024 kB",
		"proc/cmdline":                            "quiet console=a console=b",
		"proc/self/mounts":                        "proc /proc proc rw 0 0\n/dev/sda1 /my\\040data ext4 rw 0 0",
		"my data/file":                            "",
		"sys/block/sda/size":                      "4194304",
		"sys/block/sda/queue/scheduler":           "none [bfq]",
		"sys/block/sda/sda1/size":                 "2048",
		"sys/devices/virtual/dmi/id/sys_vendor":   "QEMU",
		"sys/devices/virtual/dmi/id/chassis_type": "10",
		"sys/fs/selinux/enforce":                  "0",
	} {
		h.Write(name, text)
	}
	return h
}

func TestSetupReadsTheHost(t *testing.T) {
	r := sampleHost(t).Run("setup", sdktest.Args{"gather_subset": "all,!network"})
	for name, want := range map[string]any{
		"fqdn": "web.example.invalid", "domain": "example.invalid", "dns.nameservers.1": "192.0.2.2", "dns.options.ndots": "2",
		"processor_vcpus": 2, "processor_count": 1, "processor_threads_per_core": 2, "memory_mb.nocache.free": 2,
		"cmdline.console": "b", "proc_cmdline.console": []string{"a", "b"}, "mounts.0.mount": "/my data", "mounts.1": nil,
		"devices.sda.size": "2.00 GB", "devices.sda.scheduler_mode": "bfq", "devices.sda.partitions.sda1.size": "1.00 MB",
		"form_factor": "Notebook", "virtualization_type": "kvm", "virtualization_role": "guest", "selinux.mode": "permissive", "interfaces": nil,
	} {
		r.Want("ansible_facts.ansible_"+name, want)
	}
}

func TestSetupFindsLoopback(t *testing.T) {
	h := sampleHost(t)
	h.Write("sys/class/net/lo/ifindex", "1")
	h.Run("setup", sdktest.Args{"gather_subset": "network", "filter": "lo"}).Want("ansible_facts.ansible_lo.ipv4.netmask", "255.0.0.0").
		Want("ansible_facts.ansible_fqdn", nil)
}

func TestLocalFactsAndTimeout(t *testing.T) {
	h := sampleHost(t)
	h.Write("f/a.fact", "[Main]\nPort = 80")
	h.Write("f/b.fact", "#!/bin/sh\necho '[1]'\n")
	stuck := h.Write("f/c.fact", "#!/bin/sh\nexec sleep 600")
	h.Run("setup", sdktest.Args{"gather_subset": "!all,!min,local", "fact_path": h.Path("f"), "gather_timeout": 2}).
		Want("ansible_facts.ansible_local.a.Main.port", "80").Want("ansible_facts.ansible_local.b.0", 1).
		Want("ansible_facts.ansible_local.c", "Could not execute fact script ("+stuck+"): it did not end within gather_timeout")
}

// facter and ohai ask a cloud's metadata service.
func TestOtherGatherersRunOnlyIfNamed(t *testing.T) {
	h := sampleHost(t)
	for _, name := range []string{"facter", "ohai"} {
		h.Program(name, "echo "+name+` >>log; echo '{"a": 1}'`)
	}
	h.Run("setup", nil).Want("ansible_facts.facter_a", nil)
	h.Run("setup", sdktest.Args{"gather_subset": "ohai"}).Want("ansible_facts.ohai_a", 1)
	h.WantFile("log", "ohai\n")
}

func TestMountFacts(t *testing.T) {
	sampleHost(t).Run("mount_facts", sdktest.Args{"sources": "static", "fstypes": "ext*"}).
		Want("ansible_facts.mount_points./my data.passno", 2).Want("ansible_facts.mount_points./my data.uuid", "abc")
}

func BenchmarkSetup(b *testing.B) {
	h := sdktest.New(b, setupModule(""))
	for b.Loop() {
		h.Run("setup", nil)
	}
}
