package jinja

import (
	"fmt"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// The bounds on one evaluation, with all the templates that it reaches.
const (
	maxDepth = 500
	maxSteps = 20_000_000
)

var errTooLong = fmt.Errorf("cannot finish a template that takes more than %d steps: look for a loop or macro that does far too much", maxSteps)

// spend counts work against the evaluation's budget.
func (e *Engine) spend(steps int) error {
	if e.steps += steps; e.overflowed {
		return py.ErrRecursion
	} else if e.steps > maxSteps {
		return errTooLong
	}
	return nil
}

// enter counts one more template, macro or include. The caller lowers e.depth
// again, whether or not enter fails.
func (e *Engine) enter() error {
	if e.depth++; e.depth > maxDepth {
		e.overflowed = true
	}
	return e.spend(8)
}

// cost is the work, in steps, of making or reading a value.
func cost(v value.Value) int {
	switch v := v.(type) {
	case value.String:
		return len(v.Text) >> 10
	case *value.List:
		return v.Len() >> 3
	case *value.Dict:
		return v.Len() >> 2
	case value.BigInt:
		return v.BitLen() >> 6
	case py.Range:
		return min(v.Len(), py.MaxItems) >> 3
	}
	return 0
}
