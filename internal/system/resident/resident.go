// Package resident lessens the memory that this process holds.
package resident

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// DropProgram unmaps the pages of the program's code, for a process that is done with
// one phase of its life. They stay in the page cache, and come back when they are used.
func DropProgram() {
	maps, _ := os.ReadFile("/proc/self/smaps")
	var start, end uint64 // of the current mapping, if it is a file's and cannot be written
	for line := range strings.Lines(string(maps)) {
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		if from, to, isRange := strings.Cut(fields[0], "-"); isRange {
			if start, end = 0, 0; len(fields) > 5 && fields[5][0] == '/' && !strings.Contains(fields[1], "w") {
				start, _ = strconv.ParseUint(from, 16, 64)
				end, _ = strconv.ParseUint(to, 16, 64)
			}
		}
		// A mapping with anonymous pages has been relocated, and differs from its file.
		if fields[0] == "Anonymous:" && fields[1] == "0" && start > 0 && end > start {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, uintptr(start), uintptr(end-start), syscall.MADV_DONTNEED)
		}
	}
}
