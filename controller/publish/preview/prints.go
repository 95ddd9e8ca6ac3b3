// Package preview names the parts of a release, and tells which of them differ
// between two releases. It is behind show and publish --dry-run.
//
// A part is a play, a task file, a variable, a file or a setting. Its print is its name
// with a digest of what it means, so prints can be compared and shown without any value.
package preview

import (
	"cmp"
	"crypto/sha256"
	"io"
	"maps"
	"slices"

	"krikri/internal/control"
	"krikri/internal/value"
	"krikri/protocol/operator"
	"krikri/protocol/play"
	"krikri/protocol/release"
	"krikri/protocol/seal"
)

// prints gathers the prints of one document, in an order that depends only on its content.
type prints []operator.Print

func (p *prints) add(kind operator.PartKind, name string, meaning ...any) {
	*p = append(*p, operator.Print{Part: operator.Part{Kind: kind, Name: name}, Digest: digestOf(meaning...)})
}

func (p *prints) variables(prefix string, vars *value.Dict) {
	for name, v := range vars.Named() {
		if !play.IsWithheld(v) {
			p.add(operator.VariablePart, prefix+name, v)
		}
	}
}

func (p *prints) inventory(prefix string, inventory play.Inventory) {
	p.variables(prefix, inventory.Vars)
	eachSorted(inventory.ByDir, func(_ string, vars *value.Dict) { p.variables(prefix, vars) })
}

func (p *prints) varsFiles(files map[string]*play.VarsFile) {
	eachSorted(files, func(path string, file *play.VarsFile) {
		if file != nil {
			p.variables(path+": ", file.Vars)
		}
	})
}

// answers adds what the control machine has answered to one query. The times and numbers
// of a file are left out, as they change without a change of meaning.
func (p *prints) answers(_ string, answers []*control.Answer) {
	for _, answer := range answers {
		meaning := []any{string(answer.Data), answer.Names, answer.Items.Value, answer.Missing, answer.Err != nil}
		if entry := answer.Entry; entry != nil {
			meaning = append(meaning, entry.Mode, entry.Link)
		}
		p.add(operator.VariablePart, lookupLabel+answer.Label, meaning...)
	}
}

func eachSorted[T any](m map[string]T, each func(string, T)) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		each(key, m[key])
	}
}

// Share returns the prints of the document that one host alone gets.
func Share(document []byte) ([]operator.Print, error) {
	var share play.Share
	var p prints
	err := play.ShareFormat.Unmarshal(document, &share)
	eachSorted(share.Identities, func(identity string, inventory play.Inventory) {
		if identity == play.Localhost {
			p.inventory("localhost: ", inventory)
		} else {
			p.inventory("", inventory)
		}
	})
	p.varsFiles(share.VarsFiles)
	eachSorted(share.Secrets, func(id string, secret value.Box) { p.add(operator.VariablePart, play.LabelOf(id), secret.Value) })
	eachSorted(share.Env, func(name, text string) { p.add(operator.VariablePart, environmentLabel+name, text) })
	if share.Control != nil {
		eachSorted(share.Control.Answers, p.answers)
	}
	eachSorted(share.GroupVars, func(group string, vars *value.Dict) { p.variables("group "+group+": ", vars) })
	eachSorted(share.LocalGroupVars, func(group string, vars *value.Dict) { p.variables("localhost: group "+group+": ", vars) })
	return p, err
}

// Bundle returns the prints of a document that several hosts get.
func Bundle(document []byte) ([]operator.Print, error) {
	var bundle play.Bundle
	err := play.BundleFormat.Unmarshal(document, &bundle)
	if err != nil {
		return nil, err
	}
	var p prints
	switch {
	case bundle.Play != nil:
		p.play(*bundle.Play)
	case bundle.Requesters != nil:
		eachSorted(bundle.Requesters.Hosts, func(host string, vars *value.Dict) { p.variables(host+": ", vars) })
	case bundle.Fleet != nil:
		err = p.fleet(bundle.Fleet)
	}
	return p, err
}

func (p *prints) fleet(fleet *play.Fleet) error {
	p.variables("extra: ", fleet.Extra)
	eachSorted(fleet.Peers, func(host string, inventory play.Inventory) { p.inventory(host+": ", inventory) })
	p.add(operator.SettingPart, "flags and ansible.cfg", fleet.Settings)
	// The graph keeps its content to itself, so it is known by its stored form.
	graph, err := play.BundleFormat.Marshal(fleet.Graph)
	p.add(operator.SettingPart, "the inventory's hosts and groups", string(graph))
	return err
}

func (p *prints) play(compiled play.Play) {
	name := ""
	units := compiled.Units
	vars := compiled.Vars
	if compiled.Name.Value != nil {
		name = value.Text(compiled.Name.Value)
	}
	name = cmp.Or(name, compiled.Origin.File)
	// What has a print of its own, or only follows from other parts, is left out.
	compiled.Index = 0
	compiled.Vars = nil
	compiled.Units = play.Units{}
	compiled.Sources = nil
	compiled.Opened = nil
	p.add(operator.PlayPart, name, compiled)
	p.variables("play "+name+": ", vars)
	p.varsFiles(units.VarsFiles)
	eachSorted(units.TaskFiles, func(key string, file *play.TaskFile) { p.add(operator.TasksPart, cmp.Or(file.Path, key), file) })
	eachSorted(units.Roles, func(_ string, role *play.Role) { p.add(operator.TasksPart, "role "+role.FullName(), role) })
}

// File returns the print of a file, folder or link. content writes a file's content,
// and is nil for the others.
func File(file release.File, content func(io.Writer) error) (operator.Print, error) {
	sum := sha256.New()
	var err error
	if content != nil {
		err = content(sum)
	}
	digest := digestOf(file.Mode, file.Link, content != nil, seal.Digest(sum.Sum(nil)).String())
	return operator.Print{Part: operator.Part{Kind: operator.FilePart, Name: file.Path}, Digest: digest}, err
}
