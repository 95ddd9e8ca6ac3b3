package generated

import (
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// mapping is a YAML mapping that keeps its keys in the order in which they were set.
type mapping struct{ entries []*yaml.Node }

func (m *mapping) set(key string, value *yaml.Node) *mapping {
	m.entries = append(m.entries, text(key), value)
	return m
}

// setText sets a key, unless the value is empty.
func (m *mapping) setText(key, value string) *mapping {
	if value == "" {
		return m
	}
	return m.set(key, text(value))
}

// setFlag sets a key to true, if the flag is set.
func (m *mapping) setFlag(key string, flag bool) *mapping {
	if !flag {
		return m
	}
	return m.set(key, boolean(true))
}

// setFilled sets a key to a list or a mapping, unless that is empty.
func (m *mapping) setFilled(key string, value *yaml.Node) *mapping {
	if len(value.Content) == 0 {
		return m
	}
	return m.set(key, value)
}

func (m *mapping) node() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: m.entries} }

func newMapping() *mapping { return &mapping{} }

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

func words(items ...string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		list.Content = append(list.Content, text(item))
	}
	return list
}

func scalar(tag, value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value}
	switch {
	case strings.Contains(value, "\n"):
		node.Style = yaml.LiteralStyle
	case strings.Contains(value, "{"):
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func text(value string) *yaml.Node  { return scalar("!!str", value) }
func number(value int) *yaml.Node   { return scalar("!!int", strconv.Itoa(value)) }
func boolean(value bool) *yaml.Node { return scalar("!!bool", strconv.FormatBool(value)) }
