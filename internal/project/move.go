package project

import (
	"path/filepath"
	"strings"
)

// A Move lays a project out at another path than the publisher has it, with all that lies
// around it at the same relative paths. The zero Move leaves every path as it is.
//
// Each folder above From becomes the folder that lies as far above To. Within that folder
// the names that lead on to From and to To change places, so no two paths become one.
type Move struct {
	From string `cbor:"1,keyasint,omitempty"`
	To   string `cbor:"2,keyasint,omitempty"`
}

// beyond is the folder for the paths that lie further from the project than "/" does from To.
const beyond = "/.beyond"

// Undone returns the inverse of the move.
func (m Move) Undone() Move { return Move{From: m.To, To: m.From} }

// Apply returns where an absolute path comes to lie. The path is not cleaned.
func (m Move) Apply(path string) string {
	if m.From == m.To {
		return path
	}
	if rest, isBeyond := cutFolder(path, beyond); isBeyond && rest != "" {
		return rest
	}
	from, to := m.From, m.To
	var fromName, toName string
	for {
		rest, isWithin := cutFolder(path, from)
		if isWithin {
			if inner, isInTheWay := cutFolder(rest, "/"+toName); isInTheWay && toName != "" {
				rest = "/" + fromName + inner
			}
			return joinRest(to, rest)
		}
		if to == "/" {
			return beyond + path
		}
		fromName, toName = filepath.Base(from), filepath.Base(to)
		from, to = filepath.Dir(from), filepath.Dir(to)
	}
}

// ApplyToLink returns the target that a link must have after the move, to lead to the same file.
func (m Move) ApplyToLink(link, target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	folder := filepath.Dir(m.Apply(link))
	wanted := m.Apply(filepath.Join(filepath.Dir(link), target))
	if filepath.Join(folder, target) == wanted {
		return target
	}
	target, _ = filepath.Rel(folder, wanted) // both are absolute
	return target
}

// cutFolder returns what follows a folder in a path. That is empty, or starts with a slash.
func cutFolder(path, folder string) (rest string, isWithin bool) {
	if path == folder {
		return "", true
	}
	rest, isWithin = strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return rest, isWithin && strings.HasPrefix(rest, "/")
}

// joinRest is the inverse of cutFolder.
func joinRest(folder, rest string) string {
	if folder == "/" && rest != "" {
		return rest
	}
	return folder + rest
}
