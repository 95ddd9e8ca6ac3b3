package helper

import (
	"cmp"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"

	"krikri/internal/ansible/python"
)

// interpreters lists the programs that may run a helper, best first. site is the folder
// of Ansible, and named the interpreter that the host's variables name. Either may be empty.
func interpreters(site, named string) (all []string) {
	// Where Ansible itself is installed, its own Python has the plugins' libraries.
	if site != "" {
		all = append(all, filepath.Join(site, "../../../bin", filepath.Base(filepath.Dir(site))))
	}
	if named != "" {
		all = append(all, named)
	}
	return append(all, python.Interpreters()...)
}

// startFirst returns a process of the first interpreter for which prepare succeeds, since one
// may be broken, or too old. If there is none, the error is that of the first.
func startFirst(candidates, env []string, prepare func(*process) error) (*process, error) {
	var failure error
	var tried []string
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil || slices.Contains(tried, path) {
			continue
		}
		tried = append(tried, path)
		p, err := start(path, env)
		if err == nil {
			if err = prepare(p); err == nil {
				return p, nil
			}
			p.stop()
		}
		failure = cmp.Or(failure, err)
	}
	return nil, cmp.Or(failure, errors.New("it is written in Python, which this host lacks. Install python3 in an earlier task"))
}
