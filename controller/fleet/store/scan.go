package store

import (
	"encoding/json"
	"fmt"
	"time"
)

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// scanner adapts a function to sql.Scanner.
type scanner func(any) error

func (s scanner) Scan(source any) error { return s(source) }

// asTime is the inverse of micros.
func asTime(t *time.Time) scanner {
	return func(source any) error {
		if n, _ := source.(int64); n != 0 {
			*t = time.UnixMicro(n).UTC()
		}
		return nil
	}
}

// asArray scans a key or digest into the slice of an array.
func asArray(array []byte) scanner {
	return func(source any) error {
		data, _ := source.([]byte)
		if len(data) != len(array) {
			return fmt.Errorf("a key or digest has %d bytes, not %d", len(data), len(array))
		}
		copy(array, data)
		return nil
	}
}

// asJSON is the inverse of toJSON.
func asJSON(dest any) scanner {
	return func(source any) error {
		if text, _ := source.(string); text != "" && text != "null" {
			return json.Unmarshal([]byte(text), dest)
		}
		return nil
	}
}

// asRepeated is asJSON for a list that many rows repeat. known holds those that have been read.
func asRepeated[T any](dest *[]T, known map[string][]T) scanner {
	return func(source any) error {
		text, _ := source.(string)
		items, found := known[text]
		if !found {
			if err := asJSON(&items)(source); err != nil {
				return err
			}
			known[text] = items
		}
		*dest = items
		return nil
	}
}

func (t *Tx) toJSON(v any) string {
	data, err := json.Marshal(v)
	if t.err == nil {
		t.err = err
	}
	return string(data)
}
