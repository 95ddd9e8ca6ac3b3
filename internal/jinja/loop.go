package jinja

import (
	"errors"
	"fmt"

	"krikri/internal/jinja/py"
	"krikri/internal/jinja/syntax"
	"krikri/internal/value"
)

// loop is a for loop under way, and the value of the name "loop" within it.
type loop struct {
	render *render
	stmt   *syntax.For
	outer  *frame
	depth  int
	index  int
	// source is read as the loop goes, so that the body's changes to it count.
	source *value.List
	// A loop with a condition has examined some of source, and kept some of those.
	examined int
	kept     []value.Value
	// last holds the arguments of the latest call of changed.
	last value.Value
	err  error
}

func (r *render) loop(s *syntax.For, iterable value.Value, depth int, f *frame, out *output) error {
	source, ok := py.Basic(iterable).(*value.List)
	if !ok {
		items, err := py.Items(iterable)
		if err != nil {
			return err
		}
		source = value.NewList(items...)
	}
	dict, _ := iterable.(*value.Dict)
	l := &loop{render: r, stmt: s, outer: f, depth: depth, source: source}
	for ; l.has(l.index); l.index++ {
		inner := &frame{parent: f, names: append(make([]binding, 0, 3), binding{"loop", l})}
		err := r.assign(s.Target, l.at(l.index), inner)
		if err == nil {
			err = r.body(s.Body, inner, out)
		}
		switch {
		case err == nil || errors.Is(err, errContinue):
		case errors.Is(err, errBreak):
			return l.err
		default:
			return err
		}
		if dict != nil && dict.Len() != source.Len() {
			return errors.New("dictionary changed size during iteration")
		}
		if err := r.engine.spend(1); err != nil {
			return err
		}
	}
	if l.index == 0 && l.err == nil {
		return r.body(s.Else, &frame{parent: f}, out)
	}
	return l.err
}

// has reports whether the loop has an item i, testing the condition only that far.
func (l *loop) has(i int) bool {
	if l.stmt.Cond == nil {
		return i < l.source.Len()
	}
	for ; i >= len(l.kept) && l.examined < l.source.Len() && l.err == nil; l.examined++ {
		item, f := l.source.At(l.examined), &frame{parent: l.outer}
		keep := false
		if l.err = errors.Join(l.render.assign(l.stmt.Target, item, f), l.render.engine.spend(1)); l.err == nil {
			_, keep, l.err = l.render.truth(l.stmt.Cond, f)
		}
		if keep {
			l.kept = append(l.kept, item)
		}
	}
	return i < len(l.kept)
}

func (l *loop) at(i int) value.Value {
	if l.stmt.Cond == nil {
		return l.source.At(i)
	}
	return l.kept[i]
}

func (l *loop) length() int {
	if l.has(py.MaxItems); l.stmt.Cond == nil {
		return l.source.Len()
	}
	return len(l.kept)
}

func (*loop) Type() string   { return "LoopContext" }
func (l *loop) Repr() string { return fmt.Sprintf("<LoopContext %d/%d>", l.index+1, l.length()) }

// Attr implements py.Object.
func (l *loop) Attr(h py.Host, name string) (value.Value, bool) {
	switch name {
	case "index":
		return value.Int(l.index + 1), true
	case "index0":
		return value.Int(l.index), true
	case "revindex":
		return value.Int(l.length() - l.index), true
	case "revindex0":
		return value.Int(l.length() - l.index - 1), true
	case "first":
		return value.Bool(l.index == 0), true
	case "last":
		return value.Bool(!l.has(l.index + 1)), true
	case "length":
		return value.Int(l.length()), true
	case "depth":
		return value.Int(l.depth + 1), true
	case "depth0":
		return value.Int(l.depth), true
	case "previtem":
		if l.index == 0 || !l.has(l.index-1) {
			return h.Undefined("there is no previous item"), true
		}
		return l.at(l.index - 1), true
	case "nextitem":
		if !l.has(l.index + 1) {
			return h.Undefined("there is no next item"), true
		}
		return l.at(l.index + 1), true
	case "cycle":
		return function(name, "*items", l.cycle), true
	case "changed":
		return function(name, "*values", l.changed), true
	}
	return nil, false
}

func (l *loop) cycle(c *py.Call) (value.Value, error) {
	if len(c.Rest) == 0 {
		return nil, errors.New("no items for cycling given")
	}
	return c.Rest[l.index%len(c.Rest)], nil
}

func (l *loop) changed(c *py.Call) (value.Value, error) {
	before := l.last
	l.last = value.NewTuple(c.Rest...)
	return value.Bool(before == nil || !c.Equal(before, l.last)), nil
}

// Call implements py.Callable: it runs a recursive loop over further items.
func (l *loop) Call(_ py.Host, args py.Args) (value.Value, error) {
	if !l.stmt.Recursive {
		return nil, errors.New("The loop must have the 'recursive' marker to be called recursively.")
	} else if len(args.Pos) != 1 {
		return nil, errors.New("loop() takes 1 positional argument")
	}
	return l.render.gather(func(out *output) error { return l.render.loop(l.stmt, args.Pos[0], l.depth+1, l.outer, out) })
}
