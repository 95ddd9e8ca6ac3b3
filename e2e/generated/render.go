package generated

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"krikri/internal/ansible/vaultfmt"
)

const vaultPassword = "open sesame"

// renderer collects the files of a project, and the errors in making them.
type renderer struct {
	files map[string]string
	// templates is the folder in which the task at hand finds its templates.
	templates string
	// handlers holds the handlers of the play at hand.
	handlers []*Task
	err      error
}

// Render returns the files of a project.
func Render(p *Project) (Case, error) {
	r := &renderer{files: map[string]string{}, templates: "project/templates/"}
	c := Case{Seed: p.Seed, Files: r.files}
	for _, host := range p.Hosts {
		c.Hosts = append(c.Hosts, host.Name)
		r.facts(host)
	}
	r.inventory(p)
	r.variableFiles(p)
	plays := sequence()
	for _, play := range p.Plays {
		plays.Content = append(plays.Content, r.play(play))
	}
	r.write("project/site.yml", plays)
	r.operatorFiles(c)
	return c, r.err
}

func (r *renderer) write(path string, document *yaml.Node) {
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	r.err = errors.Join(r.err, encoder.Encode(document), encoder.Close())
	r.files[path] = out.String()
}

func (r *renderer) facts(host *Host) {
	if len(host.Facts) == 0 {
		return
	}
	lines := []string{"[site]\n"}
	for _, fact := range host.Facts {
		lines = append(lines, fact.Name+"="+fact.Value+"\n")
	}
	r.files["facts/"+host.Name+"/machine.fact"] = strings.Join(lines, "")
}

// operatorFiles adds the files of the operator's home, if a lookup names them.
func (r *renderer) operatorFiles(c Case) {
	if !c.mentions(keysFolder) {
		return
	}
	for _, host := range c.Hosts {
		r.files["home/keys/"+host+".pub"] = fmt.Sprintf("key of %s {{ app_port }}\n", host)
	}
}

func (r *renderer) inventory(p *Project) {
	hosts := newMapping()
	var groups []string
	for _, host := range p.Hosts {
		hosts.set(host.Name, r.variables(p.variablesOf(InventoryHost, host.Name)))
		groups = append(groups, host.Groups...)
	}
	slices.Sort(groups)
	children := newMapping()
	for _, group := range slices.Compact(groups) {
		members := newMapping()
		for _, host := range p.Hosts {
			if slices.Contains(host.Groups, group) {
				members.set(host.Name, newMapping().node())
			}
		}
		entry := newMapping().set("hosts", members.node())
		entry.setFilled("vars", r.variables(p.variablesOf(InventoryGroup, group)))
		children.set(group, entry.node())
	}
	all := newMapping().set("hosts", hosts.node())
	all.setFilled("vars", r.variables(p.variablesOf(InventoryGroup, "all")))
	all.setFilled("children", children.node())
	r.write("project/inventory.yml", newMapping().set("all", all.node()).node())
}

func (r *renderer) variableFiles(p *Project) {
	for _, v := range p.Variables {
		paths := map[Source]string{
			HostVars:  "project/host_vars/" + v.Owner + ".yml",
			GroupVars: "project/group_vars/" + v.Owner + ".yml",
			ExtraVars: extraVarsFile,
		}
		if path := paths[v.Source]; path != "" && r.files[path] == "" {
			r.write(path, r.variables(p.variablesOf(v.Source, v.Owner)))
		}
	}
}

func (p *Project) variablesOf(source Source, owner string) []Variable {
	return slices.DeleteFunc(slices.Clone(p.Variables), func(v Variable) bool { return v.Source != source || v.Owner != owner })
}

func (r *renderer) variables(variables []Variable) *yaml.Node {
	m := newMapping()
	for _, v := range variables {
		m.set(v.Name, r.value(v))
	}
	return m.node()
}

func (r *renderer) value(v Variable) *yaml.Node {
	switch v.Value.Kind {
	case Number:
		return scalar("!!int", v.Value.Text)
	case List:
		return words(strings.Fields(v.Value.Text)...)
	case Unsafe:
		return scalar("!unsafe", v.Value.Text)
	case Vaulted:
		// A fixed salt keeps the files the same from run to run.
		sealed, err := vaultfmt.Encrypt([]byte(v.Value.Text), []byte(vaultPassword), "", []byte(v.Name))
		r.err = errors.Join(r.err, err)
		r.files[passwordFile] = vaultPassword + "\n"
		return scalar("!vault", string(sealed))
	case TemplateFile:
		r.files["project/templates/"+v.Name+".j2"] = v.Value.Text + "\n"
		return text("{{ lookup('template', '" + v.Name + ".j2') | trim }}")
	default:
		return text(v.Value.Text)
	}
}

func (r *renderer) play(play *Play) *yaml.Node {
	r.handlers = play.Handlers
	m := newMapping().setText("hosts", play.Pattern)
	if play.Serial > 0 {
		m.set("serial", number(play.Serial))
	}
	if play.Sorted {
		m.setText("order", "sorted")
	}
	m.set("gather_facts", boolean(play.GatherFacts))
	if play.GatherFacts {
		m.set("gather_subset", onlyLocalFacts())
		options := newMapping().setText("fact_path", "{{ facts_dir }}/{{ inventory_hostname }}")
		m.set("module_defaults", newMapping().set("gather_facts", options.node()).node())
	}
	m.setFilled("vars", r.variables(play.Variables))
	m.set("tasks", r.tasks(play.Tasks))
	m.setFilled("handlers", r.tasks(play.Handlers))
	return m.node()
}

func onlyLocalFacts() *yaml.Node { return words("!all", "!min", "local") }
