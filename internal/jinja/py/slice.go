package py

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"krikri/internal/value"
)

// At returns item i of a sequence, counting from the end if i is negative.
func At(sequence value.Value, i int) (value.Value, bool) {
	n, err := Len(sequence)
	if i < 0 {
		i += n
	}
	if err != nil || i < 0 || i >= n {
		return nil, false
	}
	switch s := Basic(sequence).(type) {
	case *value.List:
		return s.At(i), true
	case value.String:
		if n == len(s.Text) {
			return value.Str(s.Text[i : i+1]), true
		}
		return value.Str(Chars(s.Text)[i]), true
	case value.Bytes:
		return value.Int(s[i]), true
	case Range:
		return s.At(i), true
	}
	return nil, false
}

func sliceBound(v value.Value, fallback int64) (int64, error) {
	if n, ok := v.(value.BigInt); ok {
		return int64(n.Sign()) * math.MaxInt64, nil
	}
	if n, ok := AsInt(v); ok {
		return n, nil
	}
	if value.IsNone(v) {
		return fallback, nil
	}
	return 0, errors.New("slice indices must be integers or None or have an __index__ method")
}

// Indices returns the positions that a slice selects among n items.
func Indices(n int, start, stop, step value.Value) (Range, error) {
	by, err := sliceBound(step, 1)
	if err != nil {
		return Range{}, err
	} else if by == 0 {
		return Range{}, errors.New("slice step cannot be zero")
	}
	low, high, far := int64(0), int64(n), int64(math.MaxInt64)
	if by < 0 {
		low, high, far = -1, high-1, -far
	}
	clamp := func(i int64) int64 {
		if i < 0 {
			i += int64(n)
		}
		return min(max(i, low), high)
	}
	from, err := sliceBound(start, -far)
	if err != nil {
		return Range{}, err
	}
	to, err := sliceBound(stop, far)
	return Range{clamp(from), clamp(to), by}, err
}

// Slice returns v[start:stop:step].
func Slice(v, start, stop, step value.Value) (value.Value, error) {
	v = Basic(v)
	if _, isRange := v.(Range); !isRange && !isSequence(v) {
		return nil, operandError(fmt.Errorf("'%s' object is not subscriptable by a slice", v.Type()), v)
	}
	n, _ := Len(v)
	r, err := Indices(n, start, stop, step)
	if err != nil {
		return nil, err
	}
	switch s := v.(type) {
	case value.String:
		if r.Step == 1 && n == len(s.Text) {
			return value.Str(s.Text[r.Start:max(r.Start, r.Stop)]), nil
		}
		chars := Chars(s.Text)
		return value.Str(strings.Join(pick(r, func(i int) string { return chars[i] }), "")), nil
	case value.Bytes:
		return value.Bytes(pick(r, func(i int) byte { return s[i] })), nil
	case Range:
		step := s.Step * r.Step
		if step == 0 {
			return nil, errTooLarge
		}
		return Range{s.Start + r.Start*s.Step, s.Start + r.Stop*s.Step, step}, nil
	}
	list := v.(*value.List)
	part := value.NewList(pick(r, list.At)...)
	part.Tuple = list.Tuple
	return part, nil
}

func pick[T any](r Range, at func(int) T) []T {
	picked := make([]T, r.Len())
	for i := range picked {
		picked[i] = at(int(r.Start) + i*int(r.Step))
	}
	return picked
}
