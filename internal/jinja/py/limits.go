package py

import (
	"errors"
	"fmt"

	"krikri/internal/value"
)

// The bounds on what one template may build.
const (
	MaxItems   = 2_000_000
	MaxText    = 128 << 20
	MaxNesting = 200
	// maxDigits is Python's own bound on converting between integers and text.
	maxDigits = 4300
	maxBits   = 1 << 20
	maxWeight = 10 * MaxItems
)

// ErrRecursion is the error for whatever refers to itself without end.
var ErrRecursion = errors.New("maximum recursion depth exceeded")

// CheckItems refuses to make a list of n items if that is too many.
func CheckItems(n float64) error {
	if n > MaxItems {
		return fmt.Errorf("cannot build a list of %.0f items: a template may make at most %d", n, MaxItems)
	}
	return nil
}

// CheckText refuses to make text of n bytes if that is too long.
func CheckText(n float64) error {
	if n > MaxText {
		return fmt.Errorf("cannot build text of %.0f bytes: a template may make at most %d MiB", n, MaxText>>20)
	}
	return nil
}

// Walk bounds a traversal of nested containers, which may share parts or hold themselves.
type Walk struct{ visited, text int }

// Visit counts one value at a depth.
func (w *Walk) Visit(v value.Value, depth int) error {
	if w.visited++; depth > MaxNesting {
		return ErrRecursion
	}
	if s, ok := v.(value.String); ok && depth > 0 {
		w.text += len(s.Text)
	}
	if w.visited > maxWeight || w.text > 4*MaxText {
		return errors.New("cannot expand a value of this size: it repeats its parts too often")
	}
	return nil
}

// Check returns the first marker within v, or an error if v is too large to print.
func Check(v value.Value) error {
	var w Walk
	return w.check(v, 0)
}

func (w *Walk) check(v value.Value, depth int) error {
	var inner []value.Value
	switch v := v.(type) {
	case *Marker:
		return v
	case value.BigInt:
		if v.BitLen() > maxDigits*3322/1000 {
			return fmt.Errorf("Exceeds the limit (%d digits) for integer string conversion", maxDigits)
		}
	case *value.List:
		inner = v.Items()
	case *value.Dict:
		inner = v.Values()
	case *Namespace:
		inner = v.Values()
	}
	err := w.Visit(v, depth)
	for i := 0; i < len(inner) && err == nil; i++ {
		err = w.check(inner[i], depth+1)
	}
	return err
}
