package load

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// cpu returns the processor time of a process, and with family that of its children too.
func cpu(pid int, family bool) (total time.Duration) {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, rest, _ := strings.Cut(string(stat), ") ")
	for i, field := range strings.Fields(rest) {
		if n, _ := strconv.Atoi(field); i == 11 || i == 12 || family && (i == 13 || i == 14) {
			total += time.Duration(n) * tick
		}
	}
	if children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/children", pid, pid)); family {
		for child := range strings.FieldsSeq(string(children)) {
			n, _ := strconv.Atoi(child)
			total += cpu(n, true)
		}
	}
	return total
}

// peakMB returns the most memory that a process has held.
func peakMB(pid int) (mb float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &mb) // in kB; a process that has ended has none
	return mb * 1024 / 1e6
}

func (f *fleet) spent() map[string]time.Duration {
	spent := map[string]time.Duration{"generator": cpu(os.Getpid(), false)}
	for _, server := range f.servers {
		spent["controller"] += cpu(server.Process.Pid, false)
	}
	if pid := postgres.Pid(); pid != 0 {
		spent["postgres"] = cpu(pid, true)
	}
	return spent
}

// figures is what a scenario measured, by unit.
type figures map[string]float64

// meter runs fn, and returns its time, the processor time that it took for each of
// n hosts, and the most memory that a controller has held since it started.
func (f *fleet) meter(n int, fn func()) figures {
	before, start := f.spent(), time.Now()
	fn()
	result := figures{"s": time.Since(start).Seconds()}
	for who, spent := range f.spent() {
		if spent >= before[who] { // unless a controller was killed
			result[who+"-ms/host"] = milliseconds(spent-before[who]) / float64(n)
		}
	}
	for _, server := range f.servers {
		result["controller-MB"] = max(result["controller-MB"], peakMB(server.Process.Pid))
	}
	return result
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func (r figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range r {
		b.ReportMetric(value, unit)
	}
}
