// Package emit writes YAML in the layout that PyYAML has with libyaml, which is
// what Ansible's to_yaml and its YAML console output give. yaml.v3's encoder
// indents sequences and folds lines differently.
package emit

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"krikri/internal/ansible/yaml"
	"krikri/internal/value"
)

// Flow says which lists and dicts are written in brackets.
type Flow uint8

// The choices of Flow.
const (
	FlowNever  Flow = iota
	FlowLeaves      // those that hold only scalars
	FlowAlways
)

// Style is a way to write a scalar. Each is named by the character that opens it.
type Style byte

// The styles. Plain gives way to quotes where it must.
const (
	Plain        Style = 0
	SingleQuoted Style = '\''
	DoubleQuoted Style = '"'
	Literal      Style = '|'
	Folded       Style = '>'
)

// Options are those of PyYAML's dump.
type Options struct {
	// Indent is from 2 to 9, and otherwise 2.
	Indent int
	// Width is the column after which lines fold: 80 if zero, and none if negative.
	Width    int
	Flow     Flow
	SortKeys bool
	// Style is wanted for every scalar.
	Style Style
	// LiteralLines wants the literal style for text of several lines.
	LiteralLines               bool
	ExplicitStart, ExplicitEnd bool
	// Shared tells whether a container that occurs twice gets an anchor. If nil, none does.
	Shared func(container value.Value) bool
	// Other converts a value that YAML cannot hold. Without it, one is an error.
	Other func(value.Value) (value.Value, error)
}

// node is a value that is ready to write.
type node struct {
	// open is '[' for a list, '{' for a dict, and 0 for a scalar.
	open byte
	// children holds a dict's keys and values in turn.
	children []*node
	anchor   string
	written  bool

	text string
	// isString tells that the scalar keeps its type in quotes, and bare that it does without.
	isString, bare bool
	binary         bool
	style          Style
}

// Dump returns v as a YAML document.
func Dump(v value.Value, options Options) (string, error) {
	b := builder{Options: options, seen: map[value.Value]*node{}}
	root, err := b.build(v, 0)
	if err != nil {
		return "", err
	}
	w := newWriter(options)
	w.document(root)
	return w.out.String(), nil
}

type builder struct {
	Options
	seen    map[value.Value]*node
	anchors int
}

func (b *builder) build(v value.Value, depth int) (*node, error) {
	if depth > value.MaxDepth {
		return nil, errors.New("cannot write YAML for a value that nests this deeply")
	}
	n := &node{bare: true, style: b.Style}
	switch x := v.(type) {
	case value.Secret:
		return b.build(x.Value, depth)
	case *value.List:
		return b.container(v, '[', x.Items(), depth)
	case *value.Dict:
		return b.container(v, '{', b.entries(x), depth)
	case value.String:
		other, err := yaml.Resolve(x.Text)
		n.text, n.isString, n.bare = x.Text, true, other == nil && err == nil && x.Text != "=" && x.Text != "<<"
		if b.LiteralLines && strings.ContainsFunc(x.Text, isBreak) {
			n.style = Literal
		}
	case value.Bytes:
		for line := range slices.Chunk([]byte(x), 57) {
			n.text += base64.StdEncoding.EncodeToString(line) + "\n"
		}
		n.binary, n.bare, n.style = true, false, Literal
	case nil, value.NoneType:
		n.text = "null"
	case value.Bool, value.Int, value.BigInt, value.Time:
		n.text = strings.ToLower(value.Text(v))
	case value.Float:
		n.text = strings.NewReplacer("inf", ".inf", "nan", ".nan").Replace(value.Text(v))
		if !strings.Contains(n.text, ".") {
			n.text = strings.Replace(n.text, "e", ".0e", 1)
		}
	default:
		if b.Other == nil {
			return nil, fmt.Errorf("cannot write YAML for a value of type '%s'", v.Type())
		}
		plain, err := b.Other(v)
		if err != nil {
			return nil, err
		}
		return b.build(plain, depth+1)
	}
	return n, nil
}

// entries returns keys and values in turn. Keys that cannot be compared keep their order.
func (b *builder) entries(d *value.Dict) (entries []value.Value) {
	keys := d.Keys()
	if b.SortKeys {
		comparable := true
		sorted := slices.SortedStableFunc(slices.Values(keys), func(a, b value.Value) int {
			order, numeric := value.CompareNumbers(a, b)
			if !numeric {
				comparable = comparable && a.Type() == b.Type()
				order = strings.Compare(value.Text(a), value.Text(b))
			}
			return order
		})
		if comparable {
			keys = sorted
		}
	}
	for _, key := range keys {
		v, _ := d.GetKey(key)
		entries = append(entries, key, v)
	}
	return entries
}

func (b *builder) container(v value.Value, open byte, children []value.Value, depth int) (n *node, err error) {
	if n = b.seen[v]; n != nil {
		if n.anchor == "" {
			b.anchors++
			n.anchor = fmt.Sprintf("id%03d", b.anchors)
		}
		return n, nil
	}
	n = &node{open: open, children: make([]*node, len(children))}
	if b.Shared != nil && b.Shared(v) {
		b.seen[v] = n
	}
	for i := 0; i < len(children) && err == nil; i++ {
		n.children[i], err = b.build(children[i], depth+1)
	}
	return n, err
}
