package gate

import (
	"errors"
	"fmt"
	"slices"

	"krikri/internal/value"
)

// Edit sets or deletes one value within a dict, as an assignment in the debugger does.
type Edit struct {
	// Path holds the keys and indexes that lead to the value.
	Path   []value.Box `cbor:"1,keyasint,omitempty"`
	Value  value.Box   `cbor:"2,keyasint,omitzero"`
	Delete bool        `cbor:"3,keyasint,omitempty"`
}

// Apply returns a dict with the edit made, and leaves the given one as it is. What the edit
// adds is data, whatever it claims to be, so it is never rendered.
func (e Edit) Apply(to *value.Dict) (*value.Dict, error) {
	if len(e.Path) == 0 || len(e.Path) > value.MaxDepth {
		return nil, errors.New("the edit names no place")
	}
	return e.inDict(to, e.Path)
}

func (e Edit) within(v value.Value, path []value.Box) (value.Value, error) {
	if len(path) == 0 {
		if e.Value.IsZero() {
			return value.None, nil
		}
		return value.AsData(e.Value.Value), nil
	}
	switch v := v.(type) {
	case *value.Dict:
		return e.inDict(v, path)
	case *value.List:
		return e.inList(v, path)
	case value.Secret:
		edited, err := e.within(v.Value, path)
		return value.Secret{Value: edited}, err
	}
	return nil, fmt.Errorf("'%s' object does not support item assignment", v.Type())
}

func (e Edit) inDict(dict *value.Dict, path []value.Box) (*value.Dict, error) {
	key := value.AsData(path[0].Value)
	switch key.(type) {
	case value.String, value.Int:
	default:
		return nil, errors.New("a key must be a text or a whole number")
	}
	isLast := len(path) == 1
	old, found := dict.GetKey(key)
	if !found && (!isLast || e.Delete) {
		return nil, fmt.Errorf("there is no key %s", value.Repr(key))
	}
	edited := dict.Clone()
	if isLast && e.Delete {
		edited.DeleteKey(key)
		return edited, nil
	}
	inner, err := e.within(old, path[1:])
	if err != nil {
		return nil, err
	}
	return edited.SetKey(key, inner), nil
}

func (e Edit) inList(list *value.List, path []value.Box) (value.Value, error) {
	number, isNumber := path[0].Value.(value.Int)
	index := int(number)
	if index < 0 {
		index += list.Len()
	}
	if !isNumber || index < 0 || index >= list.Len() {
		return nil, fmt.Errorf("a list of %d items has no such index", list.Len())
	}
	items := slices.Clone(list.Items())
	if len(path) == 1 && e.Delete {
		return value.NewList(slices.Delete(items, index, index+1)...), nil
	}
	inner, err := e.within(items[index], path[1:])
	if err != nil {
		return nil, err
	}
	items[index] = inner
	return value.NewList(items...), nil
}
