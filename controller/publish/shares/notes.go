package shares

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/controller/publish/needs"
	"krikri/internal/ansible/kv"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/catalog"
	"krikri/protocol/play"
)

// Note is something about a task that the publisher should know.
type Note struct {
	Origin diag.Pos
	Text   string
}

func (n Note) String() string { return place(n.Origin) + ": " + n.Text }

// place names a line, relative to the working folder if it lies within.
func place(at diag.Pos) string {
	cwd, _ := os.Getwd()
	if relative, err := filepath.Rel(cwd, at.File); err == nil && filepath.IsLocal(relative) {
		at.File = relative
	}
	at.Col = 0
	return at.String()
}

func title(site *needs.Site) string {
	if site.Name.IsZero() {
		return value.Text(site.Action.Value)
	}
	return value.Text(site.Name.Value)
}

func (b *Builder) note(at diag.Pos, format string, args ...any) {
	if n := (Note{at, fmt.Sprintf(format, args...)}); !slices.Contains(b.Notes, n) {
		b.Notes = append(b.Notes, n)
	}
}

// foresee warns of what becomes an error only if a host gets that far.
func (b *Builder) foresee(fault error) {
	warning := *diag.From(fault)
	warning.Help = strings.TrimSpace("This is an error on a host that reaches it.\n" + warning.Help)
	b.Console.Warn(&warning)
}

// takeNotes tells of each task whose meaning differs from a push run, and of each
// that would change its host on every run.
func (b *Builder) takeNotes() error {
	for _, warning := range b.Playbook.Plays[0].Outdated() {
		b.Console.Warn(warning)
	}
	for _, pl := range b.plays {
		for _, fault := range pl.Faults {
			b.foresee(fault)
		}
		if len(pl.Python) > 0 {
			b.notePython(pl)
		}
		if pl.local && !b.everyone {
			b.note(pl.Play.Origin, "this play is for localhost, so it runs %s", b.where())
		}
		if pl.schedule.Free() && (pl.schedule.MaxFail >= 0 || b.Fatal(pl.Play)) {
			b.note(pl.Play.Origin, "under strategy %s, one host's failure does not stop the others of its batch", pl.schedule.Strategy)
		}
		for _, site := range pl.Sites {
			if site.Kind == play.Module || site.Kind == play.Meta {
				b.noteDifferences(site)
				if err := b.noteRepeats(site); err != nil {
					return err
				}
			}
			b.noteLookups(site)
		}
	}
	return nil
}

func (b *Builder) where() string {
	if b.control == "" {
		return "on every host, for itself"
	}
	return "on " + b.control
}

func (b *Builder) noteDifferences(site *needs.Site) {
	at, traits := site.Origin, catalog.Of(site.Module)
	if site.Kind == play.Module && site.Module != "" && !catalog.IsNative(site.Module) && site.Library == "" {
		b.foresee(play.NoModule(site.Module, at))
	}
	switch local := b.onControl(site); {
	case local && !traits.Inside && !b.everyone:
		b.note(at, "delegated to localhost, so it runs %s", b.where())
	case site.May(play.RunOnce) && (!local || b.control != ""):
		b.note(at, "run_once: one host runs it in each of its runs, and the others take the latest result")
	}
	for _, targets := range site.Delegates {
		for _, target := range targets {
			if !traits.Inside && !needs.IsPattern(target) && !b.isControl(target) && !b.Inventory.Graph().Has(target) {
				b.note(at, "delegated to %s, which is not in the inventory and so has no agent: the task will be UNREACHABLE", target)
			}
		}
	}
	if value.Text(site.Keyword(play.Connection)) == "local" && site.Keywords.Get(play.Connection) != nil {
		b.note(at, "connection: local runs it on each host itself, not on a control machine")
	}
	if len(site.Outside) > 0 {
		path := needs.Readable(site.Outside[0])
		if len(site.Outside) > 1 {
			path += ", like the other paths that it may name,"
		}
		if traits.Source != "" {
			b.note(at, "%s is outside the project, so it is read %s", path, b.where())
		} else {
			b.note(at, "%s is outside the project, so each host reads its own", path)
		}
	}
	switch strings.TrimPrefix(site.Module, catalog.Builtin) {
	case "fetch":
		b.note(at, "fetch stores the file %s", b.where())
	case "pause":
		if !site.Args.Has("seconds") && !site.Args.Has("minutes") {
			b.note(at, "pause has nobody to ask, so it goes on at once")
		}
	case "meta":
		if what := value.Text(get(site.Args, kv.Raw)); what == "refresh_inventory" {
			b.note(at, "refresh_inventory does nothing: a release holds the inventory as it was published")
		} else if what == "end_play" || what == "end_batch" {
			b.note(at, "%s is judged by each host for itself", what)
		}
	}
}

func (b *Builder) noteLookups(site *needs.Site) {
	for _, name := range site.Lookups {
		switch {
		case b.everyone:
		case name == "env":
			b.note(site.Origin, "the env lookup reads the agent's environment; --env NAME sends a variable of yours")
		case name == "pipe" || name == "lines" || name == "url":
			b.note(site.Origin, "the %s lookup acts on each host", name)
		}
	}
	if site.ReadsPeers {
		b.note(site.Origin, "hostvars waits for its peers during the rollout, and then reads what they last reported")
	}
}

// noteRepeats tells of a task that would change its host on every run, and
// refuses one that would reboot it.
func (b *Builder) noteRepeats(site *needs.Site) error {
	if b.Once || b.Settings.Check || site.Conditional() {
		return nil
	}
	state := value.Text(get(site.Args, "state"))
	switch name := strings.TrimPrefix(site.Module, catalog.Builtin); {
	case name == "reboot":
		return diag.Errorf(site.Origin, "cannot publish a reboot that has no condition: every host would reboot in every run").
			WithHelp("Give the task a when, make it a handler, or publish with --once.")
	case catalog.Of(site.Module).FreeForm && !site.Args.Has("creates") && !site.Args.Has("removes") && site.Keyword(play.ChangedWhen) == nil:
		b.note(site.Origin, "this command runs, and counts as a change, in every run; guard it with creates, when or changed_when")
	case state == "restarted" || state == "reloaded":
		b.note(site.Origin, "the service is %s in every run; make this task a handler", state)
	case name == "file" && state == "touch" && !site.Args.Has("modification_time"):
		b.note(site.Origin, "the file is touched in every run; set modification_time and access_time to preserve")
	}
	return nil
}

func get(d *value.Dict, key string) value.Value {
	v, _ := d.Get(key)
	return v
}
