package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"krikri/internal/diag"
	"krikri/internal/value"
)

func (r *reader) readTOML() error {
	data, err := r.content()
	if err != nil {
		return err
	}
	var tables map[string]any
	meta, err := toml.Decode(string(data), &tables)
	if err != nil {
		return fmt.Errorf("TOML file (%s) is invalid: %w", r.name, err)
	}
	doc := tomlDocument{position: map[string]int{}, at: diag.Pos{File: r.name}}
	for i, key := range slices.Backward(meta.Keys()) {
		for n := range key {
			doc.position[strings.Join(key[:n+1], "\x00")+"\x00"] = i
		}
	}
	groups := doc.convert(tables, "").(*value.Dict)
	switch {
	case groups.Len() == 0:
		return errors.New("Parsed empty TOML file")
	case groups.Has("plugin"):
		return errors.New("Plugin configuration TOML file, not TOML inventory")
	}
	for name, body := range groups.Named() {
		sections, ok := body.(*value.Dict)
		if !ok {
			r.warn("Skipping '%s' as this is not a valid group definition", name)
			continue
		}
		group := r.addGroup(name)
		for section, content := range sections.Named() {
			if err := r.tomlSection(group, section, content); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) tomlSection(group, section string, content value.Value) error {
	entries, isDict := content.(*value.Dict)
	children, isList := content.(*value.List)
	const invalid = `Invalid "%s" entry for "%s" group, requires a %s, found "<class '%s'>" instead.`
	switch {
	case section == "children" && !isList:
		return fmt.Errorf(invalid, section, group, "list", content.Type())
	case section == "children":
		for _, child := range children.Items() {
			if _, err := r.graph.AddChild(group, r.addGroup(value.Text(child))); err != nil {
				return err
			}
		}
	case section != "vars" && section != "hosts":
		r.warn(`Skipping unexpected key "%s" in group "%s", only "vars", "children" and "hosts" are valid`, section, group)
	case !isDict:
		return fmt.Errorf(invalid, section, group, "dict", content.Type())
	default:
		return r.yamlSection(group, section, entries)
	}
	return nil
}

// tomlDocument restores the order of keys, which decoding into maps loses.
type tomlDocument struct {
	// position holds where each key first stands, by its path with a zero byte after each part.
	position map[string]int
	at       diag.Pos
}

func (d tomlDocument) convert(item any, path string) value.Value {
	list := value.NewList()
	switch item := item.(type) {
	case map[string]any:
		dict := value.NewDict()
		asWritten := func(a, b string) int {
			return cmp.Or(cmp.Compare(d.position[path+a+"\x00"], d.position[path+b+"\x00"]), cmp.Compare(a, b))
		}
		for _, key := range slices.SortedFunc(maps.Keys(item), asWritten) {
			dict.Set(key, d.convert(item[key], path+key+"\x00"))
		}
		return dict
	case []map[string]any:
		for _, inner := range item {
			list.Append(d.convert(inner, path))
		}
	case []any:
		for _, inner := range item {
			list.Append(d.convert(inner, path))
		}
	case bool:
		return value.Bool(item)
	case int64:
		return value.Int(item)
	case float64:
		return value.Float(item)
	case time.Time:
		zone := item.Location().String()
		if !strings.HasSuffix(zone, "-local") {
			return value.Time{Time: item, Zoned: true}
		}
		_, offset := item.Zone()
		return value.Time{Time: item.UTC().Add(time.Duration(offset) * time.Second), DateOnly: zone == "date-local"}
	default:
		return value.Trusted(fmt.Sprint(item), d.at)
	}
	return list
}
