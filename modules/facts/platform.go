package facts

import (
	"cmp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

func uname() (node, release, version, hardware string) {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only for a bad pointer
	return unix.ByteSliceToString(u.Nodename[:]), unix.ByteSliceToString(u.Release[:]),
		unix.ByteSliceToString(u.Version[:]), unix.ByteSliceToString(u.Machine[:])
}

func platform(p *probe) *sdk.Dict {
	node, release, version, hardware := uname()
	fqdn := p.FQDN(p.deadline, node)
	short, _, _ := strings.Cut(node, ".")
	_, domain, _ := strings.Cut(fqdn, ".")
	bits := strconv.Itoa(strconv.IntSize)
	facts := sdk.DictOf("system", "Linux", "kernel", release, "kernel_version", version, "machine", hardware, "fqdn", fqdn,
		"hostname", short, "nodename", node, "domain", domain, "userspace_bits", bits, "architecture", hardware)
	if old := len(hardware) == 4 && hardware[0] == 'i' && strings.HasSuffix(hardware, "86"); old || hardware == "x86_64" {
		facts.Set("architecture", sdk.Str(sdk.Pick(old, "i386", hardware)))
		facts.Set("userspace_architecture", sdk.Str(sdk.Pick(bits == "64", "x86_64", "i386")))
	}
	if id := cmp.Or(p.Read("/var/lib/dbus/machine-id"), p.Read("/etc/machine-id")); id != "" {
		facts.Set("machine_id", sdk.Str(id))
	}
	if _, version := p.python(); version != "" {
		facts.Set("python_version", sdk.Str(version))
	}
	return facts
}

// python returns the host's interpreter and its version, if it has one. With -V
// it answers before it starts up.
func (p *probe) python() (path, version string) {
	p.pythonOnce.Do(func() {
		if p.pythonPath = machine.Python(p.Task); p.pythonPath != "" {
			out, _ := p.output(p.pythonPath, "-V")
			p.pythonVersion = strings.TrimSpace(strings.TrimPrefix(out, "Python "))
		}
	})
	return p.pythonPath, p.pythonVersion
}

func python(p *probe) *sdk.Dict {
	path, version := p.python()
	parts := strings.Split(version, ".")
	if len(parts) < 3 {
		return nil
	}
	suffix := strings.TrimLeft(parts[2], "0123456789")
	letters := strings.TrimRight(suffix, "0123456789+")
	level := cmp.Or(map[string]string{"a": "alpha", "b": "beta", "rc": "candidate"}[letters], "final")
	major, minor, micro, serial := number(parts[0]), number(parts[1]), number(strings.TrimSuffix(parts[2], suffix)), number(suffix[len(letters):])
	return sdk.DictOf("python", sdk.DictOf(
		"version", sdk.DictOf("major", major, "minor", minor, "micro", micro, "releaselevel", level, "serial", serial),
		"version_info", []any{major, minor, micro, level, serial}, "executable", path, "has_sslcontext", true, "type", "cpython"))
}

// number reads a decimal number; anything else is zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return n
}

func distribution(p *probe) *sdk.Dict { return dictOf(p.Distribution()) }

func packageManager(p *probe) *sdk.Dict {
	return sdk.DictOf("pkg_mgr", p.PackageManager(p.Distribution()))
}

func serviceManager(p *probe) *sdk.Dict { return sdk.DictOf("service_mgr", p.ServiceManager()) }

type lsbRelease struct {
	ID          string `json:"id,omitempty"`
	Description string `json:"description,omitempty"`
	Release     string `json:"release,omitempty"`
	Codename    string `json:"codename,omitempty"`
	Major       string `json:"major_release,omitempty"`
}

func lsb(p *probe) *sdk.Dict {
	file := p.Variables("/etc/lsb-release")
	r := lsbRelease{ID: file["DISTRIB_ID"], Description: file["DISTRIB_DESCRIPTION"], Release: file["DISTRIB_RELEASE"], Codename: file["DISTRIB_CODENAME"]}
	if r.ID == "" && p.HasProgram("lsb_release") {
		if os := p.Variables("/etc/os-release"); os["ID"] == "debian" {
			r = lsbRelease{ID: "Debian", Description: os["PRETTY_NAME"], Release: cmp.Or(os["VERSION_ID"], "n/a"), Codename: os["VERSION_CODENAME"]}
		} else {
			out, _ := p.output("lsb_release", "-a")
			said := colonPairs(out)
			r = lsbRelease{ID: said["Distributor ID"], Description: said["Description"], Release: said["Release"], Codename: said["Codename"]}
		}
	}
	r.Major, _, _ = strings.Cut(r.Release, ".")
	return sdk.DictOf("lsb", r)
}

// colonPairs reads lines of the form "name: value".
func colonPairs(text string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.Lines(text) {
		if name, v, ok := strings.Cut(line, ":"); ok {
			pairs[strings.TrimSpace(name)] = strings.TrimSpace(v)
		}
	}
	return pairs
}

func systemd(p *probe) *sdk.Dict {
	if !p.BootedWithSystemd() {
		return nil
	}
	out, _ := p.output("systemctl", "--version")
	first, features, _ := strings.Cut(out, "\n")
	words := strings.Fields(first)
	if len(words) < 2 {
		return nil
	}
	return sdk.DictOf("systemd", sdk.DictOf("features", strings.TrimSpace(features), "version", number(words[1])))
}
