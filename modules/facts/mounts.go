package facts

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// mount is a line of fstab or of the kernel's mount table.
type mount struct {
	Mount   string `json:"mount"`
	Device  string `json:"device"`
	Type    string `json:"fstype"`
	Options string `json:"options"`
	Dump    int64  `json:"dump"`
	Pass    int64  `json:"passno"`
	line    string
}

func parseMounts(table string) []mount {
	var all []mount
	for line := range strings.Lines(table) {
		if row := strings.Fields(line); len(row) >= 4 && row[0][0] != '#' {
			row = append(row, "", "")
			all = append(all, mount{machine.UnescapeMount(row[1]), machine.UnescapeMount(row[0]), row[2], row[3], number(row[4]), number(row[5]), strings.TrimSpace(line)})
		}
	}
	return all
}

// usage starts measuring a file system. The answer of a hung one never comes.
func (p *probe) usage(path string) <-chan *sdk.Dict {
	answer := make(chan *sdk.Dict, 1)
	go func() {
		defer close(answer)
		var s unix.Statfs_t
		if unix.Statfs(string(p.Root)+path, &s) == nil {
			answer <- sdk.DictOf("size_total", s.Blocks*uint64(s.Frsize), "size_available", s.Bavail*uint64(s.Frsize), "block_size", s.Bsize,
				"block_total", s.Blocks, "block_available", s.Bavail, "block_used", s.Blocks-s.Bavail,
				"inode_total", s.Files, "inode_available", s.Ffree, "inode_used", s.Files-s.Ffree)
		}
	}()
	return answer
}

// uuidOf returns the UUID of the file system on a device, given the links by UUID.
func (p *probe) uuidOf(device string, uuids map[string][]string) string {
	if !strings.HasPrefix(device, "/dev/") {
		return ""
	}
	return append(uuids[cmp.Or(p.Link(device), filepath.Base(device))], "")[0]
}

// mounts lists the file systems that lie on a device or a server.
func mounts(p *probe) []*sdk.Dict {
	var list []mount
	for _, m := range parseMounts(p.Read("/proc/self/mounts")) {
		if m.Type == "none" || !strings.ContainsAny(m.Device[:1], `/\`) && !strings.Contains(m.Device, ":/") {
			continue
		}
		if i := slices.IndexFunc(list, func(earlier mount) bool { return earlier.Mount == m.Mount }); i >= 0 {
			list[i] = m
		} else {
			list = append(list, m)
		}
	}
	bound := map[string]bool{}
	for line := range strings.Lines(p.Read("/proc/self/mountinfo")) {
		if row := strings.Fields(line); len(row) > 4 && row[3] != "/" {
			bound[machine.UnescapeMount(row[4])] = true
		}
	}
	answers := make([]<-chan *sdk.Dict, len(list))
	for i, m := range list {
		answers[i] = p.usage(m.Mount)
	}
	uuids, facts := p.linksIn("/dev/disk/by-uuid"), make([]*sdk.Dict, len(list))
	for i, m := range list {
		if bound[m.Mount] {
			m.Options += ",bind"
		}
		if size, ok := await(p.deadline, answers[i]); ok {
			facts[i] = dictOf(m).Update(size).Set("uuid", sdk.Str(cmp.Or(p.uuidOf(m.Device, uuids), "N/A")))
		} else {
			p.Warnf("Timeout exceeded when getting mount info for %s", m.Mount)
			facts[i] = dictOf(m).Set("note", sdk.Str("Could not get extra information due to timeout"))
		}
	}
	return facts
}
