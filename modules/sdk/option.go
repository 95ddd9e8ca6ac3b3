package sdk

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/value"
)

// Type is an option's type, under Ansible's name for it.
type Type string

// The types of option.
const (
	TypeStr   Type = "str"
	TypePath  Type = "path"
	TypeJSON  Type = "json"
	TypeBool  Type = "bool"
	TypeInt   Type = "int"
	TypeFloat Type = "float"
	TypeList  Type = "list"
	TypeDict  Type = "dict"
	TypeRaw   Type = "raw"
)

// Option describes one parameter.
type Option struct {
	Name       string
	Aliases    []string
	Type       Type
	Elements   Type  // of a list
	Default    Value // nil if there is none
	Choices    []string
	Required   bool
	NoLog      bool
	Hidden     bool
	Env        string
	Doc        string
	Suboptions []Option

	rules         Rules // among the suboptions
	applyDefaults bool
	internal      bool
	field         []int
}

func optionsOf(params reflect.Type, index []int) ([]Option, error) {
	if params.Kind() != reflect.Struct {
		return nil, fmt.Errorf("cannot take parameters from %s: it is not a struct", params)
	}
	var options []Option
	for i := range params.NumField() {
		field, at := params.Field(i), append(slices.Clone(index), i)
		if _, tagged := field.Tag.Lookup("arg"); tagged {
			option, err := optionOf(field)
			if err != nil {
				return nil, fmt.Errorf("cannot use %s.%s as a parameter: %w", params, field.Name, err)
			}
			option.field = at
			options = append(options, option)
		} else if field.Anonymous {
			lent, err := optionsOf(field.Type, at)
			if err != nil {
				return nil, err
			}
			options = append(options, lent...)
		}
	}
	return options, nil
}

func optionOf(field reflect.StructField) (o Option, err error) {
	words := strings.Split(field.Tag.Get("arg"), ",")
	o = Option{
		Name: words[0], Aliases: commaList(field.Tag.Get("aliases")), Choices: commaList(field.Tag.Get("choices")),
		Env: field.Tag.Get("env"), Doc: field.Tag.Get("doc"),
	}
	if !field.IsExported() {
		return o, fmt.Errorf("it is not exported")
	}
	text := TypeStr
	for _, word := range words[1:] {
		switch word {
		case "required":
			o.Required = true
		case "path", "json":
			text = Type(word)
		case "nolog":
			o.NoLog = true
		case "hidden":
			o.Hidden = true
		case "action":
			o.internal = true
		case "internal":
			o.Hidden, o.internal = true, true
		case "defaults":
			o.applyDefaults = true
		default:
			return o, fmt.Errorf("its arg tag has the unknown word %q", word)
		}
	}
	if field.Type.Kind() == reflect.Slice {
		o.Type = TypeList
		o.Elements, err = o.typeOf(field.Type.Elem(), text)
	} else {
		o.Type, err = o.typeOf(field.Type, text)
	}
	if written, ok := field.Tag.Lookup("default"); ok && err == nil {
		o.Default, err = o.parseDefault(written)
	}
	return o, err
}

// typeOf also notes the suboptions of a struct.
func (o *Option) typeOf(t reflect.Type, text Type) (_ Type, err error) {
	switch t {
	case reflect.TypeFor[Value]():
		return TypeRaw, nil
	case reflect.TypeFor[*Dict]():
		return TypeDict, nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return o.typeOf(t.Elem(), text)
	case reflect.String:
		return text, nil
	case reflect.Bool:
		return TypeBool, nil
	case reflect.Int, reflect.Int64:
		return TypeInt, nil
	case reflect.Float64:
		return TypeFloat, nil
	case reflect.Struct:
		if ruled, ok := reflect.TypeAssert[Ruled](reflect.New(t)); ok {
			o.rules = ruled.Rules()
		}
		o.Suboptions, err = optionsOf(t, nil)
		return TypeDict, err
	}
	return "", fmt.Errorf("no option has the type %s", t)
}

func (o *Option) parseDefault(written string) (Value, error) {
	switch o.Type {
	case TypeList:
		list := value.NewList()
		for _, text := range commaList(written) {
			item, err := parseScalar(o.Elements, text)
			if err != nil {
				return nil, err
			}
			list.Append(item)
		}
		return list, nil
	case TypeDict:
		if written == "" {
			return value.NewDict(), nil
		}
	}
	return parseScalar(o.Type, written)
}

func parseScalar(t Type, text string) (Value, error) {
	switch t {
	case TypePath:
		return value.Str(text), nil
	case TypeRaw:
		if n, err := strconv.Atoi(text); err == nil && strconv.Itoa(n) == text {
			return value.Int(n), nil
		}
		if text == "true" || text == "false" {
			return value.Bool(text == "true"), nil
		}
	}
	return convert(t, value.Str(text))
}

// commaList splits at each comma that has no backslash before it.
func commaList(text string) []string {
	if text == "" {
		return nil
	}
	items := strings.Split(strings.ReplaceAll(text, `\,`, "\x00"), ",")
	for i, item := range items {
		items[i] = strings.ReplaceAll(item, "\x00", ",")
	}
	return items
}

// fill stores validated arguments in a struct.
func fill(params reflect.Value, options []Option, args *Dict) {
	for i := range options {
		v, _ := args.Get(options[i].Name)
		store(params.FieldByIndex(options[i].field), &options[i], v)
	}
}

func store(into reflect.Value, o *Option, v Value) {
	if value.IsNone(v) && into.Kind() != reflect.Interface {
		return
	}
	switch into.Kind() {
	case reflect.Interface:
		if !value.IsNone(v) {
			into.Set(reflect.ValueOf(v))
		}
	case reflect.Pointer:
		if into.Type() == reflect.TypeFor[*Dict]() {
			into.Set(reflect.ValueOf(v.(*Dict).Clone()))
			return
		}
		into.Set(reflect.New(into.Type().Elem()))
		store(into.Elem(), o, v)
	case reflect.Slice:
		items := v.(*List).Items()
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			store(into.Index(i), o, item)
		}
	case reflect.Struct:
		fill(into, o.Suboptions, v.(*Dict))
	case reflect.String:
		into.SetString(value.Text(v))
	case reflect.Bool:
		into.SetBool(value.Truth(v))
	case reflect.Float64:
		into.SetFloat(float64(v.(Float)))
	default:
		if n, ok := v.(Int); ok {
			into.SetInt(int64(n))
		} else if value.Truth(v) {
			into.SetInt(1)
		}
	}
}
