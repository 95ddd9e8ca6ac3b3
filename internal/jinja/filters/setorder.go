package filters

import (
	"slices"

	"krikri/internal/value"
)

// Ansible's set filters return the order of a Python set. For text that changes
// from run to run, and the items here keep the order of their input. For integers
// it is fixed by their places in the hash table, which intSet works out.

// intSet is the table of a CPython set that holds non-negative integers. An empty slot is nil.
type intSet struct {
	slots []value.Value
	used  int
}

func newIntSet(items ...value.Value) *intSet {
	s := &intSet{slots: make([]value.Value, 8)}
	for _, item := range items {
		s.add(item)
	}
	return s
}

// place returns the slot that holds item, or the empty one where it belongs.
func (s *intSet) place(item value.Value) int {
	mask, perturb := len(s.slots)-1, int(item.(value.Int))
	for i := perturb & mask; ; i = (i*5 + 1 + perturb) & mask {
		for j := i; j == i || j <= i+9 && i+9 <= mask; j++ {
			if s.slots[j] == nil || s.slots[j] == item {
				return j
			}
		}
		perturb >>= 5
	}
}

func (s *intSet) has(item value.Value) bool { return s.slots[s.place(item)] != nil }

func (s *intSet) add(item value.Value) {
	if i := s.place(item); s.slots[i] == nil {
		s.slots[i] = item
		if s.used++; s.used*5 >= (len(s.slots)-1)*3 {
			s.grow(s.used * 4)
		}
	}
}

func (s *intSet) grow(atLeast int) {
	items, size := s.items(), 8
	for size <= atLeast {
		size *= 2
	}
	s.slots = make([]value.Value, size)
	for _, item := range items {
		s.slots[s.place(item)] = item
	}
}

func (s *intSet) merge(other *intSet) *intSet {
	if (s.used+other.used)*5 >= (len(s.slots)-1)*3 {
		s.grow((s.used + other.used) * 2)
	}
	if s.used == 0 && len(s.slots) == len(other.slots) {
		s.slots, s.used = slices.Clone(other.slots), other.used
	}
	for _, item := range other.items() {
		s.add(item)
	}
	return s
}

func (s *intSet) items() []value.Value {
	return slices.DeleteFunc(slices.Clone(s.slots), func(v value.Value) bool { return v == nil })
}

// inSetOrder returns the result of a set operation on a and b in Python's order, if that is fixed.
func inSetOrder(operation string, a, b, result []value.Value) []value.Value {
	irregular := func(v value.Value) bool {
		n, ok := v.(value.Int)
		return !ok || n < 0 || n >= 1<<60
	}
	if len(result) < 2 || slices.ContainsFunc(a, irregular) || slices.ContainsFunc(b, irregular) {
		return result
	}
	x, y, wanted := newIntSet(a...), newIntSet(b...), newIntSet(result...)
	only := func(s *intSet) []value.Value {
		return slices.DeleteFunc(s.items(), func(v value.Value) bool { return !wanted.has(v) })
	}
	switch {
	case operation == "union":
		return newIntSet().merge(x).merge(y).items()
	case operation == "symmetric_difference":
		all := newIntSet().merge(y)
		for _, item := range x.items() {
			all.add(item)
		}
		return only(all)
	case operation == "difference" && x.used>>2 > y.used:
		return only(newIntSet().merge(x))
	case operation == "intersect" && y.used <= x.used:
		x = y
	}
	return newIntSet(only(x)...).items()
}
