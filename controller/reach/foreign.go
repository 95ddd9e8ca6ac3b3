package reach

import (
	"os"
	"slices"

	"krikri/internal/diag"
	"krikri/internal/python"
)

// newLibrary returns the publisher's Python files. The play learns where Ansible
// is installed only if it uses something from there.
func (a *analyser) newLibrary() *python.Library {
	return &python.Library{Paths: a.Play.PluginPaths, Site: func() string {
		a.Play.Plugins.Site = a.Play.Router.Site()
		return a.Play.Plugins.Site
	}}
}

// foreign wants all that the task's module is made of, if that is a file.
func (in *inspection) foreign() {
	task := in.site.Task
	if task.Library == "" {
		return
	}
	if obstacle := python.ActionObstacle(task.Module, task.Library); obstacle != nil {
		in.obstacle(obstacle)
		return
	}
	in.Common.add(false, task.Library, Named)
	if program, _ := os.ReadFile(task.Library); python.IsModule(program) {
		gathered, obstacle := in.library.Module(task.Module, task.Library)
		in.needsPython("module "+task.Module, gathered.Files(), obstacle)
	}
}

// needsPython wants the files of a module or plugin, and tells of what stops it.
func (in *inspection) needsPython(what string, files []string, obstacle *diag.Error) {
	for _, file := range files {
		in.Common.add(false, file, Named)
	}
	if obstacle != nil {
		in.obstacle(obstacle)
	} else if !slices.Contains(in.Python, what) {
		in.Python = append(in.Python, what)
	}
}

func (in *inspection) obstacle(err *diag.Error) {
	placed := *err
	placed.Origin = in.site.Origin
	in.fault(&placed)
}
