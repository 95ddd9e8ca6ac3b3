package control

import (
	"testing"

	"krikri/e2e/rig"
)

// controllerIn runs the controller as a shell does that has changed to a folder.
func (f filesFleet) controllerIn(dir string, args ...string) *rig.Process {
	argv := append([]string{programs.Controller()}, args...)
	return rig.Start(f.t, rig.ThisMachine(dir, append(rig.Env(f.Dir), "PWD="+dir, "KRIKRI_STATE_DIR="+f.State("controller")), argv...))
}

func TestAWorkingFolderBehindALinkIsKnownByItsRealPath(t *testing.T) {
	f := newFilesFleet(t, `
-- inventory --
h1
-- roles/web/tasks/main.yml --
- assert:
    that:
      - role_path | relpath(playbook_dir) == 'roles/web'
      - inventory_dir == playbook_dir
      - "'site.yml' | realpath == playbook_dir ~ '/site.yml'"
      - lookup('env', 'PWD') | basename == 'link'
-- site.yml --
- {hosts: all, gather_facts: false, roles: [web]}
`, `ln -s "$PWD" ../link`, "h1")
	f.controllerIn(f.Dir+"/link", "publish", "-i", "inventory", "site.yml").Expect(0)
	f.Agent("h1", "run").Expect(0, "All assertions passed")
	f.Agent("h1", "watch")
	f.controllerIn(f.Dir+"/link", "play", "-i", "inventory", "site.yml").Expect(0, "All assertions passed")
}
