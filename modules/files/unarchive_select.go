package files

import (
	"os"
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

// selection says which members are unpacked, where, and how.
type selection struct {
	include, exclude []string
	zip              bool
	strip            int  // leading parts of each name to drop
	flatten          bool // drop all but the last
	wildcards        bool // in include
	ownOwner         bool // ignore the archive's owners
	numericOwner     bool
	applyUmask       bool
	keepOld          bool
	keepNewer        bool
	keepDirs         bool     // leave the attributes of directories that exist
	foreign          []string // the options that only the real program knows
}

func (p *unarchiveParams) selection(zip bool) selection {
	s := selection{
		include: p.Include, exclude: p.Exclude, zip: zip, wildcards: zip, keepNewer: p.KeepNewer,
		ownOwner: zip || os.Geteuid() != 0, applyUmask: !zip && os.Geteuid() != 0,
	}
	switches := map[string]*bool{
		"--no-same-owner": &s.ownOwner, "--numeric-owner": &s.numericOwner, "--no-same-permissions": &s.applyUmask,
		"--skip-old-files": &s.keepOld, "--keep-old-files": &s.keepOld, "-k": &s.keepOld, "--keep-newer-files": &s.keepNewer,
		"--no-overwrite-dir": &s.keepDirs,
	}
	if zip {
		switches = map[string]*bool{"-j": &s.flatten, "-n": &s.keepOld, "-u": &s.keepNewer}
	}
	for i := 0; i < len(p.ExtraOpts); i++ {
		name, argument, joined := strings.Cut(p.ExtraOpts[i], "=")
		isStrip := !zip && len(name) >= len("--str") && strings.HasPrefix("--strip-components", name)
		if isStrip && !joined && i+1 < len(p.ExtraOpts) {
			i++
			argument = p.ExtraOpts[i]
		}
		if n, err := strconv.Atoi(argument); isStrip && err == nil && n >= 0 {
			s.strip = n
		} else if flag := switches[p.ExtraOpts[i]]; flag != nil {
			*flag = true
		} else if p.ExtraOpts[i] != "" {
			s.foreign = append(s.foreign, p.ExtraOpts[i])
		}
	}
	return s
}

// covers reports whether a pattern names a member, or for tar one of the directories above it.
func (s *selection) covers(pattern, name string, wildcards bool) bool {
	if s.zip {
		return sdk.MatchName(pattern, name)
	}
	pattern, name = strings.TrimRight(pattern, "/"), strings.TrimRight(name, "/")
	if !wildcards {
		return strings.HasPrefix(name+"/", pattern+"/")
	}
	return sdk.MatchName(pattern, name) || sdk.MatchName(pattern+"/*", name)
}

// choose reports whether a member is wanted, and by which entry of include.
func (s *selection) choose(name string) (chosenBy string, wanted bool) {
	for _, pattern := range s.exclude {
		if s.covers(pattern, name, true) || (!s.zip && s.covers("*/"+pattern, name, true)) {
			return "", false
		}
	}
	for _, pattern := range s.include {
		if s.covers(pattern, name, s.wildcards) {
			chosenBy = pattern
		}
	}
	return chosenBy, chosenBy != "" || len(s.include) == 0
}

// shorten returns a member's path below dest, which is empty if nothing is left of it.
func (s *selection) shorten(name string) string {
	if s.flatten {
		return name[strings.LastIndexByte(name, '/')+1:]
	}
	name = strings.TrimLeft(name, "/")
	for range s.strip {
		_, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	}
	return name
}
