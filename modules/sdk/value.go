package sdk

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"krikri/internal/value"
)

// The data that playbooks compute with.
type (
	// Value is any datum. A raw parameter that is not set is a nil Value.
	Value = value.Value
	// Dict is an ordered dictionary.
	Dict = value.Dict
	// List is a list.
	List = value.List
	// String is text, which may hold bytes that are not UTF-8.
	String = value.String
	// Int is an integer.
	Int = value.Int
	// Float is a number with a fraction.
	Float = value.Float
	// Bool is a truth value.
	Bool = value.Bool
)

// None is YAML's null.
var None = value.None

// NewDict returns an empty dict.
func NewDict() *Dict { return value.NewDict() }

// NewList returns a list that owns items.
func NewList(items ...Value) *List { return value.NewList(items...) }

// Str returns text as a value.
func Str(text string) String { return value.Str(text) }

// Text returns v as Python's str shows it.
func Text(v Value) string { return value.Text(v) }

// Repr returns what ValueOf makes of v, as Python's repr shows it.
func Repr(v any) string { return value.Repr(ValueOf(v)) }

// Equal reports whether two values are equal, as in Python.
func Equal(a, b Value) bool { return value.Equal(a, b) }

// ParseJSON reads a JSON document, keeping the order of keys.
func ParseJSON(data []byte) (Value, error) { return value.ParseJSON(string(data)) }

// FormatJSON returns v as Python's json.dumps writes it.
func FormatJSON(v Value) (string, error) {
	return value.JSONStyle{ASCII: true, Other: func(v Value) (Value, error) { return toText(v), nil }}.Format(v)
}

// Convert gives a raw parameter a type, by the rules that validation applies.
func Convert(v Value, to Type) (Value, error) { return convert(to, v) }

// Pick returns yes if condition holds, else no.
func Pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// Or returns what an optional parameter points to, or fallback if it is not set.
func Or[T any](optional *T, fallback T) T {
	if optional == nil {
		return fallback
	}
	return *optional
}

// DictOf returns a dict of alternating string keys and values, each converted by ValueOf.
func DictOf(pairs ...any) *Dict {
	dict := value.NewDict()
	for i := 0; i+1 < len(pairs); i += 2 {
		dict.SetKey(ValueOf(pairs[i]), ValueOf(pairs[i+1]))
	}
	return dict
}

// ValueOf converts Go data: text, bytes (as text), numbers, booleans, slices,
// maps (sorted by key), and pointers, where nil is None. A struct becomes a dict
// of the fields that have a json tag, and omitempty leaves out a zero one.
func ValueOf(v any) Value {
	switch v := v.(type) {
	case nil:
		return None
	case *Dict:
		return Pick[Value](v == nil, None, v)
	case *List:
		return Pick[Value](v == nil, None, v)
	case Value:
		return v
	case string:
		return value.Str(v)
	case []byte:
		return value.Str(string(v))
	case bool:
		return Bool(v)
	case int:
		return Int(v)
	}
	return reflected(reflect.ValueOf(v))
}

func reflected(v reflect.Value) Value {
	switch kind := v.Kind(); {
	case v.CanInt():
		return Int(v.Int())
	case v.CanUint():
		return Int(v.Uint())
	case v.CanFloat():
		return Float(v.Float())
	case kind == reflect.String:
		return value.Str(v.String())
	case kind == reflect.Bool:
		return Bool(v.Bool())
	case kind == reflect.Pointer:
		if v.IsNil() {
			return None
		}
		return ValueOf(v.Elem().Interface())
	case kind == reflect.Slice || kind == reflect.Array:
		items := make([]Value, v.Len())
		for i := range items {
			items[i] = ValueOf(v.Index(i).Interface())
		}
		return value.NewList(items...)
	case kind == reflect.Map:
		keys, dict := v.MapKeys(), value.NewDict()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			dict.SetKey(ValueOf(key.Interface()), ValueOf(v.MapIndex(key).Interface()))
		}
		return dict
	case kind == reflect.Struct:
		dict := value.NewDict()
		for _, field := range reflect.VisibleFields(v.Type()) {
			name, flags, _ := strings.Cut(field.Tag.Get("json"), ",")
			if item := v.FieldByIndex(field.Index); name != "" && name != "-" && (flags != "omitempty" || !item.IsZero()) {
				dict.Set(name, ValueOf(item.Interface()))
			}
		}
		return dict
	}
	return value.Str(fmt.Sprint(v))
}
