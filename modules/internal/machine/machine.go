// Package machine answers the questions about a host that several families of
// modules ask: its distribution, package manager, init system and Python.
package machine

import (
	"os"
	"strings"

	"krikri/internal/ansible/python"
	"krikri/modules/sdk"
	"krikri/protocol/module"
)

// Root is the folder that stands for /. The zero value is the host itself.
type Root string

// Read returns a file's text without the blanks around it, or "" if it cannot be read.
func (r Root) Read(path string) string {
	data, _ := sdk.ReadFile(string(r) + path)
	return strings.TrimSpace(string(data))
}

// Exists reports whether path leads to something.
func (r Root) Exists(path string) bool { return sdk.Exists(string(r) + path) }

// List returns the sorted names in a folder, or none if it cannot be read.
func (r Root) List(dir string) []string {
	entries, _ := os.ReadDir(string(r) + dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Link returns the last part of a link's target, or "" if path is no link.
func (r Root) Link(path string) string {
	target, _ := os.Readlink(string(r) + path)
	return target[strings.LastIndexByte(target, '/')+1:]
}

// Variables reads a file of shell assignments, such as os-release.
func (r Root) Variables(path string) map[string]string {
	variables := map[string]string{}
	for line := range strings.Lines(r.Read(path)) {
		if name, text, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			variables[name] = strings.Trim(text, `"'`)
		}
	}
	return variables
}

// PackageManager returns the pkg_mgr fact.
func (r Root) PackageManager(d Distribution) string {
	switch {
	case d.Family == "Debian":
		return "apt"
	case d.Family == "RedHat" && r.Exists("/run/ostree-booted"):
		return "atomic_container"
	case d.Family == "RedHat" && (r.Link("/usr/bin/dnf") == "dnf5" || r.Link("/usr/bin/microdnf") == "dnf5"):
		return "dnf5"
	case d.Family == "RedHat" && r.Exists("/usr/bin/microdnf"):
		return "dnf"
	case d.Family == "Altlinux":
		return "apt_rpm"
	}
	for _, m := range [][2]string{
		{"/usr/bin/zypper", "zypper"}, {"/usr/bin/pacman", "pacman"}, {"/sbin/apk", "apk"}, {"/usr/bin/emerge", "portage"},
		{"/usr/bin/xbps-install", "xbps"}, {"/bin/opkg", "opkg"}, {"/usr/bin/swupd", "swupd"}, {"/usr/sbin/urpmi", "urpmi"},
		{"/usr/bin/dnf5", "dnf5"}, {"/usr/bin/dnf", "dnf"}, {"/usr/bin/yum", "yum"}, {"/usr/bin/apt-get", "apt"},
	} {
		if r.Exists(m[0]) {
			return m[1]
		}
	}
	return "unknown"
}

// BootedWithSystemd reports whether systemd runs the host.
func (r Root) BootedWithSystemd() bool { return r.Exists("/run/systemd/system") }

// ServiceManager returns the service_mgr fact.
func (r Root) ServiceManager() string {
	switch first := r.Read("/proc/1/comm"); {
	case first == "procd":
		return "openwrt_init"
	case first == "runit-init":
		return "runit"
	case first == "svscan":
		return "svc"
	case first == "openrc-init":
		return "openrc"
	case first != "" && first != "init" && !strings.HasSuffix(first, "sh"):
		return first
	case r.BootedWithSystemd():
		return "systemd"
	case r.Exists("/sbin/initctl") && r.Exists("/etc/init"):
		return "upstart"
	case r.Exists("/sbin/openrc"):
		return "openrc"
	case r.Link("/sbin/init") == "systemd":
		return "systemd"
	case r.Exists("/etc/init.d"):
		return "sysvinit"
	case r.Exists("/etc/dinit.d"):
		return "dinit"
	}
	return "service"
}

// Python returns the interpreter that Ansible would run on, or "" if there is none.
func Python(t *sdk.Task) string {
	for _, name := range append([]string{t.Getenv(module.PythonVariable)}, python.Interpreters()...) {
		if path, err := t.FindProgram(name); err == nil && name != "" {
			return path
		}
	}
	return ""
}
