package facts

import (
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// signs gathers the signs of virtualization. The first decides type and role.
type signs struct {
	kind, role  string
	guest, host []string
}

func (s *signs) note(seen bool, kind, role string) {
	if !seen {
		return
	}
	if s.kind == "" {
		s.kind, s.role = kind, role
	}
	if list := sdk.Pick(role == "host", &s.host, &s.guest); !slices.Contains(*list, kind) {
		*list = append(*list, kind)
	}
}

func virtualization(p *probe) *sdk.Dict {
	var s signs
	p.containerSigns(&s)
	if len(s.guest) > 0 && !slices.Contains(s.guest, "container") {
		s.guest = append(s.guest, "container")
	}
	p.hypervisorSigns(&s)
	if s.kind == "" {
		s.kind, s.role = "NA", "NA"
	}
	return sdk.DictOf("virtualization_type", s.kind, "virtualization_role", s.role, "virtualization_tech_guest", s.guest, "virtualization_tech_host", s.host)
}

func (p *probe) containerSigns(s *signs) {
	groups, environ := p.Read("/proc/1/cgroup"), "\x00"+p.Read("/proc/1/environ")
	s.note(strings.Contains(groups, "/docker/") || strings.Contains(groups, "/docker-"), "docker", "guest")
	s.note(strings.Contains(groups, "/lxc/") || strings.Contains(groups, "/machine.slice/machine-lxc"), "lxc", "guest")
	s.note(strings.Contains(groups, "/system.slice/containerd.service"), "containerd", "guest")
	s.note(strings.Contains(environ, "\x00container=lxc"), "lxc", "guest")
	s.note(strings.Contains(environ, "\x00container=podman"), "podman", "guest")
	s.note(strings.Contains(environ, "\x00container="), "container", "guest")
	s.note(p.Exists("/proc/vz") && !p.Exists("/proc/lve"), "openvz", sdk.Pick(p.Exists("/proc/bc"), "host", "guest"))
	manager := p.Read("/run/systemd/container")
	s.note(manager != "", manager, "guest")
	s.note(p.Exists("/.dockerenv") || p.Exists("/.dockerinit"), "docker", "guest")
}

func (p *probe) hypervisorSigns(s *signs) {
	product, vendor, firmware := p.dmi("product_name"), p.dmi("sys_vendor"), p.dmi("bios_vendor")
	oneOf := func(text string, options ...string) bool { return slices.Contains(options, text) }
	s.note(p.Exists("/proc/xen"), "xen", sdk.Pick(strings.Contains(p.Read("/proc/xen/capabilities"), "control_d"), "host", "guest"))
	s.note(oneOf(product, "KVM", "KVM Server", "Bochs", "AHV"), "kvm", "guest")
	s.note(vendor == "oVirt", "oVirt", "guest")
	s.note(vendor == "Red Hat" && (p.dmi("product_family") == "RHV" || product == "RHEV Hypervisor"), sdk.Pick(product == "RHEV Hypervisor", "RHEV", "RHV"), "guest")
	s.note(strings.HasPrefix(product, "VMware"), "VMware", "guest")
	s.note(oneOf(product, "OpenStack Compute", "OpenStack Nova"), "openstack", "guest")
	s.note(firmware == "Xen", "xen", "guest")
	s.note(firmware == "innotek GmbH", "virtualbox", "guest")
	s.note(oneOf(firmware, "Amazon EC2", "DigitalOcean", "Hetzner") ||
		oneOf(vendor, "QEMU", "Amazon EC2", "DigitalOcean", "Google", "Scaleway", "Nutanix"), "kvm", "guest")
	s.note(vendor == "KubeVirt", "KubeVirt", "guest")
	s.note(vendor == "Microsoft Corporation" && product == "Virtual Machine", "VirtualPC", "guest")
	s.note(strings.HasPrefix(vendor, "Parallels"), "parallels", "guest")
	s.note(vendor == "OpenStack Foundation", "openstack", "guest")
	s.note(product == "BHYVE", "bhyve", "guest")
	processor, _, _ := strings.Cut(p.Read("/proc/cpuinfo"), "\n\n")
	s.note(strings.Contains(processor, "QEMU Virtual CPU") || strings.Contains(processor, "Common KVM processor"), "kvm", "guest")
	s.note(strings.Contains(processor, "User Mode Linux"), "uml", "guest")
	modules := "\n" + p.Read("/proc/modules")
	s.note(strings.Contains(modules, "\nkvm "), "kvm", "host")
	s.note(strings.Contains(modules, "\nvboxdrv "), "virtualbox", "host")
	s.note(strings.Contains(modules, "\nvirtio "), "kvm", "guest")
	s.note(p.Exists("/dev/kvm"), "kvm", "host")
}
