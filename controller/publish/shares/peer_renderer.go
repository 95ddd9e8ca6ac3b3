package shares

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/helper"
	"krikri/internal/ansible/python"
	"krikri/internal/control"
	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/lookups"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/protocol/magic"
	"krikri/protocol/play"
)

// A peerRenderer renders shared variables, one host at a time, with what is known before a
// run. It implements jinja.Scope and control.Link, and so hears whatever a template turns to.
type peerRenderer struct {
	ctx context.Context
	b   *Builder
	// shared guards the builder and the project, which other renderers use too.
	shared  *sync.Mutex
	machine *control.Machine
	engines map[*plannedPlay]*jinja.Engine
	helpers []*helper.Helper
	uses    map[string]templateUses

	// The rest describes the variable that is being rendered.
	host   *peerHost
	folder *peerFolder
	magic  magic.Variables
	// isNamed is set if a play reads it of this host by name.
	isNamed bool
	// isUnsettled is set once it has read what a run can change, or wanted another control machine.
	isUnsettled bool
	// wantedControl is set in the latter case.
	wantedControl bool
	// looked names the variables that it has read, but for magic ones, and opened the plain files of the project.
	looked, opened []string
}

func newPeerRenderer(ctx context.Context, b *Builder, shared *sync.Mutex) *peerRenderer {
	r := &peerRenderer{ctx: ctx, b: b, shared: shared, engines: map[*plannedPlay]*jinja.Engine{}, uses: map[string]templateUses{}}
	shared.Lock()
	defer shared.Unlock()
	r.magic = b.project.Magic()
	tree := &project.Tree{Opened: map[string]string{}}
	tree.Unseal = func(path string) (string, error) {
		shared.Lock()
		defer shared.Unlock()
		text, _, err := b.project.Loader.Read(path)
		if err == nil {
			tree.Opened[path], err = project.InMemory(path, text)
		}
		return tree.Opened[path], err
	}
	r.machine = &control.Machine{Tree: tree, Link: r, Env: b.options.Env, Passwords: b.project.Keyring.Files()}
	return r
}

func (r *peerRenderer) close() {
	for _, h := range r.helpers {
		h.Close()
	}
}

// engine returns one with the lookups of the current folder's play.
func (r *peerRenderer) engine() *jinja.Engine {
	planned := r.folder.planned
	if r.engines[planned] == nil {
		r.shared.Lock()
		defer r.shared.Unlock()
		paths := planned.Play.PluginPaths()
		site := func() string {
			r.shared.Lock()
			defer r.shared.Unlock()
			return planned.Play.Router.Site()
		}
		library := &python.Library{Paths: func() play.PluginPaths { return paths }, Site: site}
		plugins := &helper.Helper{Library: library, Control: r.machine, Warn: r.b.project.Console.Warn, Config: r.b.project.Config.Values}
		native := lookups.Table(lookups.Env{Control: r.machine, Config: r.b.project.Settings.Config.Get})
		r.helpers = append(r.helpers, plugins)
		r.engines[planned] = jinja.New(jinja.Config{Extensions: r.b.project.Settings.Extensions, Control: r.machine, Lookups: plugins.Lookups(native)})
	}
	return r.engines[planned]
}

// renderHost works out those shared variables of a host that are new, or newly read by name.
func (r *peerRenderer) renderHost(host *peerHost) {
	r.host = host
	r.magic.Host = host.name
	fits := func(pattern string) bool { return needs.Matches(pattern, host.name) }
	for _, name := range host.names(r.b.sharing, r.b.project.ExtraVars) {
		r.isNamed = slices.ContainsFunc(r.b.peerPlan.readers[name], fits) || slices.Contains(host.asDelegate, name)
		if wasNamed, isDone := host.done[name]; (isDone && wasNamed == r.isNamed) || r.ctx.Err() != nil {
			continue
		}
		host.done[name] = r.isNamed
		for _, r.folder = range host.folders {
			r.magic.PlaybookDir = r.folder.planned.Play.Dir
			r.magic.HostVars = r.folder.written
			r.share(name)
		}
	}
}

// share works out what peers get of one variable in the current folder.
func (r *peerRenderer) share(name string) {
	written, isDefined := r.folder.written.Get(name)
	extra, isExtra := r.b.project.ExtraVars.Get(name)
	switch {
	case isExtra && !value.HasTemplate(extra):
		// Every host has it.
		return
	case isExtra:
		written = extra
	case r.host.gained[name]:
		r.host.sharesGained[name] = true
		r.note(name, func(variable *sharedVariable) { variable.isProvisional = true })
	}
	if !isDefined && !isExtra {
		return
	}
	shared := written
	if value.HasTemplate(written) {
		shared = r.render(name, written)
	}
	if !r.isNamed && value.HasSecret(shared) {
		shared = play.NotNamed(name)
	}
	r.folder.shared.Set(name, shared)
}

// render returns a variable's value if that rests on the inventory alone. Otherwise it leaves
// the variable to the reader or the owner, and returns what the release is to hold.
func (r *peerRenderer) render(name string, written value.Value) value.Value {
	r.isUnsettled = false
	r.looked = nil
	r.opened = nil
	r.wantedControl = false
	c := r.engine().Context(r)
	rendered := c.AsData(written, name, r.host.name)
	if !r.isNamed && c.HasLookedUp() {
		return play.NotNamed(name)
	}
	// What fails here may only lack a plugin that a host has.
	failure, hasFailed := rendered.(value.Unavailable)
	mayPassElsewhere := hasFailed && failure.Err.Kind == diag.General && !c.HasLookedUp()
	if !r.isUnsettled && !mayPassElsewhere && !r.showsPath(rendered) {
		return rendered
	}

	uses := r.usesOf(written)
	closure := needs.Closure([]string{name}, r.folder.written)
	closure = append(closure, needs.Closure(uses.variables, r.folder.written)...)
	isSecret := readsSecret(closure, r.folder.written) && (!r.isNamed || r.hidesSecret(written, uses))
	isLive := r.b.control != ""
	// Until its owner runs, only a reader can put a variable's query to a live control machine.
	lacksAnswer := isLive && r.wantedControl && r.isNamed && r.host.startsLate
	uses.asksControl = uses.asksControl || lacksAnswer
	switch {
	case !r.isNamed && (isSecret || uses.asksControl || uses.readsEnvironment):
		return play.NotNamed(name)
	case !isSecret && !uses.isOpen && !uses.readsEnvironment && (!uses.asksControl || isLive):
	case r.host.giverOf(closure, uses.isOpen) == nil && !lacksAnswer:
		if !r.host.isIdle {
			r.leaveToOwner(name)
		}
		return rendered
	case uses.isOpen:
		// The template does not say what it reads, so the reader needs all that the host has.
		uses.variables = append(uses.variables, r.looked...)
		r.host.reads = append(r.host.reads, needs.PeerRead{Hosts: r.namedHosts(name)})
		r.note(name, func(variable *sharedVariable) {
			variable.reads[""] = true
			variable.files = append(variable.files, r.opened...)
		})
	}
	r.leaveToReader(name, uses)
	return written
}

// showsPath reports whether a value holds a path of the project, and hosts know that by another.
func (r *peerRenderer) showsPath(rendered value.Value) bool {
	if !r.host.isOwnControl && (r.b.control == "" || r.b.live) {
		return false
	}
	return slices.ContainsFunc(textsIn(rendered), func(text string) bool { return strings.Contains(text, r.magic.PlaybookDir) })
}

// note changes what the plan knows of a variable.
func (r *peerRenderer) note(name string, change func(*sharedVariable)) {
	r.shared.Lock()
	defer r.shared.Unlock()
	variables := r.b.peerPlan.variables
	if variables[name] == nil {
		variables[name] = &sharedVariable{reads: map[string]bool{}}
	}
	change(variables[name])
}

func (r *peerRenderer) leaveToOwner(name string) {
	r.host.provisional[name] = true
	r.note(name, func(variable *sharedVariable) { variable.isProvisional = true })
}

func (r *peerRenderer) leaveToReader(name string, uses templateUses) {
	r.note(name, func(variable *sharedVariable) {
		variable.asksControl = variable.asksControl || (uses.asksControl && r.b.control != "")
		for _, read := range uses.variables {
			variable.reads[read] = true
		}
	})
	// What is only shared with all the rest has all that it reads among that rest.
	if !r.isNamed && r.b.sharing.Computed {
		return
	}
	for _, read := range uses.variables {
		r.host.reads = append(r.host.reads, needs.PeerRead{Name: read, Hosts: r.namedHosts(name)})
	}
}

// namedHosts returns patterns that fit the current host, and as few others as a variable's readers allow.
func (r *peerRenderer) namedHosts(name string) []string {
	if patterns := r.b.peerPlan.readers[name]; len(patterns) > 0 {
		return patterns
	}
	return []string{r.host.name}
}

// Lookup implements jinja.Scope.
func (r *peerRenderer) Lookup(name string) (value.Value, bool) {
	if variable := magic.Find(name); variable != nil && !variable.Weak {
		return r.lookupMagic(variable)
	}
	r.looked = append(r.looked, name)
	if extra, isExtra := r.b.project.ExtraVars.Get(name); isExtra {
		return extra, true
	}
	r.isUnsettled = r.isUnsettled || r.b.grants.MayChange(name) || r.b.grants.Added.Has(name) || r.host.gained[name]
	return r.folder.written.Get(name)
}

func (r *peerRenderer) lookupMagic(variable *magic.Variable) (value.Value, bool) {
	v, isDefined := r.magic.Lookup(variable.Name)
	switch {
	case variable.Name == "ansible_facts":
		r.isUnsettled = true
		return value.NewDict(), true
	case !isDefined:
	case variable.Known == magic.InRun, variable.FromHostName && r.host.isPool:
		r.isUnsettled = true
	case variable.Known == magic.UnlessInventoryChanges:
		r.isUnsettled = r.isUnsettled || r.b.finder.InventoryChanges || (variable.ListsHosts && r.b.hasPools)
	}
	return v, isDefined
}

// Names implements jinja.Scope.
func (r *peerRenderer) Names() []string {
	r.isUnsettled = true
	return slices.Concat(jinja.Over(r.b.project.ExtraVars, jinja.Vars(r.folder.written)).Names(), r.magic.Names())
}

// Holds implements control.Link.
func (r *peerRenderer) Holds(kind control.Kind, path string) bool {
	r.shared.Lock()
	defer r.shared.Unlock()
	if kind == control.Content && r.b.finder.InProject(path) && r.b.finder.IsPlain(path, needs.AnyHost) {
		r.opened = append(r.opened, path)
	}
	mayBeWritten := r.b.control != "" && slices.ContainsFunc(r.b.plays, func(planned *plannedPlay) bool { return planned.local || planned.HasLocalTasks })
	return kind != control.Home && kind != control.Lookup && r.b.finder.InProject(path) && !mayBeWritten
}

// Ask implements control.Link. It acts only for a value that is final, and that a play reads by name.
func (r *peerRenderer) Ask(q control.Query, here control.Perform) *control.Answer {
	isElsewhere := r.host.isOwnControl || (r.b.control != "" && q.Kind != control.Variable)
	r.isUnsettled = r.isUnsettled || isElsewhere
	r.wantedControl = r.wantedControl || (isElsewhere && !r.host.isOwnControl)
	if isElsewhere || !r.isNamed || (r.isUnsettled && q.Kind.Acts()) || !r.mayMakePassword(q) {
		return control.Withheld("its %s is not known at publish, and the host has not run", q.Kind)
	}
	ctx, cancel := context.WithTimeoutCause(r.ctx, queryTimeout, diag.Errorf(diag.Pos{}, "it did not end within %v", queryTimeout))
	defer cancel()
	r.machine.Deadline = func() context.Context { return ctx }
	return control.ForAnother(q, here(ctx))
}

// mayMakePassword reports whether a query is for no password, or for one whose file exists or may be made.
func (r *peerRenderer) mayMakePassword(q control.Query) bool {
	if q.Text != control.PasswordLookup {
		return true
	}
	path := value.Text(get(q.Details, control.PasswordFile))
	if _, err := os.Stat(path); err == nil {
		return true
	}
	if !r.b.options.CreatePasswords {
		r.host.refusal = missingPassword(q.At, path)
	}
	return r.b.options.CreatePasswords && !r.b.options.DryRun
}
