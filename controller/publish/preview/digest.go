package preview

import (
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/play"
	"krikri/protocol/seal"
)

// digestOf digests what compiled things mean. Places and the numbers of tasks are left
// out, so that a new comment or a moved line changes nothing. It goes by reflection, so
// that a field which is added to a play counts from the start.
func digestOf(things ...any) seal.Digest {
	sum := sha256.New()
	write(sum, reflect.ValueOf(things))
	return seal.Digest(sum.Sum(nil))
}

func write(w io.Writer, v reflect.Value) {
	canBeNil := v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface
	if !v.IsValid() || (canBeNil && v.IsNil()) {
		fmt.Fprint(w, "nil;")
		return
	}
	switch thing := v.Interface().(type) {
	case diag.Pos:
	case value.Value:
		writeValue(w, thing)
	case play.Task:
		thing.ID = 0
		writeByKind(w, reflect.ValueOf(thing))
	default:
		writeByKind(w, v)
	}
}

func writeValue(w io.Writer, v value.Value) {
	fmt.Fprintf(w, "%T(", v)
	switch v := v.(type) {
	case value.String:
		fmt.Fprintf(w, "%q %t", v.Text, v.Origin != nil)
	case value.Secret:
		writeValue(w, v.Value)
	case value.Unavailable:
		write(w, reflect.ValueOf(v.Err))
	case *value.List:
		write(w, reflect.ValueOf(v.Items()))
	case *value.Dict:
		for key, item := range v.All() {
			write(w, reflect.ValueOf([]value.Value{key, item}))
		}
	default:
		fmt.Fprint(w, value.Repr(v))
	}
	fmt.Fprint(w, ")")
}

func writeByKind(w io.Writer, v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		write(w, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				write(w, v.Field(i))
			}
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			write(w, v.Index(i))
		}
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		for _, key := range keys {
			write(w, key)
			write(w, v.MapIndex(key))
		}
	default:
		fmt.Fprintf(w, "%#v", v)
	}
	fmt.Fprint(w, ";")
}
