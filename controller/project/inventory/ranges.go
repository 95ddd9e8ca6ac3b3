package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxRange bounds the hosts that one pattern may expand to.
const maxRange = 1_000_000

// rangeLetters holds the letters that a range can run through, in their order.
const rangeLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// expand returns the names for a pattern such as web[01:09:2].[a:c].
func expand(pattern string) ([]string, error) {
	names := []string{""}
	for {
		head, rest, opened := strings.Cut(pattern, "[")
		if !opened {
			return extend(names, head, []string{""}), nil
		}
		bounds, tail, closed := strings.Cut(rest, "]")
		parts, err := rangeOf(bounds)
		switch {
		case err != nil:
			return nil, err
		case !closed:
			return nil, errors.New("host range must end with ]")
		case len(names)*len(parts) > maxRange:
			return nil, fmt.Errorf("host range must not expand to more than %d hosts", maxRange)
		}
		names = extend(names, head, parts)
		pattern = tail
	}
}

// extend returns each name followed by a literal text and each of some parts.
func extend(names []string, literal string, parts []string) []string {
	longer := make([]string, 0, len(names)*len(parts))
	for _, name := range names {
		for _, part := range parts {
			longer = append(longer, name+literal+part)
		}
	}
	return longer
}

// rangeOf returns the items of begin:end or begin:end:step.
func rangeOf(text string) ([]string, error) {
	bounds := strings.Split(text, ":")
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	}
	if len(bounds) != 3 {
		return nil, errors.New("host range must be begin:end or begin:end:step")
	}
	begin := cmp.Or(bounds[0], "0")
	end := bounds[1]
	step, stepErr := strconv.Atoi(bounds[2])
	// A leading zero pads every number to the same width.
	width := 0
	if len(begin) > 1 && begin[0] == '0' {
		width = len(begin)
	}
	switch {
	case end == "":
		return nil, errors.New("host range must specify end value")
	case width > 0 && width != len(end):
		return nil, errors.New("host range must specify equal-length begin and end formats")
	case stepErr != nil || step < 1:
		return nil, errors.New("host range must have a step of at least 1")
	}

	first := strings.Index(rangeLetters, begin)
	last := strings.Index(rangeLetters, end)
	if first >= 0 && last >= 0 {
		if first > last {
			return nil, errors.New("host range must have begin <= end")
		}
		return steps(first, last, step, func(n int) string { return rangeLetters[n : n+1] }), nil
	}
	first, firstErr := strconv.Atoi(begin)
	last, lastErr := strconv.Atoi(end)
	if firstErr != nil || lastErr != nil || first < 0 {
		return nil, errors.New("host range must run between two numbers or two letters")
	}
	return steps(first, last, step, func(n int) string { return fmt.Sprintf("%0*d", width, n) }), nil
}

// steps formats the numbers from first to last. It stops just past maxRange, or if they overflow.
func steps(first, last, step int, format func(int) string) []string {
	var parts []string
	for n := first; n >= first && n <= last && len(parts) <= maxRange; n += step {
		parts = append(parts, format(n))
	}
	return parts
}
