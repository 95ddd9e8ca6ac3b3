package py

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"krikri/internal/value"
)

// Equal returns a == b. It fails with a marker that the answer depends on.
func Equal(a, b value.Value) (bool, error) {
	var w Walk
	return w.equal(a, b, 0)
}

func (w *Walk) equal(a, b value.Value, depth int) (bool, error) {
	if m := FirstMarker(a, b); m != nil {
		return false, m
	}
	if err := w.Visit(nil, depth); err != nil {
		return false, err
	}
	a, b = Basic(a), Basic(b)
	switch x := a.(type) {
	case *value.List:
		y, ok := b.(*value.List)
		same := ok && x.Tuple == y.Tuple && x.Len() == y.Len()
		var err error
		for i := 0; same && x != y && i < x.Len(); i++ {
			same, err = w.equal(x.At(i), y.At(i), depth+1)
		}
		return same, err
	case *value.Dict:
		y, ok := b.(*value.Dict)
		if !ok || x.Len() != y.Len() || x == y {
			return x == y, nil
		}
		return w.equalDicts(x, y, depth)
	case value.String, value.Int, value.Bool, value.Float, value.BigInt, value.Time:
		return value.Equal(a, b), nil
	case Blank:
		_, ok := b.(Blank)
		return ok, nil
	}
	return a == b, nil
}

func (w *Walk) equalDicts(x, y *value.Dict, depth int) (bool, error) {
	for key, v := range x.All() {
		other, ok := y.GetKey(key)
		if !ok {
			return false, nil
		}
		if same, err := w.equal(v, other, depth+1); !same {
			return false, err
		}
	}
	return true, nil
}

// Compare applies a comparison operator, "in" and "not in" among them.
func Compare(op string, a, b value.Value) (bool, error) {
	switch op {
	case "==", "!=":
		equal, err := Equal(a, b)
		return equal == (op == "=="), err
	case "in", "not in":
		found, err := Contains(b, a)
		return found == (op == "in"), err
	}
	order, ordered, err := compare(op, a, b, 0)
	if order == 0 {
		return ordered && len(op) == 2, err
	}
	return (order < 0) == (op[0] == '<'), err
}

// compare orders two values. ordered is false if one is NaN.
func compare(op string, a, b value.Value, depth int) (order int, ordered bool, err error) {
	a, b = Basic(a), Basic(b)
	switch x := a.(type) {
	case value.String:
		if y, ok := b.(value.String); ok {
			return strings.Compare(x.Text, y.Text), true, nil
		}
	case value.Int, value.Bool, value.Float, value.BigInt:
		if _, ok := AsFloat(b); ok {
			order, ordered = value.CompareNumbers(a, b)
			return order, ordered, nil
		}
	case value.Bytes:
		if y, ok := b.(value.Bytes); ok {
			return cmp.Compare(x, y), true, nil
		}
	case Duration:
		if y, ok := b.(Duration); ok {
			return cmp.Compare(x, y), true, nil
		}
	case value.Time:
		if y, ok := b.(value.Time); ok && x.DateOnly == y.DateOnly {
			if x.Zoned != y.Zoned {
				return 0, false, errors.New("can't compare offset-naive and offset-aware datetimes")
			}
			return x.Compare(y.Time), true, nil
		}
	case *value.List:
		if y, ok := b.(*value.List); ok && x.Tuple == y.Tuple {
			return compareLists(op, x, y, depth)
		}
	}
	return 0, false, operandError(fmt.Errorf("'%s' not supported between instances of '%s' and '%s'", op, a.Type(), b.Type()), a, b)
}

func compareLists(op string, x, y *value.List, depth int) (order int, ordered bool, err error) {
	var w Walk
	for i := range min(x.Len(), y.Len()) {
		if same, err := w.equal(x.At(i), y.At(i), depth+1); err != nil {
			return 0, false, err
		} else if !same {
			return compare(op, x.At(i), y.At(i), depth+1)
		}
	}
	return cmp.Compare(x.Len(), y.Len()), true, nil
}

// operandError returns the first operand that is an error in itself, or else err.
func operandError(err error, operands ...value.Value) error {
	for _, v := range operands {
		if own, ok := v.(error); ok {
			return own
		}
	}
	return err
}

// Contains returns item in container.
func Contains(container, item value.Value) (bool, error) {
	switch c := Basic(container).(type) {
	case value.String:
		if text, ok := AsText(item); ok {
			return strings.Contains(c.Text, text), nil
		}
		return false, fmt.Errorf("'in <string>' requires string as left operand, not %s", item.Type())
	case value.Bytes:
		if part, ok := item.(value.Bytes); ok {
			return strings.Contains(string(c), string(part)), nil
		}
		return false, fmt.Errorf("a bytes-like object is required, not '%s'", item.Type())
	case *value.Dict:
		key, err := Key(item)
		return err == nil && c.HasKey(key), err
	case *value.List:
		for i := range c.Len() {
			if same, err := Equal(item, c.At(i)); same || err != nil {
				return same, err
			}
		}
		return false, nil
	case Range:
		f, _ := AsFloat(item)
		n, ok := AsInt(item)
		if !ok {
			n = int64(f)
		}
		i := int((n - c.Start) / c.Step)
		same, err := Equal(item, c.At(i))
		return same && i >= 0 && i < c.Len(), err
	case Blank:
		return false, nil
	}
	return false, fmt.Errorf("argument of type '%s' is not a container or iterable", container.Type())
}

// Set is a collection of distinct values, which may be lists and dicts too.
type Set struct {
	scalars value.Dict
	others  []value.Value
}

func isScalar(v value.Value) bool {
	switch v.(type) {
	case value.String, value.Int, value.Bool, value.Float, value.BigInt, value.NoneType:
		return true
	}
	return false
}

// Has reports whether a value equal to v is in the set.
func (s *Set) Has(c *Call, v value.Value) bool {
	if v = Basic(v); isScalar(v) {
		return s.scalars.HasKey(v)
	}
	for _, other := range s.others {
		if c.Equal(v, other) {
			return true
		}
	}
	return false
}

// Add puts v in the set, and reports whether it is new.
func (s *Set) Add(c *Call, v value.Value) bool {
	if v = Basic(v); s.Has(c, v) {
		return false
	}
	if isScalar(v) {
		s.scalars.SetKey(v, value.None)
	} else {
		s.others = append(s.others, v)
	}
	return true
}
