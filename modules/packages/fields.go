package packages

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

// field is an option that becomes a line of a repository's file.
type field struct {
	name  string
	value sdk.Value
}

// fieldsOf returns the options of a struct that are set, sorted by name. All its fields are pointers or slices.
func fieldsOf(options any, extra ...field) []field {
	for description, v := range reflect.ValueOf(options).Fields() {
		if name, _, _ := strings.Cut(description.Tag.Get("arg"), ","); !v.IsNil() {
			extra = append(extra, field{name, sdk.ValueOf(v.Interface())})
		}
	}
	slices.SortFunc(extra, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return extra
}

func (f field) text(yes, no, separator string) string {
	switch v := f.value.(type) {
	case sdk.Bool:
		return sdk.Pick(bool(v), yes, no)
	case *sdk.List:
		words := make([]string, v.Len())
		for i, item := range v.Items() {
			words[i] = sdk.Text(item)
		}
		return strings.Join(words, separator)
	}
	return sdk.Text(f.value)
}

// ensureFile gives a file its content and attributes, and reports whether either differed.
func ensureFile(t *sdk.Task, path string, content []byte, attrs *sdk.FileAttrs) (changed bool, err error) {
	if old, err := sdk.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return t.ApplyAttrs(path, attrs, nil)
	}
	return true, t.Change(func() error {
		if err := t.WriteFile(sdk.RealPath(path), bytes.NewReader(content), sdk.Write{Attrs: attrs}); err != nil {
			return err
		}
		_, err := t.ApplyAttrs(path, attrs, nil)
		return err
	})
}
