package shares

import (
	"maps"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/hosts"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// delegatedReads names the variables that the play's delegates need.
func (planned *plannedPlay) delegatedReads() []string {
	var names []string
	for task := range planned.Served {
		names = append(names, task.Reads...)
	}
	return sortedSet(append(names, planned.WithinNamed(names)...))
}

// requestersBundle holds what a delegate needs of the hosts that may delegate to it.
func (c *content) requestersBundle(planned *plannedPlay) (bundle, error) {
	reads := play.Sharing{Names: planned.delegatedReads()}
	requesters := &play.Requesters{Play: planned.Play.Index, Hosts: map[string]*value.Dict{}, VarsFiles: map[string]*play.VarsFile{}}
	named := wanted{}
	for _, host := range c.b.requesters(planned) {
		vars, err := c.b.project.HostVars(host, planned.Play)
		if err != nil {
			return bundle{}, err
		}
		if own := planned.Own[host]; own != nil {
			named.add(wanted(own.Files).only(needs.Delegated))
			for path, want := range own.Vars {
				file := planned.asReceived(path, want)
				requesters.VarsFiles[path] = &play.VarsFile{Vars: reads.Filter(file.Vars)}
			}
		}
		if err := c.addGroupVars(requesters, host, reads); err != nil {
			return bundle{}, err
		}
		// An agent knows the control machine by one name, whatever the inventory calls it.
		if hosts.IsLocalhost(host) {
			host = play.Localhost
		}
		requesters.Hosts[host] = reads.Filter(vars)
	}
	files, opened := c.files.read(c.withoutPrivate(bundleKey{ofRequesters, planned}, named))
	requesters.Opened = opened
	return bundle{document: play.Bundle{Requesters: requesters}, files: files}, nil
}

// addGroupVars adds what a requester can gain through group_by, as far as its delegated tasks read that.
func (c *content) addGroupVars(requesters *play.Requesters, host string, reads play.Sharing) error {
	if hosts.IsLocalhost(host) {
		return nil
	}
	gains, err := c.b.groupVars(host)
	for group, gain := range gains {
		gains[group] = reads.Filter(gain)
	}
	maps.DeleteFunc(gains, func(_ string, gain *value.Dict) bool { return gain.Len() == 0 })
	if len(gains) == 0 {
		return err
	}
	if requesters.GroupVars == nil {
		requesters.GroupVars = map[string]map[string]*value.Dict{}
	}
	requesters.GroupVars[host] = gains
	return nil
}

// excerptBundle holds a play as a delegate that is not in it gets it: the tasks that it
// may be asked to run, the ways to them, and the variables and files that they name.
func (c *content) excerptBundle(planned *plannedPlay) bundle {
	x := excerpt{served: planned.Served, reads: setOf(planned.delegatedReads())}
	named := wanted(planned.Common.Files).only(needs.Delegated | needs.Code)
	return c.withFiles(x.play(planned.common()), c.withoutPrivate(bundleKey{ofExcerpt, planned}, named))
}

// An excerpt cuts a play down to what a delegate needs.
type excerpt struct {
	served map[*play.Task]bool
	reads  map[string]bool
}

func (x excerpt) play(whole *play.Play) *play.Play {
	return &play.Play{
		Index:     whole.Index,
		Origin:    whole.Origin,
		Name:      whole.Name,
		Dir:       whole.Dir,
		Plugins:   whole.Plugins,
		VarsFiles: whole.VarsFiles,
		Root:      x.task(whole.Root),
		Handlers:  x.tasks(whole.Handlers),
		Vars:      x.vars(whole.Vars),
		Units:     x.units(whole.Units),
	}
}

func (x excerpt) units(whole play.Units) play.Units {
	cut := play.Units{
		TaskFiles: map[string]*play.TaskFile{},
		VarsFiles: map[string]*play.VarsFile{},
		Roles:     map[string]*play.Role{},
	}
	for key, file := range whole.TaskFiles {
		cut.TaskFiles[key] = &play.TaskFile{Path: file.Path, Tasks: x.tasks(file.Tasks), Digest: file.Digest}
	}
	for key, file := range whole.VarsFiles {
		cut.VarsFiles[key] = &play.VarsFile{Vars: x.vars(file.Vars)}
	}
	for key, original := range whole.Roles {
		role := *original
		role.Dependencies = x.tasks(role.Dependencies)
		role.Checks = nil
		cut.Roles[key] = &role
	}
	return cut
}

func (x excerpt) tasks(whole []*play.Task) []*play.Task {
	var cut []*play.Task
	for _, task := range whole {
		// Blocks and imports stay, since a role within one shows its variables to the whole play.
		if x.served[task] || task.Static() {
			cut = append(cut, x.task(task))
		}
	}
	return cut
}

// task returns a copy of a task that is served, and the bare frame of any other.
func (x excerpt) task(whole *play.Task) *play.Task {
	cut := play.Task{Kind: whole.Kind, ID: whole.ID, Action: whole.Action, Unit: whole.Unit}
	if x.served[whole] {
		cut = *whole
	}
	cut.Vars = x.vars(whole.Vars)
	for section, list := range whole.BlockLists() {
		*cut.BlockLists()[section] = x.tasks(*list)
	}
	if whole.Role != nil {
		use := *whole.Role
		use.Params = x.vars(use.Params)
		use.Identity = "" // a digest of the parameters, which may be secret
		cut.Role = &use
	}
	return &cut
}

// vars keeps the variables that a delegate needs. The others fail if they are used.
func (x excerpt) vars(whole *value.Dict) *value.Dict {
	cut := value.NewDict()
	for name, v := range whole.Named() {
		if !x.reads[name] && !isPlainSetting(name, v) {
			err := diag.Errorf(diag.Pos{}, "cannot read %q on a delegate: no delegated task names it", name).
				WithHelp("Name it in the task, in place of working out its name.").Of(diag.Withheld)
			v = value.Unavailable{Err: err}
		}
		cut.Set(name, v)
	}
	return cut
}

// isPlainSetting reports whether a variable says how modules run, and is no secret or password.
func isPlainSetting(name string, v value.Value) bool {
	return play.Restricted(name) && !value.HasSecret(v) && !strings.Contains(name, "pass")
}
