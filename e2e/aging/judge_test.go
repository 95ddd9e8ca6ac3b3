package aging

import (
	"fmt"
	"slices"
	"strings"
)

// An entry is one line of the log.
type entry struct{ who, what, detail string }

func parseLog(log string) (entries []entry) {
	for line := range strings.Lines(log) {
		words := append(strings.Fields(line), "", "")
		entries = append(entries, entry{words[0], words[1], words[2]})
	}
	return entries
}

// freesStopped reports whether an entry is an operator's word that a host which has stopped is not in the play.
func (e entry) freesStopped() bool { return e.who == byOperator && e.what == "resume" }

// checkBatchSize returns a fault if more hosts are in the deploy at once than its batch. A host that
// is killed there stays in it until it runs again. One that its batch has stopped writes no more.
func (p project) checkBatchSize(log []entry) error {
	inside := map[string]bool{}
	for i, e := range log {
		switch {
		case e.freesStopped():
			clear(inside)
		case e.what == "enter":
			inside[e.who] = true
			if len(inside) > p.serial {
				return fmt.Errorf("line %d: %v are in the deploy, whose batch is %d", i+1, inside, p.serial)
			}
		}
		if inside[e.who] && !staysInside(e, log[i+1:]) {
			delete(inside, e.who)
		}
	}
	return nil
}

// staysInside reports whether a host is still in the deploy after an entry of its own.
func staysInside(e entry, later []entry) bool {
	next := slices.IndexFunc(later, func(other entry) bool { return other.who == e.who })
	switch e.what {
	case "killed":
		return true
	case "exit":
		return e.detail == "-1" && next >= 0 && later[next].what == "leave"
	case "enter", "pass":
		return next >= 0 && later[next].what != "exit"
	}
	return false
}

// checkBroken returns a fault if more hosts break in a row in one release than its limit allows. A host
// that had failed before does not break, and the operator accepts all failures by resume or rollback.
// resume also accepts however a stopped host's pass will end, since others may enter before that is known.
func (p project) checkBroken(log []entry) error {
	type inRelease struct{ host, version string }
	inRow := map[string]int{}
	hasPassed := map[string]bool{}
	isBroken := map[inRelease]bool{}
	isAccepted := map[string]bool{}
	for i, e := range log {
		key := inRelease{e.who, e.detail}
		switch {
		case e.freesStopped():
			clear(inRow)
			for _, host := range p.hosts {
				isAccepted[host] = true
			}
		case e.who == byOperator && e.what == "rollback":
			clear(inRow)
		case e.what == "enter":
			isAccepted[e.who] = false
			hasPassed[e.who] = false
		case e.what == "pass":
			hasPassed[e.who] = true
			isBroken[key] = false
			inRow[e.detail] = 0
		case e.what == "leave" && !hasPassed[e.who] && !isBroken[key] && !isAccepted[e.who]:
			isBroken[key] = true
			inRow[e.detail]++
			if inRow[e.detail] > p.mostBroken() {
				return fmt.Errorf("line %d: %d hosts have broken in a row", i+1, inRow[e.detail])
			}
		}
	}
	return nil
}

// checkHandlers returns a fault if a host's handler is lost, runs for no change, or runs on a bad configuration.
func checkHandlers(log []entry, host string) error {
	isDue, mayRepeat := false, false
	for i, e := range log {
		switch {
		case e.who != host:
		case e.what == "change":
			isDue = true
		case e.what == "killed":
			mayRepeat = true
		case e.what == "reload" && strings.HasPrefix(e.detail, "bad"):
			return fmt.Errorf("line %d: %s reloads a configuration that fails its check", i+1, host)
		case e.what == "reload" && !isDue && !mayRepeat:
			return fmt.Errorf("line %d: %s reloads with no change", i+1, host)
		case e.what == "reload":
			isDue = false
			mayRepeat = false
		}
	}
	if isDue {
		return fmt.Errorf("%s never reloads after its last change", host)
	}
	return nil
}

// checkReactions returns a fault if a host reacts to a migration twice, or misses the last.
func checkReactions(log []entry, host string) error {
	allowed := 0
	isDue := false
	seen := map[string]bool{}
	for i, e := range log {
		switch {
		case e.what == "migrate":
			allowed++
			isDue = true
		case e.who != host:
		case e.what == "killed":
			allowed++
			clear(seen)
		case e.what == "react" && (allowed == 0 || seen[e.detail]):
			return fmt.Errorf("line %d: %s reacts to a migration again", i+1, host)
		case e.what == "react":
			allowed--
			isDue = false
			seen[e.detail] = e.detail != ""
		}
	}
	if isDue {
		return fmt.Errorf("%s never reacts to the last migration", host)
	}
	return nil
}
