package generated

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"time"

	"krikri/e2e/rig"
)

// stacks ends a process, and returns the lines of Krikri's source at which its goroutines stood.
func stacks(p *rig.Process) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// An error means that the process has ended already.
	_ = p.Process.Signal(syscall.SIGQUIT)
	awaitEnd(ctx, p)
	var all strings.Builder
	for goroutine := range strings.SplitSeq(p.Output(), "\n\n") {
		var places []string
		for _, frame := range ownFrame.FindAllStringSubmatch(goroutine, -1) {
			places = append(places, frame[1])
		}
		if len(places) > 0 {
			fmt.Fprintf(&all, "  stood at %s\n", strings.Join(places, " < "))
		}
	}
	return all.String()
}

var ownFrame = regexp.MustCompile(`(?m)^krikri/.*\n\t.*/(\w+/\w+\.go:\d+)`)
