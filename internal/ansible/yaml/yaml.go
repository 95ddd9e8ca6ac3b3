// Package yaml reads YAML and JSON as Ansible does. yaml.v3 parses the syntax;
// the types are those of YAML 1.1, with Ansible's !unsafe and !vault tags.
package yaml

import (
	"bytes"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// Options says where text comes from and how far it is trusted.
type Options struct {
	// File names the source in origins and errors.
	File string
	// Trusted gives every string outside !unsafe an Origin, which makes it a template.
	Trusted bool
	// Vault returns the value of a !vault scalar. If nil, the value is Unavailable.
	Vault func(ciphertext string, at diag.Pos) value.Value
	// Warn is told of duplicate keys. It may be nil.
	Warn func(*diag.Error)
	// NoJSON reads text as YAML even if it is JSON, where 1e3 would be a number.
	NoJSON bool
}

// Load reads one document; an empty one is None. An error is a *diag.Error of
// kind Parse. Values that an alias repeats are shared.
func Load(data []byte, opts Options) (value.Value, error) {
	if !opts.NoJSON {
		if v, ok := loadJSON(string(data), opts); ok {
			return v, nil
		}
	}
	docs, err := load(data, opts, true)
	switch {
	case err != nil:
		return nil, err
	case len(docs) == 0:
		return value.None, nil
	}
	return docs[0], nil
}

// LoadAll reads every document of a YAML stream.
func LoadAll(data []byte, opts Options) ([]value.Value, error) { return load(data, opts, false) }

func load(data []byte, opts Options, single bool) ([]value.Value, error) {
	text := string(bytes.TrimPrefix(data, []byte("\ufeff")))
	src := &source{text: text, file: opts.File}
	if err := src.checkCharacters(); err != nil {
		return nil, err
	}
	nodes, err := src.parse()
	if err != nil {
		return nil, err
	}
	if single && len(nodes) > 1 {
		return nil, src.errorAt(src.pos(nodes[1]), "Expected a single document in the stream but found another document.")
	}
	b := builder{src: src, opts: opts, budget: aliasBudget}
	docs := make([]value.Value, len(nodes))
	for i, doc := range nodes {
		b.anchors = nil
		if docs[i], err = b.build(doc.Content[0], opts.Trusted, 0); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func loadJSON(text string, opts Options) (value.Value, bool) {
	var v value.Value
	var err error
	if opts.Trusted {
		v, err = value.ParseTrustedJSON(text, opts.File)
	} else {
		v, err = value.ParseJSON(text)
	}
	if err == nil && strings.Contains(text, `"__ansible_`) {
		v = openJSONTags(v, opts)
	}
	return v, err == nil
}

// openJSONTags replaces the objects that stand for !unsafe and !vault in JSON.
func openJSONTags(v value.Value, opts Options) value.Value {
	switch v := v.(type) {
	case *value.List:
		items := make([]value.Value, v.Len())
		for i, item := range v.Items() {
			items[i] = openJSONTags(item, opts)
		}
		v.Replace(items)
	case *value.Dict:
		if inner, ok := v.Get("__ansible_unsafe"); ok {
			return value.AsData(inner)
		}
		if inner, ok := v.Get("__ansible_vault"); ok {
			return opts.vault(value.Text(inner), value.OriginOf(v))
		}
		for key, item := range v.All() {
			v.SetKey(key, openJSONTags(item, opts))
		}
	}
	return v
}

func (o Options) vault(ciphertext string, at diag.Pos) value.Value {
	if o.Vault != nil {
		return o.Vault(ciphertext, at)
	}
	return value.Unavailable{Err: diag.Errorf(at, "Attempt to use undecryptable variable: Attempting to decrypt but no vault secrets found.")}
}
