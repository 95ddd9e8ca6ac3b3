package factcache

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"krikri/internal/value"
)

// A file is a JSON object whose payloadKey holds more JSON, as text. Within that, an object with
// a typeKey stands for a date, or for a value with tags, which say for instance that it is a secret.
const (
	payloadKey = "__payload__"
	typeKey    = "__ansible_type"

	dateType     = "AnsibleSerializableDate"
	dateTimeType = "AnsibleSerializableDateTime"
	taggedPrefix = "_AnsibleTagged"
	secretTag    = "SourceWasEncrypted"
	vaultedTag   = "VaultedValue"
)

func encodeFile(stored *value.Dict) (string, error) {
	style := value.JSONStyle{ASCII: true}
	payload, err := style.Format(stored)
	if err != nil {
		return "", err
	}
	return style.Format(value.NewDict().Set(payloadKey, value.Str(payload)))
}

// encodeEntry returns the value of a dict's entry as it is stored.
func encodeEntry(key string, v value.Value) (value.Value, error) {
	// With such a key a host could have its text taken for a trusted template, when Ansible reads the file.
	if key == typeKey {
		return nil, fmt.Errorf("it has the key %s, which the cache keeps for itself", typeKey)
	}
	return encode(v)
}

func encode(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case value.NoneType, value.Bool, value.Int, value.BigInt, value.Float, value.String, value.Bytes:
		return v, nil
	case value.Secret:
		return encodeSecret(v)
	case value.Time:
		if v.DateOnly {
			return typed(dateType).Set("iso8601", value.Str(v.ISO("T"))), nil
		}
		return typed(dateTimeType).Set("iso8601", value.Str(v.ISO("T"))).Set("fold", value.Int(0)), nil
	case *value.List:
		return mapItems(v, encode)
	case *value.Dict:
		return mapEntries(v, encodeEntry)
	}
	return nil, fmt.Errorf("it holds a value of type '%s'", v.Type())
}

func typed(name string) *value.Dict { return value.NewDict().Set(typeKey, value.Str(name)) }

// encodeSecret tags a value, so that it is still a secret in the next run. A boolean or None can have no tag.
func encodeSecret(secret value.Secret) (value.Value, error) {
	encoded, err := encode(secret.Value)
	if err != nil {
		return nil, err
	}
	var kind string
	switch v := secret.Value.(type) {
	case value.String, value.Bytes:
		kind = "Str"
	case value.Int, value.BigInt:
		kind = "Int"
	case value.Float:
		kind = "Float"
	case *value.List:
		kind = "List"
	case *value.Dict:
		kind = "Dict"
	case value.Time:
		kind = "DateTime"
		if v.DateOnly {
			kind = "Date"
		}
	default:
		return encoded, nil
	}
	return typed(taggedPrefix+kind).Set("value", encoded).Set("tags", value.NewList(typed(secretTag))), nil
}

func decodeFile(text string) (*value.Dict, error) {
	file, err := value.ParseJSON(text)
	if err != nil {
		return nil, err
	}
	payload, isText := value.At(file, payloadKey).(value.String)
	if !isText {
		return nil, errors.New("it is not in the format of ansible-core 2.19")
	}
	stored, err := value.ParseJSON(payload.Text)
	if err != nil {
		return nil, err
	}
	decoded, err := decode(stored)
	if err != nil {
		return nil, err
	}
	facts, isDict := decoded.(*value.Dict)
	if !isDict {
		return nil, errors.New("it holds no dictionary of facts")
	}
	return facts, nil
}

// decode returns a stored value as data, whatever its tags say of trust.
func decode(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case *value.List:
		return mapItems(v, decode)
	case *value.Dict:
		if v.Has(typeKey) {
			return decodeTyped(v)
		}
		return mapEntries(v, func(_ string, item value.Value) (value.Value, error) { return decode(item) })
	}
	return v, nil
}

func decodeTyped(stored *value.Dict) (value.Value, error) {
	name := typeOf(stored)
	iso, _ := stored.Get("iso8601")
	switch {
	case name == dateType || name == dateTimeType:
		return parseTime(value.Text(iso))
	case name == "AnsibleSerializableTime":
		return iso, nil
	case !strings.HasPrefix(name, taggedPrefix):
		return nil, fmt.Errorf("it holds a value of the unknown type %q", name)
	}
	inner, _ := stored.Get("value")
	decoded, err := decode(inner)
	if err != nil {
		return nil, err
	}
	tags, _ := value.At(stored, "tags").(*value.List)
	marksSecret := func(tag value.Value) bool { return typeOf(tag) == secretTag || typeOf(tag) == vaultedTag }
	if tags != nil && slices.ContainsFunc(tags.Items(), marksSecret) {
		return value.MarkSecret(decoded), nil
	}
	return decoded, nil
}

func typeOf(stored value.Value) string {
	name, _ := value.At(stored, typeKey).(value.String)
	return name.Text
}

func parseTime(text string) (value.Value, error) {
	if at, err := time.Parse(time.DateOnly, text); err == nil {
		return value.Time{Time: at, DateOnly: true}, nil
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return value.Time{Time: at, Zoned: true}, nil
	}
	at, err := time.Parse("2006-01-02T15:04:05", text)
	return value.Time{Time: at}, err
}

func mapItems(list *value.List, change func(value.Value) (value.Value, error)) (value.Value, error) {
	out := value.NewList()
	for _, item := range list.Items() {
		changed, err := change(item)
		if err != nil {
			return nil, err
		}
		out.Append(changed)
	}
	return out, nil
}

func mapEntries(dict *value.Dict, change func(key string, v value.Value) (value.Value, error)) (value.Value, error) {
	out := value.NewDict()
	for key, item := range dict.All() {
		changed, err := change(keyText(key), item)
		if err != nil {
			return nil, err
		}
		out.SetKey(key, changed)
	}
	return out, nil
}

// keyText returns a key as JSON spells it, if it is text or bytes.
func keyText(key value.Value) string {
	if raw, isBytes := key.(value.Bytes); isBytes {
		return string(raw)
	}
	return value.Text(key)
}
