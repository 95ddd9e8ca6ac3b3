package executor

import (
	"fmt"

	"krikri/agent/job"
	"krikri/agent/peers"
	"krikri/agent/vars"
	"krikri/internal/ansible/yaml"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// varsFiles loads files of variables for the current play, by their paths on this host.
type varsFiles struct {
	release *job.Release
	project peers.Project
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
	return f.now.play.Units.VarsFiles[published]
}

func (f *varsFiles) has(path string) bool {
	return f.compiled(path) != nil || f.release.Files.Exists(path)
}

// load returns the variables of a file of the project, or of the host.
func (f *varsFiles) load(path string) (*value.Dict, error) {
	if f.compiled(path) == nil {
		if err := f.project.CompileVars(f.now.play, path); err != nil {
			return nil, err
		}
	}
	file := f.compiled(path)
	if file == nil {
		return f.read(path)
	}
	if file.Err != nil {
		return nil, file.Err
	}
	return file.Vars, nil
}

// loadOrStop is load for a file whose fault ends the run for all hosts.
func (f *varsFiles) loadOrStop(path string) *value.Dict {
	variables, err := f.load(path)
	if err != nil {
		f.now.stop(abort(err))
	}
	return variables
}

// read parses a file that has not been compiled.
func (f *varsFiles) read(path string) (*value.Dict, error) {
	text, secret, err := f.release.Files.ReadFile(path)
	if err != nil {
		return nil, err
	}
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
