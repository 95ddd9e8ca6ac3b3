package needs

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"krikri/controller/project"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/py/ospath"
)

// maxScanned bounds how much of a file is searched for a private key.
const maxScanned = 1 << 20

// privateKey matches the start of a key in PEM's, OpenSSH's, PGP's, PuTTY's or age's form,
// also within a quoted string, and one of Krikri's own tokens.
// Code or a template that only has the heading does not match.
var privateKey = regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{4,5}(\s|\\[nr])*([A-Za-z0-9+/]{16}|[A-Za-z-]+: )` +
	`|PuTTY-User-Key-File-\d+: |AGE-SECRET-KEY-(PQ-)?1[0-9A-Z]{16}|krikri-(enroll|operator|offline-private-key)\.[\w-]{16}`)

// privacy tells which files of a project are private, and which are never sent.
type privacy struct {
	// neverSent holds the inventory's files, its folders of variables and the vault
	// passwords' files, each also with its links resolved.
	neverSent folderSet
	// confidential holds files and folders that are as good as private, though the project does
	// not mark them: what else lies in an inventory's folder, files of -e, and the log.
	confidential folderSet
	git          gitIgnores
	namesakes    *namesakes
	// realPaths, secrets and inState keep the answers of real, isSecret and isInState.
	inState   map[string]bool
	realPaths map[string]string
	secrets   map[string]bool
	// err is the first failure to tell whether a file is private. The file then counts as private.
	err error
}

func (f *Finder) newPrivacy(p *project.Project) *privacy {
	bases := folderSet{}
	v := &privacy{
		neverSent:    folderSet{},
		confidential: folderSet{},
		realPaths:    map[string]string{},
		secrets:      map[string]bool{},
		inState:      map[string]bool{},
	}
	v.git = gitIgnores{playbookDir: v.real(f.playbookDir()), around: map[string][]*repository{}}
	v.namesakes = newNamesakes(p.Inventory.Graph().Names(), func(dir string) bool {
		return bases[dir] || holds(dir, f.playbookDir()) || holds(dir, v.git.playbookDir) || isRole(dir)
	})

	var varsDirs []string
	for _, play := range p.Playbook.Plays {
		v.mark(bases, play.Dir)
		varsDirs = append(varsDirs, play.Dirs...)
	}
	for _, source := range p.Inventory.Sources() {
		switch {
		case isFile(source):
			v.mark(v.neverSent, source)
			varsDirs = append(varsDirs, filepath.Dir(source))
		case filepath.IsAbs(source):
			varsDirs = append(varsDirs, source)
			if !holds(source, f.playbookDir()) {
				v.mark(v.confidential, source)
			}
		}
	}
	for _, dir := range varsDirs {
		v.mark(v.neverSent, filepath.Join(dir, "host_vars"), filepath.Join(dir, "group_vars"))
	}
	v.mark(v.neverSent, p.Inventory.Files()...)
	v.mark(v.neverSent, p.Keyring.Files()...)
	v.mark(v.confidential, extraVarsFiles(p)...)
	if p.Config.LogPath != "" {
		v.mark(v.confidential, p.Config.LogPath)
	}
	return v
}

// extraVarsFiles lists the files that -e names.
func extraVarsFiles(p *project.Project) []string {
	var paths []string
	for _, text := range p.Extra {
		if name, isFile := strings.CutPrefix(text, "@"); isFile {
			path, _ := ospath.Abs(name)
			paths = append(paths, path)
		}
	}
	return paths
}

// mark adds paths to a set, as they are written and with their links resolved.
func (v *privacy) mark(set folderSet, paths ...string) {
	for _, path := range paths {
		path, _ = ospath.Abs(path)
		set[path] = true
		set[v.real(path)] = true
	}
}

// real returns a path with its links resolved. A link that leads nowhere stays.
func (v *privacy) real(path string) string {
	real, known := v.realPaths[path]
	if known {
		return real
	}
	real = path
	if dir := filepath.Dir(path); dir != path {
		real = filepath.Join(v.real(dir), filepath.Base(path))
	}
	if _, err := os.Readlink(real); err == nil {
		target, _ := filepath.EvalSymlinks(real)
		real = cmp.Or(target, real)
	}
	v.realPaths[path] = real
	return real
}

// isNeverSent reports whether a path is, or leads to, the inventory, its variables, a
// vault password, a part of .git, or the state of a controller or an agent.
func (v *privacy) isNeverSent(path string) bool {
	return slices.ContainsFunc([]string{path, v.real(path)}, func(path string) bool {
		return v.neverSent.around(path) != "" || strings.Contains(path+"/", "/.git/") || v.isInState(filepath.Dir(path))
	})
}

// isInState reports whether a folder is, or lies in, the state folder of a controller or an agent.
func (v *privacy) isInState(dir string) bool {
	inState, known := v.inState[dir]
	if known {
		return inState
	}
	has := func(name string) bool { return isFile(filepath.Join(dir, name)) }
	// Whatever lies above the project, the project itself is no part of a state.
	if !holds(dir, v.git.playbookDir) && filepath.Dir(dir) != dir {
		isControllers := has("keys/server.key") && (has("krikri.db") || has("database"))
		inState = isControllers || (has("identity") && has("enrolment")) || v.isInState(filepath.Dir(dir))
	}
	v.inState[dir] = inState
	return inState
}

// isSecret reports whether a file is private whatever its name: it is vaulted, holds a
// private key, or is ignored by git.
func (v *privacy) isSecret(path string) bool {
	secret, known := v.secrets[path]
	if !known {
		secret = v.isIgnored(path) || holdsSecret(path)
		v.secrets[path] = secret
	}
	return secret
}

// mayBeSecret is isSecret for a file that is sent either way, so that it is no fault if git cannot tell.
func (v *privacy) mayBeSecret(path string) bool {
	before := v.err
	secret := v.isSecret(path)
	if before == nil && v.err != nil {
		v.err = nil
		delete(v.secrets, path)
	}
	return secret
}

// isIgnored reports whether git ignores a path, or what it leads to.
func (v *privacy) isIgnored(path string) bool {
	itself := filepath.Join(v.real(filepath.Dir(path)), filepath.Base(path))
	return slices.ContainsFunc([]string{itself, v.real(path)}, func(path string) bool {
		ignored, err := v.git.ignores(path)
		v.err = cmp.Or(v.err, err)
		return ignored || err != nil
	})
}

// holdsSecret reports whether a file is vaulted or holds a private key. One that cannot
// be read may do so.
func holdsSecret(path string) bool {
	if !isFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, maxScanned))
	if err != nil || vaultfmt.IsVaulted(head) {
		return true
	}
	// The plain search is much faster than the pattern, and rules out nearly every file.
	mentions := func(word string) bool { return bytes.Contains(head, []byte(word)) }
	return slices.ContainsFunc([]string{"PRIVATE KEY", "PuTTY-User-", "AGE-SECRET-", "krikri-"}, mentions) && privateKey.Match(head)
}

// namedAfter returns the hosts that a file, or else what it leads to, is named after.
func (v *privacy) namedAfter(path string) []string {
	if hosts := v.namesakes.of(path); len(hosts) > 0 {
		return hosts
	}
	return v.namesakes.of(v.real(path))
}

// A recipient is a host, or AnyHost, that gets a file, and how it gets it.
type recipient struct {
	host string
	want Want
}

// recipients returns those of some hosts that may have a file which they have found.
// A private file that only a wildcard matches goes to no host but one that it is named after.
func (e *evaluator) recipients(hosts []string, file Found) []recipient {
	privacy := e.files.privacy
	want := file.Want
	switch {
	case file.Dir || want.Has(Named|OnDisk|AsLink):
	case len(privacy.namedAfter(file.Path)) > 0:
		hosts = e.among(hosts, privacy.namedAfter(file.Path))
		want |= Named
	case privacy.isSecret(file.Path):
		return nil
	}
	all := make([]recipient, len(hosts))
	for i, host := range hosts {
		all[i] = recipient{host, want}
	}
	return all
}

// among returns those of some names that are among hosts, which may be AnyHost.
func (e *evaluator) among(hosts, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		if hosts[0] == AnyHost {
			return !e.has(name)
		}
		return !slices.Contains(hosts, name)
	})
}
