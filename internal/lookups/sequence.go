package lookups

import (
	"errors"
	"fmt"
	"regexp"
	"sync"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

// shortSequence matches [start-]end[/stride][:format].
var shortSequence = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(\d+)-)?(\d+)(?:/(\d+))?(?::(.+))?$`)
})

func sequence(c *call) ([]value.Value, error) {
	if len(c.Terms) == 0 && c.Options.Len() > 0 {
		return numbers(c, "")
	}
	return eachText(numbers)(c)
}

func numbers(c *call, term string) (items []value.Value, err error) {
	if fields := shortSequence().FindStringSubmatch(term); fields != nil {
		c.options = c.Options.Clone()
		for i, name := range []string{"start", "end", "stride", "format"} {
			if fields[i+1] != "" {
				c.options.Set(name, value.Str(fields[i+1]))
			}
		}
	} else if rest := c.inline(term); rest != "" {
		return nil, fmt.Errorf("cannot read %q as a sequence: write start=1 end=5, or 1-5", rest)
	}
	span, err := c.span()
	if err == nil {
		err = py.CheckItems(float64(span.Len()))
	}
	if err != nil {
		return nil, err
	}
	layout := c.text("format", "%d")
	for i := range span.Len() {
		text, err := py.Percent(layout, span.At(i))
		if err != nil {
			return nil, fmt.Errorf("bad formatting string: %s", layout)
		}
		items = append(items, value.Str(text))
	}
	return items, nil
}

func (c *call) span() (py.Range, error) {
	_, hasEnd := c.option("end")
	_, hasCount := c.option("count")
	start := int64(c.integer("start", 1))
	stride := int64(c.integer("stride", 1))
	end := int64(c.integer("end", 0))
	count := int64(c.integer("count", 0))
	if hasCount {
		end = start + count*stride - 1
	}
	empty := py.Range{Step: 1}
	switch {
	case !hasEnd && !hasCount:
		return empty, errors.New("must specify count or end in with_sequence")
	case hasEnd && hasCount:
		return empty, errors.New("can't specify both count and end in with_sequence")
	case stride == 0 || hasCount && count == 0:
		return empty, nil
	case stride > 0 && end < start:
		return empty, errors.New("to count backwards make stride negative")
	case stride < 0 && end > start:
		return empty, errors.New("to count forward don't make stride negative")
	}
	return py.Range{Start: start, Stop: end + max(-1, min(stride, 1)), Step: stride}, nil
}
