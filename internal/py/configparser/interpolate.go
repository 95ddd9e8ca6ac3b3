package configparser

import (
	"errors"
	"fmt"
	"strings"

	"krikri/internal/value"
)

const (
	// maxDepth is how deeply configparser lets one option refer to another.
	maxDepth = 10
	// maxWork bounds the text that is read to work out one value.
	maxWork = 16 << 20
)

// Interpolate returns a value with %% replaced by a percent sign, and each %(name)s by what
// option returns for that name.
func Interpolate(text string, option func(name string) (string, bool)) (string, error) {
	e := expansion{option: option}
	err := e.add(text, 0)
	return e.out.String(), err
}

type expansion struct {
	option func(name string) (string, bool)
	out    strings.Builder
	work   int
}

func (e *expansion) add(text string, depth int) error {
	e.work += len(text)
	if e.work > maxWork {
		return errors.New("cannot substitute the value: it would be larger than 16 MiB")
	}
	for {
		plain, after, found := strings.Cut(text, "%")
		e.out.WriteString(plain)
		if !found {
			return nil
		}
		if rest, isEscape := strings.CutPrefix(after, "%"); isEscape {
			e.out.WriteByte('%')
			text = rest
			continue
		}
		reference, rest, closed := strings.Cut(after, ")s")
		name, opened := strings.CutPrefix(reference, "(")
		if !opened || !closed {
			return fmt.Errorf("'%%' must be followed by '%%' or '(', found: %s", value.Repr(value.Str("%"+after)))
		}
		inner, known := e.option(name)
		if !known || depth >= maxDepth {
			return fmt.Errorf("Bad value substitution: '%s' is not a valid option name, or refers to itself", name)
		}
		if err := e.add(inner, depth+1); err != nil {
			return err
		}
		text = rest
	}
}
