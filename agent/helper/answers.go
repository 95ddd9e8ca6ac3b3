package helper

import (
	"cmp"
	"fmt"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/jinja"
	"krikri/internal/project"
	"krikri/internal/value"
	"krikri/internal/yaml"
	"krikri/protocol/play"
)

// answer replies to a running plugin. Only a lookup may ask about its task.
func (h *Helper) answer(c *jinja.LookupCall, verb string, operands []value.Value) (value.Value, error) {
	text := value.Text(operands[0])
	switch {
	case verb == "warn":
		h.Warn(&diag.Error{Msg: text})
		return value.None, nil
	case verb == "yaml":
		loaded, err := yaml.Load([]byte(text), yaml.Options{})
		return cmp.Or(loaded, value.None), err
	case c == nil:
	case verb == "names":
		return value.Strings(c.Scope().Names()), nil
	case verb == "variable":
		v, defined, err := c.Variable(text)
		if !defined {
			return value.NewList(), err
		}
		return value.NewList(v), err
	case verb == "read":
		data, secret, err := h.Files.ReadFile(text)
		if secret {
			c.MarkSecret()
		}
		return value.Bytes(data), err
	case verb == "find":
		return h.find(c, text, value.Text(operands[1]))
	}
	return nil, fmt.Errorf("cannot answer a plugin that asks for %q here", verb)
}

func (h *Helper) find(c *jinja.LookupCall, sub, name string) (value.Value, error) {
	dirs, _, _ := c.Variable("ansible_search_path")
	playbook, _, _ := c.Variable("playbook_dir")
	search := project.Search{Tree: h.Files, Playbook: value.Text(playbook)}
	for _, dir := range play.AsList(dirs) {
		search.Dirs = append(search.Dirs, value.Text(dir))
	}
	if path, err := search.Find(sub, name); err == nil {
		return value.Str(path), h.Files.Withheld(path)
	}
	return value.None, nil
}

// collectionVersion is the lookup that tells which version of a collection the publisher has.
func (h *Helper) collectionVersion(c *jinja.LookupCall) (versions []value.Value, err error) {
	terms, options, err := c.Concrete()
	if err != nil {
		return nil, err
	}
	for _, term := range terms {
		name := value.Text(term)
		if strings.Count(name, ".") != 1 || strings.ContainsAny(name, "/ -") {
			return nil, fmt.Errorf("%q is not a FQCN", name)
		}
		if h.Library.Collection(name) == "" {
			versions = append(versions, cmp.Or(at(options, "result_not_found"), value.None))
			continue
		}
		var manifest value.Value
		if file := h.Library.Manifest(name); file != "" {
			data, _, err := h.Files.ReadFile(file)
			if err == nil {
				manifest, err = yaml.Load(data, yaml.Options{File: file})
			}
			if err != nil {
				return nil, err
			}
		}
		version := at(cmp.Or(at(manifest, "collection_info"), manifest), "version")
		if value.IsNone(version) {
			version = cmp.Or[value.Value](at(options, "result_no_version"), value.Str("*"))
		}
		versions = append(versions, version)
	}
	return versions, nil
}

// at returns what a dict holds under a key, or nil.
func at(v value.Value, key string) value.Value {
	dict, _ := v.(*value.Dict)
	if item, ok := dict.Get(key); ok {
		return item
	}
	return nil
}
