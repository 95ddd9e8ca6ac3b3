// Package fragments joins files as the assemble module does, be they the host's
// or the project's.
package fragments

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"krikri/internal/py/pyre"
)

// Options says which files are joined, and with what.
type Options struct {
	Regexp       string // what a name must contain; empty for any
	IgnoreHidden bool
	Delimiter    string // a line between two files, in which escapes such as \n count
	// EndDelimiter adds a newline even to a delimiter that has one, as Ansible does for the project's files.
	EndDelimiter bool
}

// Join writes the chosen files in the order of their names. open returns nil for one that is not a regular file.
func Join(to io.Writer, names []string, open func(name string) (io.ReadCloser, error), o Options) error {
	re, err := pyre.Compile(o.Regexp, 0)
	if err != nil {
		return fmt.Errorf("Invalid Regexp (%w) in \"%s\"", err, o.Regexp)
	}
	delimiter := unescape(o.Delimiter)
	if delimiter != "" && (o.EndDelimiter || !strings.HasSuffix(delimiter, "\n")) {
		delimiter += "\n"
	}
	between := ""
	for _, name := range slices.Sorted(slices.Values(names)) {
		chosen, err := re.Contains(name)
		var file io.ReadCloser
		if chosen && (!o.IgnoreHidden || name[0] != '.') {
			file, err = open(name)
		}
		if err != nil {
			return err
		} else if file == nil {
			continue
		}
		var last lastByte
		if _, err = io.WriteString(to, between); err == nil {
			_, err = io.Copy(io.MultiWriter(to, &last), file)
		}
		if file.Close(); err != nil {
			return err
		}
		if between = delimiter; last != '\n' {
			between = "\n" + delimiter
		}
	}
	return nil
}

type lastByte byte

func (b *lastByte) Write(data []byte) (int, error) {
	if len(data) > 0 {
		*b = lastByte(data[len(data)-1])
	}
	return len(data), nil
}

func unescape(text string) string {
	var out strings.Builder
	for text != "" {
		if r, _, rest, err := strconv.UnquoteChar(text, 0); text[0] == '\\' && err == nil {
			out.WriteRune(r)
			text = rest
		} else {
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String()
}
