package kernel

import (
	"os"
	"path/filepath"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// liveMount is a mount that the kernel has.
type liveMount struct{ path, source string }

// live returns the uppermost mount at the path.
func (m mounter) live() (top liveMount, mounted bool) {
	path := sdk.RealPath(m.Path)
	for line := range strings.Lines(m.root.Read("/proc/self/mountinfo")) {
		head, tail, _ := strings.Cut(line, " - ")
		if own, system := strings.Fields(head), strings.Fields(tail); len(own) > 4 && len(system) > 1 && machine.UnescapeMount(own[4]) == path {
			top, mounted = liveMount{path, machine.UnescapeMount(system[1])}, true
		}
	}
	return top, mounted
}

// comesFrom reports whether source is the mount's device, the image behind that, or the folder bound there.
func (l liveMount) comesFrom(root machine.Root, source string) bool {
	if tag, name, ok := strings.Cut(source, "="); ok && !strings.Contains(tag, "/") {
		source = "/dev/disk/by-" + strings.ToLower(tag) + "/" + name
	}
	here, _ := os.Stat(l.path)
	there, _ := os.Stat(source)
	return os.SameFile(here, there) || sdk.RealPath(source) == sdk.RealPath(l.source) ||
		sdk.RealPath(source) == root.Read("/sys/block/"+filepath.Base(l.source)+"/loop/backing_file")
}
