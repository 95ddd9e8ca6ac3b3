package value

import (
	"slices"

	"krikri/internal/diag"
)

// List is Python's list, or its tuple. A nil *List reads as empty.
type List struct {
	Tuple  bool
	Origin *diag.Pos

	items []Value
	// A lazy view shares items with its source until it first resolves one.
	resolver Resolver
	resolved []bool
	unread   bool
}

// NewList returns a list that owns items.
func NewList(items ...Value) *List { return &List{items: items} }

// NewTuple returns a tuple that owns items.
func NewTuple(items ...Value) *List { return &List{items: items, Tuple: true} }

// Strings returns a list of plain strings.
func Strings(texts []string) *List {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = Str(text)
	}
	return &List{items: items}
}

func (l *List) Type() string {
	if l.Tuple {
		return "tuple"
	}
	return "list"
}

// Lazy returns a view of l whose items pass through r when first read.
// Changes to the view never reach l.
func (l *List) Lazy(r Resolver) *List {
	return &List{Tuple: l.Tuple, Origin: l.Origin, items: l.Items(), resolver: r, unread: true}
}

// Len returns the number of items.
func (l *List) Len() int {
	if l == nil {
		return 0
	}
	return len(l.items)
}

// At returns item i, which must exist.
func (l *List) At(i int) Value {
	item := l.items[i]
	if l.unread {
		l.unread = false
	}
	if l.resolver == nil || (l.resolved != nil && l.resolved[i]) || Inert(item) {
		return item
	}
	l.detach()
	item = l.resolver.Resolve(item)
	l.items[i], l.resolved[i] = item, true
	return item
}

func (l *List) detach() {
	if l.unread = false; l.resolved == nil {
		l.items, l.resolved = slices.Clone(l.items), make([]bool, len(l.items))
	}
}

// Items returns all items. The caller must not change the slice.
func (l *List) Items() []Value {
	if l == nil {
		return nil
	}
	if l.resolver != nil {
		for i := range l.items {
			l.At(i)
		}
	}
	return l.items
}

// Append adds items at the end.
func (l *List) Append(items ...Value) {
	if l.resolver != nil {
		l.detach()
		l.resolved = append(l.resolved, slices.Repeat([]bool{true}, len(items))...)
	}
	l.items = append(l.items, items...)
}

// Replace makes l own items in place of its own.
func (l *List) Replace(items []Value) { l.items, l.resolver, l.resolved = items, nil, nil }

// IsLazy reports whether l is a view.
func (l *List) IsLazy() bool { return l.resolver != nil }

// IsUnread reports whether l is a view none of whose items has been used.
func (l *List) IsUnread() bool { return l.unread }

// Rearrange is Replace for items that are resolved already: a view stays one.
func (l *List) Rearrange(items []Value) {
	if l.items = items; l.resolver != nil {
		l.resolved = slices.Repeat([]bool{true}, len(items))
	}
}
