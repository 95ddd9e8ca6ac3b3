package secrets

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"krikri/protocol/operator"
)

// checkWrites returns a fault for each file that lacks its marker.
func (p *project) checkWrites(read func(file string) string) (faults []error) {
	for _, w := range p.writes {
		if got, _, _ := strings.Cut(read(w.file), "\n"); got != w.marker {
			faults = append(faults, fmt.Errorf("wrong value: %s has %q, want %q", w.file, got, w.marker))
		}
	}
	return faults
}

// checkStored returns a fault for each marker that is stored or shown.
func (p *project) checkStored(stored evidence) (faults []error) {
	for _, s := range p.secrets {
		for _, marker := range s.markers {
			if places := stored.showing(marker); places != nil {
				faults = append(faults, fmt.Errorf("stored: %s from %s, as %s, is in %q", s.name, s.source, marker, places))
			}
		}
	}
	return faults
}

// checkRelease compares what a host's keys open with the model, and with the answer of show --secret.
func (p *project) checkRelease(host string, opened evidence, shown []operator.Holder) (faults []error) {
	for _, s := range p.secrets {
		holds := false
		for _, marker := range s.markers {
			places := opened.showing(marker)
			holds = holds || places != nil
			writesIt := slices.ContainsFunc(p.writes, func(w write) bool { return w.agent == host && w.marker == marker })
			switch {
			case places != nil && !slices.Contains(p.mayHold[marker], host):
				faults = append(faults, fmt.Errorf("sent too far: %s from %s, as %s, is opened by %s in %q", s.name, s.source, marker, host, places))
			case places == nil && writesIt:
				faults = append(faults, fmt.Errorf("not sent: %s from %s, as %s, is not in the release of %s", s.name, s.source, marker, host))
			}
		}
		isListed := slices.ContainsFunc(shown, func(holder operator.Holder) bool {
			return holder.Host == host && strings.HasPrefix(path.Base(holder.Secret.Name), s.name)
		})
		if s.isShownByName() && isListed != holds {
			faults = append(faults, fmt.Errorf("shown wrongly: %s from %s is listed for %s: %t, and opened by it: %t", s.name, s.source, host, isListed, holds))
		}
	}
	return faults
}
