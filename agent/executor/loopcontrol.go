package executor

import (
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// loopControl is the keyword loop_control. It implements delegation.LoopControl.
type loopControl struct {
	// itemName and indexName name the loop's variables. indexName may be nil.
	itemName, indexName value.Value
	pause               time.Duration
	extended, allItems  bool
	// These two are as written, since they are rendered for each item. label may be nil.
	label     value.Value
	breakWhen []value.Value
}

func renderLoopControl(eval *evaluation) (*loopControl, error) {
	written := eval.task.Loop.Control
	c := &loopControl{itemName: value.Str("item"), allItems: true, breakWhen: play.AsList(get(written, "break_when"))}
	if label := get(written, "label"); !value.IsNone(label) {
		c.label = label
	}
	for key, stored := range written.Named() {
		if key == "label" || key == "break_when" {
			continue
		}
		at := value.OriginOf(stored)
		v, err := eval.templates.Resolve(stored)
		if err != nil {
			return nil, keywordError(play.Keyword(key), at, err)
		}
		if value.IsNone(v) || value.IsOmit(v) {
			continue
		}
		if err := c.set(key, v, at); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *loopControl) set(key string, v value.Value, at diag.Pos) (err error) {
	switch key {
	case "loop_var":
		c.itemName = v
		err = play.CheckName(v)
	case "index_var":
		c.indexName = v
		err = play.CheckName(v)
	case "extended":
		c.extended, err = toFlag("extended", v, at)
	case "extended_allitems":
		c.allItems, err = toFlag("extended_allitems", v, at)
	case "pause":
		c.pause, err = toSeconds("pause", v, at)
	}
	return err
}

// warnIfInUse warns if the item's variable hides another.
func (c *loopControl) warnIfInUse(eval *evaluation) {
	name := value.Text(c.itemName)
	if _, inUse := eval.vars.Lookup(name); !inUse {
		return
	}
	eval.out.warn(&diag.Error{
		Msg:     "The loop variable '" + name + "' is already in use.",
		Origin:  value.OriginOf(c.itemName),
		Subject: name,
		Help: "You should set the `loop_var` value in the `loop_control` option for the task to something else " +
			"to avoid variable collisions and unexpected behavior.",
	})
}

// Names returns the variable that holds the item, and all that the loop can set.
func (c *loopControl) Names() (item string, all []string) {
	item = value.Text(c.itemName)
	all = []string{"ansible_loop_var", "ansible_index_var", "ansible_loop", item}
	if c.indexName != nil {
		all = append(all, value.Text(c.indexName))
	}
	return item, all
}

// Variables returns the loop variables of items[i].
func (c *loopControl) Variables(items []value.Value, i int) *value.Dict {
	variables := value.NewDict()
	variables.SetKey(c.itemName, items[i])
	variables.Set("ansible_loop_var", value.Str(value.Text(c.itemName)))
	if c.indexName != nil {
		variables.SetKey(c.indexName, value.Int(i))
		variables.Set("ansible_index_var", value.Str(value.Text(c.indexName)))
	}
	if c.extended {
		variables.Set("ansible_loop", c.extendedVariable(items, i))
	}
	return variables
}

// extendedVariable returns ansible_loop.
func (c *loopControl) extendedVariable(items []value.Value, i int) *value.Dict {
	n := len(items)
	about := value.NewDict().
		Set("index", value.Int(i+1)).
		Set("index0", value.Int(i)).
		Set("first", value.Bool(i == 0)).
		Set("last", value.Bool(i == n-1)).
		Set("length", value.Int(n)).
		Set("revindex", value.Int(n-i)).
		Set("revindex0", value.Int(n-i-1))
	if c.allItems {
		about.Set("allitems", value.NewList(items...))
	}
	if i+1 < n {
		about.Set("nextitem", items[i+1])
	}
	if i > 0 {
		about.Set("previtem", items[i-1])
	}
	return about
}
