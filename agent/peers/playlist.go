package peers

import (
	"slices"

	"krikri/agent/job"
	"krikri/internal/ansible/hosts"
	"krikri/protocol/play"
)

// A playlist walks through the plays that a standing release gives the host.
type playlist struct {
	release *job.Release
	view    *View
	// begun is set once the run has asked for its first play.
	begun bool
	// next is an index of Share.Plays.
	next int
}

func (l *playlist) atEnd() bool { return l.next == len(l.release.Share.Plays) }

// nextIndex returns the index of the next play, or at the end the number of plays.
func (l *playlist) nextIndex() int {
	if l.atEnd() {
		return len(l.release.Fleet.Plays)
	}
	return l.release.Share.Plays[l.next].Play
}

// open returns the next play, and shows its hosts as they were published, until a gate says more.
func (l *playlist) open() Play {
	self := l.release.Host
	ref := l.release.Share.Plays[l.next]
	p := Play{Index: ref.Play, Identity: self}
	all := l.release.Fleet.Plays[ref.Play].Hosts
	if ref.AsLocalhost {
		p.Identity = play.Localhost
		all = []string{play.Localhost}
	} else if len(all) == 0 {
		all = []string{self}
	}
	l.view.setPlayHosts(all, all, nil)
	l.view.play = ref.Play
	return p
}

// nextIsAsLocalhost reports whether the host runs the next play for the control machine.
func (l *playlist) nextIsAsLocalhost() bool { return l.release.Share.Plays[l.next].AsLocalhost }

// gatesOf returns where a play has gates. A play that the host was not given has none.
func (l *playlist) gatesOf(p Play) play.Gates {
	if compiled := l.release.Plays[p.Index]; compiled != nil {
		return compiled.Gates
	}
	return play.Gates{}
}

// selectsHost reports whether the host is in a play. If that depends on add_host or
// group_by, it matches the play's pattern now, and shows the hosts that it finds.
func (l *playlist) selectsHost(p Play) bool {
	if !l.gatesOf(p).Dynamic {
		return true
	}
	names, _, _ := l.view.Graph().Match(l.release.Fleet.Plays[p.Index].Pattern)
	if p.Identity != l.release.Host {
		return slices.ContainsFunc(names, hosts.IsLocalhost)
	}
	l.view.setPlayHosts(names, names, l.view.current.Out)
	return slices.Contains(names, l.release.Host)
}
