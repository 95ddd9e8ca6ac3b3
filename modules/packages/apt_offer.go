package packages

import (
	"math"
	"strconv"
	"strings"
)

// offer is what apt knows of a name. A virtual package has no versions.
type offer struct {
	candidate string
	versions  []*offeredVersion // the newest first
	origin    string            // the list that the installed version is in
}

// offeredVersion is a row of apt's version table.
type offeredVersion struct {
	number   string
	priority int
	// listPriority is the highest priority of the lists that have the version.
	listPriority          int
	isInstalled, isPhased bool
}

// The priorities that have a meaning to apt.
const (
	defaultReleasePriority = 990
	downgradePriority      = 1000
	// askedPriority is what a version gets by being named in the task.
	askedPriority = 1001
	neverPriority = math.MinInt16
)

func (a *apt) offers(names []string) (map[string]*offer, error) {
	out, err := a.aptCache("policy", names...)
	offers := map[string]*offer{}
	current := new(offer)
	version := new(offeredVersion)
	for line := range strings.Lines(out) {
		words := strings.Fields(strings.TrimPrefix(line, " ***"))
		switch {
		case len(words) == 1 && line[0] != ' ':
			current = new(offer)
			offers[strings.TrimSuffix(words[0], ":")] = current
		case len(words) < 2:
		case words[0] == "Candidate:" && words[1] != "(none)":
			current.candidate = words[1]
		case strings.HasPrefix(line, "      "):
			priority, _ := strconv.Atoi(words[0])
			version.listPriority = max(version.listPriority, priority)
			if version.isInstalled && current.origin == "" && len(words) > 2 {
				current.origin = strings.Join(words[1:], " ")
			}
		case strings.HasPrefix(line, "     ") || strings.HasPrefix(line, " ***"):
			version = &offeredVersion{number: words[0], listPriority: neverPriority, isInstalled: line[1] == '*'}
			version.priority, _ = strconv.Atoi(words[1])
			version.isPhased = strings.Contains(line, "(phased ")
			current.versions = append(current.versions, version)
		}
	}
	return offers, err
}

// bestVersion returns the version that apt's pins allow for a request, or "" if there is none.
func (a *apt) bestVersion(r request, o *offer) string {
	best := o.candidate
	if r.operator == "=" {
		best = a.candidateIfAsked(r, o)
	}
	if best == "" || !r.fits(best) {
		return ""
	}
	return best
}

// candidateIfAsked chooses as apt does, once the versions that the task names have askedPriority.
// Those keep their own that are pinned as this package's, and not merely with their whole list.
func (a *apt) candidateIfAsked(r request, o *offer) string {
	best := ""
	bestPriority := 0
	isDowngrade := false
	for _, v := range o.versions {
		priority := v.priority
		isPinned := v.priority != v.listPriority || v.priority == neverPriority
		if v.isPhased && v.priority == 1 {
			isPinned = false // apt itself holds it back so.
		}
		if a.DefaultRelease != "" && v.priority == defaultReleasePriority {
			isPinned = true
		}
		if r.fits(v.number) && !isPinned {
			priority = askedPriority
		}
		if priority > bestPriority && (!isDowngrade || priority >= downgradePriority) {
			best = v.number
			bestPriority = priority
		}
		isDowngrade = isDowngrade || v.isInstalled
	}
	return best
}
