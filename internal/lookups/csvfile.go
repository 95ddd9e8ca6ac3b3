package lookups

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func csvFile(c *call, term string) ([]value.Value, error) {
	key := c.parse(term)
	if key == "" {
		return nil, errors.New("Search key is required but was not found")
	}
	text, err := c.readOption()
	if err != nil {
		return nil, err
	}
	delimiter := strings.Replace(c.text("delimiter", "TAB"), "TAB", "\t", 1)
	if utf8.RuneCountInString(delimiter) != 1 {
		c.invalid("delimiter", "one character or TAB", value.Str(delimiter))
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, _ = utf8.DecodeRuneInString(delimiter)
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	for c.err == nil {
		fields, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if c.cell(fields, "keycol", 0) == key {
			return one(c.cell(fields, "col", 1)), nil
		}
	}
	if fallback, ok := c.option("default"); ok {
		return c.flat([]value.Value{fallback}), nil
	}
	return nil, nil
}

func (c *call) cell(fields []string, option string, fallback int) string {
	column := c.integer(option, fallback)
	v, ok := py.At(value.Strings(fields), column)
	if !ok {
		c.fail(fmt.Errorf("list index out of range: '%s' is %d, and a row has %d column(s)", option, column, len(fields)))
	}
	return value.Text(v)
}
