package machine

import (
	"cmp"
	"strings"
)

const unknown = "NA"

// Distribution holds the facts that describe a Linux distribution.
type Distribution struct {
	Name    string `json:"distribution"`
	Release string `json:"distribution_release"`
	Version string `json:"distribution_version"`
	Major   string `json:"distribution_major_version"`
	Minor   string `json:"distribution_minor_version,omitempty"`
	File    string `json:"distribution_file_path,omitempty"`
	Variety string `json:"distribution_file_variety,omitempty"`
	Parsed  bool   `json:"distribution_file_parsed,omitempty"`
	Search  string `json:"distribution_file_search_string,omitempty"`
	Family  string `json:"os_family"`
}

// Distribution reads the release files.
func (r Root) Distribution() Distribution {
	file := "/etc/os-release"
	if !r.Exists(file) {
		file = "/usr/lib/os-release"
	}
	release := r.Variables(file)
	id := release["ID"]
	d := Distribution{
		Name: cmp.Or(release["NAME"], "OtherLinux"), Version: cmp.Or(release["VERSION_ID"], unknown), Release: codename(release),
		File: file, Variety: unknown, Parsed: true,
	}
	switch {
	case r.Exists("/etc/arch-release"):
		d.Name, d.Variety, d.File, d.Parsed = "Archlinux", "Archlinux", "/etc/arch-release", false
	case r.Exists("/etc/alpine-release"):
		d.Name, d.Variety, d.File, d.Version = "Alpine", "Alpine", "/etc/alpine-release", r.Read("/etc/alpine-release")
	case r.Exists("/etc/redhat-release"):
		r.redHat(&d)
	case id == "amzn":
		_, minor, _ := strings.Cut(d.Version, ".")
		d.Name, d.Variety, d.Minor = "Amazon", "Amazon", cmp.Or(minor, unknown)
	case strings.Contains(id+release["ID_LIKE"], "suse"):
		_, pack, _ := strings.Cut(d.Version, ".")
		if d.Variety, d.Release = "SUSE", pack; pack == "" && strings.HasPrefix(id, "sle") {
			d.Release = "0"
		}
		if r.Link("/etc/products.d/baseproduct") == "SLES_SAP.prod" {
			d.Name = "SLES_SAP"
		}
	case id == "debian" || id == "raspbian":
		point := r.Read("/etc/debian_version")
		d.Name, d.Variety = "Debian", "Debian"
		_, d.Minor, _ = strings.Cut(point, ".")
		if id == "debian" {
			d.Version = cmp.Or(point, d.Version)
		}
	case id == "ubuntu", id == "linuxmint", id == "kali", id == "devuan", id == "parrot":
		d.Name, d.Variety = strings.TrimSuffix(d.Name, " GNU/Linux"), "Debian"
	case id == "flatcar":
		d.Name, d.Variety = "Flatcar", "Flatcar"
	}
	d.Major, _, _ = strings.Cut(d.Version, ".")
	d.Family = family(d.Name, id+" "+release["ID_LIKE"])
	return d
}

func codename(release map[string]string) string {
	if name, ok := release["VERSION_CODENAME"]; ok {
		return name
	}
	return cmp.Or(release["UBUNTU_CODENAME"], inParentheses(release["VERSION"]), unknown)
}

func inParentheses(text string) string {
	_, inner, _ := strings.Cut(text, "(")
	inner, _, _ = strings.Cut(inner, ")")
	return inner
}

// redHat reads a line such as "Rocky Linux release 9.4 (Blue Onyx)".
func (r Root) redHat(d *Distribution) {
	line := r.Read("/etc/redhat-release")
	name, rest, _ := strings.Cut(line, " release ")
	version, _, _ := strings.Cut(rest, " ")
	d.Name, _, _ = strings.Cut(name, " ")
	d.File, d.Variety = "/etc/redhat-release", "RedHat"
	if d.Version == unknown || d.Name == "CentOS" {
		parts := strings.Split(version, ".")
		d.Version = strings.Join(parts[:min(2, len(parts))], ".")
	}
	switch {
	case r.Exists("/etc/oracle-release"):
		d.Name, d.File, d.Variety, d.Search = "OracleLinux", "/etc/oracle-release", "OracleLinux", "Oracle Linux"
		return
	case name == "CentOS Stream":
		d.File, d.Variety, d.Release = "/etc/centos-release", "CentOS", "Stream"
	case strings.HasPrefix(name, "Red Hat"):
		d.Name, d.Search = "RedHat", "Red Hat"
	}
	if d.Release == unknown {
		d.Release = cmp.Or(inParentheses(rest), unknown)
	}
}

// family names the family by the IDs of os-release, so that a derivative that
// no list knows still gets its parent's.
func family(name, ids string) string {
	if name == "Archlinux" || name == "Alpine" || name == "Gentoo" {
		return name
	}
	for id := range strings.FieldsSeq(ids) {
		switch id {
		case "debian", "ubuntu":
			return "Debian"
		case "rhel", "fedora", "centos", "amzn", "openEuler":
			return "RedHat"
		case "suse", "opensuse", "sles":
			return "Suse"
		case "arch":
			return "Archlinux"
		case "altlinux":
			return "Altlinux"
		}
	}
	if name == "RedHat" || name == "CentOS" {
		return "RedHat"
	}
	return name
}
