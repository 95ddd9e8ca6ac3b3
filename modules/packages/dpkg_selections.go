package packages

import (
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type selectionParams struct {
	Name      string `arg:"name,required" doc:"The package."`
	Selection string `arg:"selection,required" choices:"install,hold,deinstall,purge" doc:"What dpkg is to do with it; hold keeps its version."`
}

func dpkgSelectionsModule(root machine.Root) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.dpkg_selections", Doc: "Holds a Debian package, or releases it.", Check: true, Diff: true}
	return sdk.New(spec, func(t *sdk.Task, p *selectionParams) (*sdk.Result, error) {
		status, err := readStatus(t, root)
		if err != nil {
			return nil, err
		}
		entry := status.find(p.Name)
		if entry == nil {
			return nil, sdk.Failf("Failed to find package '%s' to perform selection '%s'.", p.Name, p.Selection)
		}
		result := sdk.Changed(entry.selection != p.Selection).Set("before", entry.selection).Set("after", p.Selection)
		if result.Changed && !t.Check {
			_, err = t.Exec(sdk.Cmd{Argv: []string{"dpkg", "--set-selections"}, Stdin: strings.NewReader(p.Name + " " + p.Selection + "\n"), MustSucceed: true})
		}
		return result, err
	})
}
