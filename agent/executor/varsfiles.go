package executor

import (
	"bytes"
	"fmt"

	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/ansible/yaml"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// varsFiles loads files of variables for the current play, by their paths on this host.
type varsFiles struct {
	release *job.Release
	project peers.Project
	control *control.Machine
	now     *current
	out     *output
}

// compiled returns the release's unit for a file, or nil.
func (f *varsFiles) compiled(path string) *play.VarsFile {
	published, inRelease := f.release.Files.Within(path)
	if !inRelease {
		return nil
	}
	if file := f.release.Share.VarsFiles[published]; file != nil {
		return file
	}
	if file := f.now.play.Units.VarsFiles[published]; file != nil {
		return file
	}
	// A requester's own file is here only in part, and so serves only its tasks.
	if requesters := f.release.Requesters[f.now.play.Index]; requesters != nil && f.now.actor != nil {
		return requesters.VarsFiles[published]
	}
	return nil
}

// find returns the path that a name in vars_files means, or "" if there is no such file.
func (f *varsFiles) find(dirs []string, name string) string {
	name, err := f.control.ExpandUser(name)
	if err != nil {
		f.stopIfWithheld(err)
		return ""
	}
	for _, path := range play.Candidates(dirs, f.control.InRelease(name)) {
		exists, err := f.control.Exists(path)
		f.stopIfWithheld(err)
		if exists || f.compiled(path) != nil {
			return path
		}
	}
	return ""
}

// stopIfWithheld ends the run if a file of variables may exist, and cannot be had.
func (f *varsFiles) stopIfWithheld(err error) {
	if diag.Is(err, diag.Withheld) {
		f.now.stop(abort(diag.Wrap(err, f.now.play.Origin, "cannot load the play's vars_files")))
	}
}

// load returns the variables of a file of the control machine.
func (f *varsFiles) load(path string) (*value.Dict, error) {
	path = f.control.InRelease(path)
	isAsCompiled := f.compiled(path) != nil && f.control.Holds(control.Status, path)
	if !isAsCompiled && !f.control.Holds(control.Content, path) {
		return f.loadAfresh(path)
	}
	if f.compiled(path) == nil {
		if err := f.project.CompileVars(f.now.play, path); err != nil {
			return nil, err
		}
	}
	file := f.compiled(path)
	if file == nil {
		text, secret, err := f.control.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return f.parse(path, text, secret)
	}
	return variablesIn(file)
}

func variablesIn(file *play.VarsFile) (*value.Dict, error) {
	if file.Err != nil {
		return nil, file.Err
	}
	return file.Vars, nil
}

// loadAfresh loads a file that may have changed since it was compiled. Only the compiler
// can open the vault, so what it has compiled counts for a file that needs that.
func (f *varsFiles) loadAfresh(path string) (*value.Dict, error) {
	text, secret, err := f.control.ReadFile(path)
	if err == nil && !bytes.Contains(text, []byte(vaultfmt.Magic)) {
		return f.parse(path, text, secret)
	}
	if f.compiled(path) == nil {
		_ = f.project.CompileVars(f.now.play, path) // The error of reading or parsing says more.
	}
	if file := f.compiled(path); file != nil {
		return variablesIn(file)
	}
	if err != nil {
		return nil, err
	}
	return f.parse(path, text, secret)
}

// loadOrStop is load for a file whose fault ends the run for all hosts.
func (f *varsFiles) loadOrStop(path string) *value.Dict {
	variables, err := f.load(path)
	if err != nil {
		f.now.stop(abort(err))
	}
	return variables
}

// parse reads the text of a file that has not been compiled.
func (f *varsFiles) parse(path string, text []byte, secret bool) (*value.Dict, error) {
	loaded, err := yaml.Load(text, yaml.Options{File: path, Trusted: true, Warn: f.out.warn})
	if err != nil {
		return nil, err
	}
	variables, isDict := loaded.(*value.Dict)
	if !isDict && !value.IsNone(loaded) {
		return nil, fmt.Errorf("%s must be stored as a dictionary/hash", path)
	}
	if secret {
		return vars.MarkSecret(variables), nil
	}
	return variables, nil
}

// localPaths returns where paths of the publisher's lie on this host.
func localPaths(files *project.Tree, published []string) []string {
	local := make([]string, len(published))
	for i, path := range published {
		local[i] = files.Local(path)
	}
	return local
}
