package lookups

import (
	"iter"
	"strings"
)

// csvRows gives the rows of a text as Python reads them, without the empty lines. Package
// encoding/csv differs where text follows a cell's closing quote: it either refuses the file,
// or takes the following rows into that cell.
func csvRows(text, delimiter string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		rest := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
		for {
			rest = strings.TrimLeft(rest, "\n")
			if rest == "" {
				return
			}
			var row []string
			row, rest = cutRow(rest, delimiter)
			if !yield(row) {
				return
			}
		}
	}
}

// cutRow returns the cells of the first row, and the text from the end of that row.
func cutRow(text, delimiter string) (row []string, rest string) {
	for {
		quoted, after := cutQuoted(text)
		end := 0
		for end < len(after) && after[end] != '\n' && !strings.HasPrefix(after[end:], delimiter) {
			end++
		}
		row = append(row, quoted+after[:end])
		next, hasMore := strings.CutPrefix(after[end:], delimiter)
		if !hasMore {
			return row, next
		}
		text = next
	}
}

// cutQuoted returns what stands between the quotes with which a cell starts, if it does. Two
// quotes in a row stand for one, and a quote that is never closed reaches to the end of the text.
func cutQuoted(text string) (quoted, rest string) {
	var parts []string
	for strings.HasPrefix(text, `"`) {
		var part string
		part, text, _ = strings.Cut(text[1:], `"`)
		parts = append(parts, part)
	}
	return strings.Join(parts, `"`), text
}
