package control

import (
	"path/filepath"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/value"
)

// A file of the project has up to three paths. The *published* one is the publisher's, the
// *local* one lies under this host's Tree.Root, and the *shown* one is what playbooks see.
// That is the control machine's own path, so it is the same on every host of a run.

// shownRoot returns the folder under which playbooks see the release. It is empty if they
// see the publisher's paths.
func (m *Machine) shownRoot() string {
	if m.ShowsCopy {
		return m.Tree.Root
	}
	return m.Root
}

// ShownPath returns the path by which playbooks know a file of this machine.
func (m *Machine) ShownPath(path string) string {
	if m.shownRoot() == "" {
		return m.Tree.Published(path)
	}
	if rest, isLocal := strings.CutPrefix(path, m.Tree.Root+"/"); isLocal {
		return m.shownRoot() + "/" + rest
	}
	return path
}

// Shown is ShownPath for every path within a value.
func (m *Machine) Shown(v value.Value) value.Value {
	if m.shownRoot() == m.Tree.Root {
		return v
	}
	return mapTexts(v, m.ShownText)
}

// ShownText is ShownPath for every path within a text.
func (m *Machine) ShownText(text string) string {
	if m.shownRoot() == "" {
		return m.publishedText(text)
	}
	return moveText(text, m.Tree.Root, m.shownRoot())
}

// ShowingAs returns the machine that shows the results for something that a playbook has given.
// If that names the project by the publisher's path, so do the results.
func (m *Machine) ShowingAs(given value.Value) *Machine {
	if m.Root == "" || value.Equal(m.InCopy(given), given) {
		return m
	}
	showsPublished := *m
	showsPublished.Root = ""
	showsPublished.ShowsCopy = false
	return &showsPublished
}

// ShownPaths turns the publisher's paths into those that playbooks see. It implements magic.Paths.
type ShownPaths struct{ *Machine }

// Local returns the shown path for a published one.
func (s ShownPaths) Local(published string) string {
	if s.shownRoot() == "" {
		return published
	}
	return s.ShownPath(s.Tree.Local(published))
}

// Local returns where the release would hold a path, be it shown, published or local already.
func (m *Machine) Local(path string) string {
	if _, isLocal := m.Tree.Within(path); isLocal {
		return path
	}
	if rest, isShown := strings.CutPrefix(path, m.Root+"/"); isShown && m.Root != "" {
		return filepath.Join(m.Tree.Root, rest)
	}
	return m.Tree.Local(path)
}

// Published returns a value with the publisher's path in place of each shown or local one.
func (m *Machine) Published(v value.Value) value.Value {
	if m.Tree.Root == "" {
		return v
	}
	return mapTexts(v, m.publishedText)
}

func (m *Machine) publishedText(text string) string {
	undo := m.Tree.Move.Undone()
	return withoutRoot(withoutRoot(text, m.Tree.Root, undo), m.Root, undo)
}

// withoutRoot takes a root from each path of a text that lies under it, and moves that path.
func withoutRoot(text, root string, move project.Move) string {
	if root == "" {
		return text
	}
	parts := strings.Split(text, root+"/")
	for i := 1; i < len(parts); i++ {
		parts[i] = moveStart("/"+parts[i], move)
	}
	return strings.Join(parts, "")
}

// InCopy returns a value in which each of the publisher's paths of the project leads into
// this host's copy, for a program that works on the control machine or stands in for it.
func (m *Machine) InCopy(v value.Value) value.Value {
	if m.IsOwn || m.Tree.Root == "" {
		return v
	}
	return mapTexts(v, m.TextInCopy)
}

// TextInCopy is InCopy for a text.
func (m *Machine) TextInCopy(text string) string {
	if m.IsOwn || m.Tree.Root == "" {
		return text
	}
	parts := cutAtPaths(text, m.isPublished)
	for i := 1; i < len(parts); i++ {
		parts[i] = m.Tree.Root + moveStart(parts[i], m.Tree.Move)
	}
	return strings.Join(parts, "")
}

// ShownOutput returns the publisher's answer to a command with the paths that playbooks see.
func (m *Machine) ShownOutput(answer *Answer) *Answer {
	shown := *answer
	shown.Data = []byte(m.ShownText(m.TextInCopy(string(answer.Data))))
	return &shown
}

// isPublished reports whether the release answers for a path of the publisher's, or for
// the folder from which that climbs.
func (m *Machine) isPublished(path string) bool {
	start, _, _ := strings.Cut(path, "/..")
	local := m.Tree.Local(start)
	return filepath.IsAbs(start) && m.Local(start) == local && m.Tree.Covers(local)
}

// ProjectPathsIn lists the paths within a value at which the control machine has a file or
// folder of the project.
func (m *Machine) ProjectPathsIn(v value.Value) (paths []string) {
	note := func(path string) bool {
		local := m.Local(path)
		isOfProject := local != path && m.Tree.Covers(local) && m.Tree.Exists(local)
		if isOfProject {
			paths = append(paths, path)
		}
		return isOfProject
	}
	mapTexts(v, func(text string) string {
		cutAtPaths(text, note)
		return text
	})
	return paths
}

// CheckCopy returns an error unless the project lies on this host where the release tells
// every host that it does. It is for the control machine.
func (m *Machine) CheckCopy() error {
	if m.Root == "" {
		return nil
	}
	top := m.Tree.Local(m.Tree.Move.From)
	actual, err := filepath.EvalSymlinks(top)
	if shown := filepath.Join(m.Root, m.Tree.Move.To); err == nil && actual != shown {
		return diag.Errorf(diag.Pos{}, "cannot work as localhost: the release has %s's copy of the project at %s, but it is at %s. "+
			"The controller knows that now, so publish again", m.Name, shown, actual).Of(diag.Withheld)
	}
	return err
}
