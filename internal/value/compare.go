package value

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Truth returns Python's bool(v). Types from other packages are true unless
// they have a Truth method.
func Truth(v Value) bool {
	switch v := v.(type) {
	case nil, NoneType:
		return false
	case Bool:
		return bool(v)
	case Int:
		return v != 0
	case Float:
		return v != 0
	case String:
		return v.Text != ""
	case Bytes:
		return v != ""
	case *List:
		return v.Len() > 0
	case *Dict:
		return v.Len() > 0
	case Secret:
		return Truth(v.Value)
	case interface{ Truth() bool }:
		return v.Truth()
	}
	return true
}

// ParseBool reads the spellings of truth that Ansible takes for a boolean
// option or keyword. ok is false for anything else.
func ParseBool(v Value) (truth, ok bool) {
	switch v := v.(type) {
	case Bool:
		return bool(v), true
	case Int:
		return v == 1, v == 0 || v == 1
	case Float:
		return v == 1, v == 0 || v == 1
	case String:
		switch strings.ToLower(strings.TrimSpace(v.Text)) {
		case "y", "yes", "on", "1", "true", "t":
			return true, true
		case "n", "no", "off", "0", "false", "f":
			return false, true
		}
	case Secret:
		return ParseBool(v.Value)
	}
	return false, false
}

// Equal returns Python's a == b. Marks and origins do not count.
func Equal(a, b Value) bool {
	a, _ = Reveal(a)
	b, _ = Reveal(b)
	switch x := a.(type) {
	case String:
		y, ok := b.(String)
		return ok && x.Text == y.Text
	case Int, Bool, Float, BigInt:
		order, ok := CompareNumbers(a, b)
		return ok && order == 0
	case *List:
		y, ok := b.(*List)
		return ok && (x == y || x.Tuple == y.Tuple && x.Len() == y.Len() && slices.EqualFunc(x.Items(), y.Items(), Equal))
	case *Dict:
		y, ok := b.(*Dict)
		return ok && (x == y || equalDicts(x, y))
	case Time:
		y, ok := b.(Time)
		return ok && x.DateOnly == y.DateOnly && x.Zoned == y.Zoned && x.Equal(y.Time)
	case NoneType, OmitType, Bytes:
		return a == b
	case interface{ Equal(Value) bool }:
		return x.Equal(b)
	}
	return false
}

func equalDicts(a, b *Dict) bool {
	if a.Len() != b.Len() {
		return false
	}
	for key, v := range a.All() {
		if other, ok := b.GetKey(key); !ok || !Equal(v, other) {
			return false
		}
	}
	return true
}

// CompareNumbers orders two numbers exactly. ok is false if either is no
// number, or is NaN.
func CompareNumbers(a, b Value) (order int, ok bool) {
	if x, isInt := a.(Int); isInt {
		if y, isInt := b.(Int); isInt {
			return cmp.Compare(x, y), true
		}
	}
	x, y := exact(a), exact(b)
	if x == nil || y == nil {
		return 0, false
	}
	return x.Cmp(y), true
}

func exact(v Value) *big.Float {
	switch v := v.(type) {
	case Bool:
		if v {
			return big.NewFloat(1)
		}
		return big.NewFloat(0)
	case Int:
		return new(big.Float).SetInt64(int64(v))
	case BigInt:
		return new(big.Float).SetInt(v.Int)
	case Float:
		if !math.IsNaN(float64(v)) {
			return big.NewFloat(float64(v))
		}
	}
	return nil
}
