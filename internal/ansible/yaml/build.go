package yaml

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	v3 "gopkg.in/yaml.v3"

	"krikri/internal/diag"
	"krikri/internal/value"
)

const (
	maxDepth = 8100
	// aliasBudget bounds what aliases add to a stream, in values; a long string
	// counts as one value for each bytesPerValue of its length.
	aliasBudget   = 2_000_000
	bytesPerValue = 64
)

// anchored is the value of an anchor, with what a copy of it would cost.
type anchored struct {
	value        value.Value // nil while it is being built
	size, height int
}

// builder turns nodes into values.
type builder struct {
	src     *source
	opts    Options
	anchors map[string]*anchored
	budget  int
	size    int // values so far, with aliases expanded
	deepest int
}

func (b *builder) fail(n *v3.Node, format string, args ...any) error {
	return b.src.errorAt(b.src.pos(n), fmt.Sprintf(format, args...))
}

func (b *builder) origin(n *v3.Node) *diag.Pos {
	if b.opts.File == "" && !b.opts.Trusted {
		return nil
	}
	return new(b.src.pos(n))
}

func (b *builder) reach(n *v3.Node, depth int) error {
	if b.deepest = max(b.deepest, depth); depth > maxDepth {
		return failure(b.src.pos(n), "The document is nested more than %d levels deep.", maxDepth)
	}
	return nil
}

func (b *builder) build(n *v3.Node, trusted bool, depth int) (value.Value, error) {
	if n.Kind == v3.AliasNode {
		return b.alias(n, depth)
	}
	if n.Anchor == "" {
		return b.tagged(n, trusted, depth)
	}
	if b.anchors[n.Anchor] != nil {
		return nil, b.fail(n, "Found duplicate anchor; first occurrence second occurrence.")
	}
	if b.anchors == nil {
		b.anchors = map[string]*anchored{}
	}
	a, size, deepest := &anchored{}, b.size, b.deepest
	b.anchors[n.Anchor], b.deepest = a, depth
	v, err := b.tagged(n, trusted, depth)
	*a = anchored{value: v, size: b.size - size, height: b.deepest - depth}
	b.deepest = max(b.deepest, deepest)
	return v, err
}

func (b *builder) alias(n *v3.Node, depth int) (value.Value, error) {
	a := b.anchors[n.Value]
	switch {
	case a == nil:
		return nil, b.fail(n, "Found undefined alias.")
	case a.value == nil:
		return nil, failure(b.src.pos(n), "The alias '%s' refers to a value that contains it.", n.Value)
	}
	b.size += a.size
	if b.budget -= a.size; b.budget < 0 {
		return nil, failure(b.src.pos(n), "Aliases expand the document to more than %d values.", aliasBudget).
			WithHelp("Refer to large values through variables instead.")
	}
	return a.value, b.reach(n, depth+a.height)
}

func (b *builder) tagged(n *v3.Node, trusted bool, depth int) (value.Value, error) {
	b.size += 1 + len(n.Value)/bytesPerValue
	if err := b.reach(n, depth); err != nil {
		return nil, err
	}
	tag := ""
	if n.Style&v3.TaggedStyle != 0 {
		tag = n.Tag
	}
	switch tag {
	case "!unsafe":
		trusted = false
	case "!vault", "!vault-encrypted":
		if n.Kind != v3.ScalarNode {
			return nil, b.fail(n, "The '%s' tag requires a string value.", tag)
		}
		return b.opts.vault(n.Value, b.src.pos(n)), nil
	}
	plain := tag == "" || tag == "!unsafe"
	switch {
	case n.Kind == v3.ScalarNode:
		return b.scalar(n, tag, trusted)
	case n.Kind == v3.MappingNode && (plain || tag == "!!map" || tag == "!!python/dict"):
		return b.mapping(n, trusted, depth+1)
	case n.Kind == v3.SequenceNode && (plain || tag == "!!seq"):
		return b.sequence(n, trusted, depth+1)
	case n.Kind == v3.MappingNode && tag == "!!set":
		dict, err := b.mapping(n, trusted, depth+1)
		return value.NewList(dict.Keys()...), err
	case n.Kind == v3.SequenceNode && (tag == "!!omap" || tag == "!!pairs"):
		return b.pairs(n, trusted, depth+1)
	}
	return nil, b.unknownTag(n, tag)
}

func (b *builder) unknownTag(n *v3.Node, tag string) error {
	if name, ok := strings.CutPrefix(tag, "!!"); ok {
		tag = "tag:yaml.org,2002:" + name
	}
	return b.fail(n, "Could not determine a constructor for the tag '%s'.", tag)
}

func (b *builder) scalar(n *v3.Node, tag string, trusted bool) (value.Value, error) {
	text := b.src.scalar(n)
	var v value.Value
	var err error
	switch tag {
	case "":
		if n.Style != 0 {
			break
		}
		if text == "=" {
			return nil, b.unknownTag(n, "!!value")
		}
		v, err = Resolve(text)
	case "!unsafe":
		v, err = Resolve(text)
	case "!!str", "!!python/unicode":
	case "!!null":
		v = value.None
	case "!!binary":
		var data []byte
		data, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		v = value.Bytes(data)
	case "!!int", "!!float", "!!bool", "!!timestamp":
		v, err = convert(text, tag)
	default:
		return nil, b.unknownTag(n, tag)
	}
	switch {
	case err != nil:
		return nil, failure(b.src.pos(n), "%v", err)
	case v != nil:
		return v, nil
	case trusted:
		return value.Trusted(text, b.src.pos(n)), nil
	}
	return value.Str(text), nil
}

func (b *builder) sequence(n *v3.Node, trusted bool, depth int) (*value.List, error) {
	items := make([]value.Value, len(n.Content))
	for i, child := range n.Content {
		var err error
		if items[i], err = b.build(child, trusted, depth); err != nil {
			return nil, err
		}
	}
	list := value.NewList(items...)
	list.Origin = b.origin(n)
	return list, nil
}

func (b *builder) pairs(n *v3.Node, trusted bool, depth int) (value.Value, error) {
	list, err := b.sequence(n, trusted, depth)
	if err != nil {
		return nil, err
	}
	pairs := make([]value.Value, list.Len())
	for i, item := range list.Items() {
		dict, _ := item.(*value.Dict)
		if dict.Len() != 1 {
			return nil, b.fail(n.Content[i], "While constructing an ordered map expected a mapping of length 1.")
		}
		pairs[i] = value.NewTuple(dict.Keys()[0], dict.Values()[0])
	}
	list.Replace(pairs)
	return list, nil
}

func (b *builder) mapping(n *v3.Node, trusted bool, depth int) (*value.Dict, error) {
	own := value.NewDict()
	var merged *value.Dict
	for i := 0; i+1 < len(n.Content); i += 2 {
		keyNode := n.Content[i]
		key, err := b.key(keyNode, trusted, depth)
		if err != nil {
			return nil, err
		}
		v, err := b.build(n.Content[i+1], trusted, depth)
		switch {
		case err != nil:
			return nil, err
		case key == nil:
			if merged, err = b.merge(merged, v, n.Content[i+1]); err != nil {
				return nil, err
			}
			continue
		case own.HasKey(key):
			b.warnOfDuplicate(key, b.src.pos(keyNode))
		}
		own.SetKey(key, v)
	}
	if merged != nil {
		own = b.override(merged, own, n)
	}
	own.Origin = b.origin(n)
	return own, nil
}

func (b *builder) warnOfDuplicate(key value.Value, at diag.Pos) {
	if b.opts.Warn != nil {
		b.opts.Warn(diag.Errorf(at, "Found duplicate mapping key %s.", value.Repr(key)).WithHelp("Using last defined value only."))
	}
}

// override lays over on merged keys. Ansible counts each key that this replaces as a duplicate.
func (b *builder) override(merged, over *value.Dict, n *v3.Node) *value.Dict {
	for _, key := range over.Keys() {
		if merged.HasKey(key) {
			b.warnOfDuplicate(key, cmp.Or(value.OriginOf(key), b.src.pos(n)))
		}
	}
	return merged.Update(over)
}

// key returns a mapping's key, or nil for the merge key.
func (b *builder) key(n *v3.Node, trusted bool, depth int) (value.Value, error) {
	switch plain := n.Kind == v3.ScalarNode && n.Style == 0; {
	case plain && n.Value == "<<", n.Tag == "!!merge":
		return nil, nil
	case plain && n.Value == "=":
		return value.Str("="), nil
	}
	key, err := b.build(n, trusted, depth)
	switch key.(type) {
	case *value.Dict, *value.List, value.Secret, value.Unavailable:
		if err == nil {
			err = b.fail(n, "While constructing a mapping found unhashable key.")
		}
	}
	return key, err
}

// merge lays the value of a merge key over into. In a list, earlier mappings win.
func (b *builder) merge(into *value.Dict, v value.Value, n *v3.Node) (*value.Dict, error) {
	if into == nil {
		into = value.NewDict()
	}
	sources := []value.Value{v}
	if list, ok := v.(*value.List); ok {
		sources = list.Items()
	}
	for _, source := range slices.Backward(sources) {
		dict, ok := source.(*value.Dict)
		if !ok {
			return nil, b.fail(n, "While constructing a mapping expected a mapping or list of mappings for merging, but found scalar.")
		}
		b.override(into, dict, n)
	}
	return into, nil
}
