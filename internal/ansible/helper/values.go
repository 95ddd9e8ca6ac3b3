package helper

import (
	"encoding/hex"
	"strings"
	"time"

	"krikri/internal/diag"
	"krikri/internal/value"
)

// pack gives a value the form that crosses to Python, where each JSON object is
// one tag with its content.
func pack(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		if v.Origin != nil {
			return value.NewDict().Set("trusted", value.Str(v.Text))
		}
	case value.Secret:
		return pack(v.Value)
	case value.Bytes:
		return value.NewDict().Set("bytes", value.Str(hex.EncodeToString([]byte(v))))
	case value.Time:
		return value.NewDict().Set("time", value.Str(v.ISO("T")))
	case *value.Dict:
		var pairs []value.Value
		for key, item := range v.All() {
			pairs = append(pairs, value.NewList(pack(key), pack(item)))
		}
		return value.NewDict().Set("dict", value.NewList(pairs...))
	case *value.List:
		list := value.NewList(each(v.Items(), pack)...)
		if v.Type() == "tuple" {
			return value.NewDict().Set("tuple", list)
		}
		return list
	}
	return v
}

func unpack(v value.Value) value.Value {
	if list, ok := v.(*value.List); ok {
		return value.NewList(each(list.Items(), unpack)...)
	}
	tagged, _ := v.(*value.Dict)
	for tag, content := range tagged.Named() {
		switch tag {
		case "bytes":
			data, _ := hex.DecodeString(value.Text(content))
			return value.Bytes(data)
		case "trusted":
			return value.Trusted(value.Text(content), diag.Pos{File: "<a Python plugin>"})
		case "secret":
			return value.MarkSecret(unpack(content))
		case "time":
			return parseTime(value.Text(content))
		case "tuple":
			return value.NewTuple(each(items(content), unpack)...)
		}
		dict := value.NewDict()
		for _, pair := range items(content) {
			if both := each(items(pair), unpack); len(both) == 2 {
				dict.SetKey(both[0], both[1])
			}
		}
		return dict
	}
	return v
}

func parseTime(text string) value.Value {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return value.Time{Time: t, Zoned: layout == time.RFC3339, DateOnly: !strings.Contains(text, "T")}
		}
	}
	return value.Str(text)
}

func items(v value.Value) []value.Value {
	if list, ok := v.(*value.List); ok {
		return list.Items()
	}
	return nil
}

func texts(v value.Value) (all []string) {
	for _, item := range items(v) {
		all = append(all, value.Text(item))
	}
	return all
}

func each(values []value.Value, convert func(value.Value) value.Value) []value.Value {
	out := make([]value.Value, len(values))
	for i, v := range values {
		out[i] = convert(v)
	}
	return out
}
