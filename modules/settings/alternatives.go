package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type subcommand struct {
	Name string `arg:"name,required" json:"name" doc:"The follower's generic name."`
	Path string `arg:"path,required,path" json:"path" doc:"The file that it leads to."`
	Link string `arg:"link,required,path" json:"link" doc:"Its link."`
}

type alternativesParams struct {
	Name        string       `arg:"name,required" doc:"The generic name, such as editor."`
	Path        string       `arg:"path,path" doc:"The program that is one choice for it."`
	Family      string       `arg:"family" doc:"The family of the choice, on Red Hat systems."`
	Link        string       `arg:"link,path" doc:"The link that leads to the choice. Debian knows it for a name that exists."`
	Priority    *int         `arg:"priority" doc:"The choice's rank; a new one gets 50."`
	State       string       `arg:"state" default:"selected" choices:"present,selected,auto,absent" doc:"present registers the choice, selected also picks it, auto lets rank decide, absent removes it."`
	Subcommands []subcommand `arg:"subcommands" aliases:"slaves" doc:"Links that follow the main one."`
}

type alternative struct {
	family      string
	priority    int
	subcommands []subcommand
}

// linkGroup is what update-alternatives knows of one name.
type linkGroup struct {
	manual        bool
	link, current string
	choices       map[string]*alternative
}

// parseLinkGroup reads the output of --display, in Debian's wording or Red Hat's.
func parseLinkGroup(text string) linkGroup {
	g := linkGroup{choices: map[string]*alternative{}}
	links := map[string]string{}
	last := new(alternative)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		word, rest, _ := strings.Cut(line, " ")
		follower := word == "slave" || word == "follower"
		name, target, _ := strings.Cut(rest, " ")
		switch path, traits, dashed := strings.Cut(line, " - "); {
		case strings.HasPrefix(line, "link currently points to "):
			g.current = strings.TrimPrefix(line, "link currently points to ")
		case word == "link" && strings.HasPrefix(target, "is "):
			g.link = target[len("is "):]
		case follower && !strings.HasSuffix(name, ":"):
			links[name] = strings.TrimPrefix(target, "is ")
		case follower && target != "(null)":
			name = strings.TrimSuffix(name, ":")
			last.subcommands = append(last.subcommands, subcommand{name, target, links[name]})
		case dashed && strings.Contains(traits, "priority "):
			family, priority, _ := strings.Cut(traits, "priority ")
			last = &alternative{family: strings.TrimSpace(strings.TrimPrefix(family, "family "))}
			last.priority, _ = strconv.Atoi(priority)
			g.choices[path] = last
		case dashed:
			g.manual = strings.Contains(traits, "manual")
		}
	}
	return g
}

func alternativesModule() *sdk.Module {
	return sdk.New(sdk.Spec{
		Name: "community.general.alternatives", Doc: "Registers and picks the programs behind a generic name.", Check: true, Diff: true,
		Rules: sdk.Rules{RequiredOneOf: [][]string{{"path", "family"}}},
	}, alternatives)
}

// step is one run of update-alternatives, and the message for it.
type step struct {
	msg  string
	args []string
}

func alternatives(t *sdk.Task, p *alternativesParams) (*sdk.Result, error) {
	program, err := t.FindProgram("update-alternatives")
	if err != nil {
		return nil, err
	}
	out, err := t.Query(machine.Untranslated(program, "--display", p.Name))
	if err != nil {
		return nil, err
	}
	g := parseLinkGroup(out.Stdout)
	steps, err := p.plan(g)
	if err != nil {
		return nil, err
	}
	var said []string
	for _, s := range steps {
		said = append(said, s.msg)
		if !t.Check {
			if _, err := t.Exec(sdk.Cmd{Argv: append([]string{program}, s.args...), MustSucceed: true}); err != nil {
				return nil, err
			}
		}
	}
	r := sdk.Changed(len(steps) > 0).Set("msg", strings.Join(said, " "))
	if t.Diff && r.Changed {
		r.Set("diff", p.diff(g))
	}
	return r, nil
}

func (p *alternativesParams) plan(g linkGroup) (steps []step, err error) {
	old := g.choices[p.Path]
	if p.State == "absent" {
		if old != nil {
			steps = append(steps, step{fmt.Sprintf("Remove alternative '%s' from '%s'.", p.Path, p.Name), []string{"--remove", p.Name, p.Path}})
		}
		return steps, nil
	}
	if p.Path != "" && (old == nil || p.differsFrom(old)) {
		link := cmp.Or(p.Link, g.link)
		if !sdk.Exists(p.Path) {
			return nil, sdk.Failf("Specified path %s does not exist", p.Path)
		}
		if link == "" {
			return nil, sdk.Failf("Needed to install the alternative, but unable to do so as we are missing the link")
		}
		args := []string{"--install", link, p.Name, p.Path, strconv.Itoa(p.rank(old))}
		if p.Family != "" {
			args = append(args, "--family", p.Family)
		}
		for _, s := range p.Subcommands {
			args = append(args, "--slave", s.Link, s.Name, s.Path)
		}
		steps = append(steps, step{fmt.Sprintf("Install alternative '%s' for '%s'.", p.Path, p.Name), args})
	}
	current := g.choices[g.current]
	picked := p.Path != "" && g.current == p.Path || p.Family != "" && current != nil && current.family == p.Family
	if choice := cmp.Or(p.Path, p.Family); p.State == "selected" && !picked {
		steps = append(steps, step{fmt.Sprintf("Set alternative '%s' for '%s'.", choice, p.Name), []string{"--set", p.Name, choice}})
	}
	if p.State == "auto" && g.manual {
		steps = append(steps, step{fmt.Sprintf("Set alternative to auto for '%s'.", p.Name), []string{"--auto", p.Name}})
	}
	return steps, nil
}

func (p *alternativesParams) rank(old *alternative) int {
	if old != nil {
		return sdk.Or(p.Priority, old.priority)
	}
	return sdk.Or(p.Priority, 50)
}

func (p *alternativesParams) differsFrom(old *alternative) bool {
	lacks := func(want subcommand) bool {
		return !slices.ContainsFunc(old.subcommands, func(s subcommand) bool { // Red Hat does not show a follower's link
			return s.Name == want.Name && s.Path == want.Path && (s.Link == "" || s.Link == want.Link)
		})
	}
	return p.rank(old) != old.priority ||
		p.Subcommands != nil && (len(p.Subcommands) != len(old.subcommands) || slices.ContainsFunc(p.Subcommands, lacks))
}

func (p *alternativesParams) diff(g linkGroup) *sdk.Dict {
	describe := func(state, link string, priority int, subcommands []subcommand) *sdk.Dict {
		d := sdk.DictOf("state", state, "path", p.Path, "priority", priority, "link", link)
		if len(subcommands) > 0 {
			d.Set("subcommands", sdk.ValueOf(subcommands))
		}
		return d
	}
	old, before := g.choices[p.Path], sdk.NewDict()
	if old != nil {
		before = describe("present", g.link, old.priority, old.subcommands)
	}
	after := describe(sdk.Pick(p.State == "selected", "selected", "present"), cmp.Or(p.Link, g.link), p.rank(old), p.Subcommands).
		Set("family", sdk.Pick[sdk.Value](p.Family == "", sdk.None, sdk.Str(p.Family)))
	return sdk.DictOf("before", before, "after", sdk.Pick(p.State == "absent", sdk.DictOf("state", "absent"), after))
}
