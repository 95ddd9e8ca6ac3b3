package emit

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// longestKey is the size up to which a key needs no "? " before it.
const longestKey = 128

type writer struct {
	Options
	out    strings.Builder
	column int
	// spaced tells that the last thing written separates words, and fresh that the
	// line holds nothing but indentation and the marks of block entries.
	spaced, fresh bool
	// openEnded tells that a block scalar has kept its last line breaks.
	openEnded bool
}

// place is where a node stands.
type place struct {
	// margin is the indentation of the container, and -1 at the root.
	margin              int
	inFlow, inDict, key bool
}

func newWriter(options Options) *writer {
	if options.Indent < 2 || options.Indent > 9 {
		options.Indent = 2
	}
	if options.Width < 0 {
		options.Width = math.MaxInt
	} else if options.Width <= 2*options.Indent {
		options.Width = 80
	}
	return &writer{Options: options, spaced: true, fresh: true}
}

func (w *writer) put(text string) {
	w.out.WriteString(text)
	w.column += utf8.RuneCountInString(text)
	w.spaced, w.fresh = false, false
}

// word writes text apart from what came before.
func (w *writer) word(text string) {
	if !w.spaced {
		text = " " + text
	}
	w.put(text)
}

// entry writes the mark of a block entry, after which a nested one may share the line.
func (w *writer) entry(mark string) {
	fresh := w.fresh
	w.word(mark)
	w.fresh = fresh
}

func (w *writer) lineBreak(r rune) {
	w.out.WriteRune(r)
	w.column, w.spaced, w.fresh = 0, true, true
}

// moveTo goes to a margin, on a new line unless this one has room.
func (w *writer) moveTo(margin int) {
	if !w.fresh || w.column > margin || w.column == margin && !w.spaced {
		w.lineBreak('\n')
	}
	w.put(strings.Repeat(" ", margin-w.column))
	w.spaced, w.fresh = true, true
}

func (w *writer) document(root *node) {
	if w.ExplicitStart {
		w.word("---")
	}
	w.node(root, place{margin: -1})
	if w.moveTo(0); w.ExplicitEnd || w.openEnded {
		w.out.WriteString("...\n")
	}
}

func (w *writer) node(n *node, at place) {
	if w.openEnded = false; n.written {
		w.word("*" + n.anchor)
		return
	} else if n.anchor != "" {
		w.word("&" + n.anchor)
		n.written = true
	}
	inner := max(at.margin, 0) + w.Indent
	switch {
	case n.open == 0:
		w.scalar(n, at, inner)
		return
	case at.inFlow || len(n.children) == 0 || w.Flow == FlowAlways ||
		w.Flow == FlowLeaves && !slices.ContainsFunc(n.children, func(c *node) bool { return c.open != 0 || c.style != Plain }):
		w.flow(n, inner)
		return
	case at.margin < 0:
		inner = 0
	case n.open == '[' && at.inDict && !w.fresh:
		inner = at.margin
	}
	w.block(n, inner)
}

func isSimpleKey(n *node) bool {
	return len(n.children) == 0 && len(n.text) <= longestKey && !strings.ContainsFunc(n.text, isBreak)
}

func (w *writer) block(n *node, margin int) {
	for i, child := range n.children {
		at := place{margin: margin, inDict: n.open == '{'}
		switch {
		case n.open == '[':
			w.moveTo(margin)
			w.entry("-")
		case i%2 == 0:
			if w.moveTo(margin); isSimpleKey(child) {
				at.key = true
			} else {
				w.entry("?")
			}
		case isSimpleKey(n.children[i-1]):
			w.put(":")
		default:
			w.moveTo(margin)
			w.entry(":")
		}
		w.node(child, at)
	}
}

func (w *writer) flow(n *node, margin int) {
	w.word(string(n.open))
	w.spaced = true
	for i, child := range n.children {
		at, isValue := place{margin: margin, inFlow: true}, n.open == '{' && i%2 == 1
		if isValue && isSimpleKey(n.children[i-1]) {
			w.put(":")
			w.node(child, at)
			continue
		}
		if i > 0 && !isValue {
			w.put(",")
		}
		if w.column > w.Width {
			w.moveTo(margin)
		}
		if isValue {
			w.word(":")
		} else if at.key = n.open == '{' && isSimpleKey(child); n.open == '{' && !at.key {
			w.word("?")
		}
		w.node(child, at)
	}
	w.put(string(n.open + 2))
}
