// Package charset names the encoding of a project's file that is in UTF-16 or UTF-32, as
// Windows programs often save text. Krikri, like Ansible, reads only UTF-8.
package charset

import (
	"bytes"

	"krikri/internal/diag"
)

// Wide returns "UTF-16" or "UTF-32" for a text in that encoding, and otherwise "". As in
// YAML, a byte order mark tells, or else the zero bytes of a first character in ASCII.
func Wide(text []byte) string {
	startsWith := func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) }
	hasZeros := func(from, to int) bool { return len(text) >= to && bytes.Count(text[from:to], []byte{0}) == to-from }
	switch {
	case startsWith("\xff\xfe\x00\x00"), startsWith("\x00\x00\xfe\xff"), hasZeros(0, 3), hasZeros(1, 4):
		return "UTF-32"
	case startsWith("\xff\xfe"), startsWith("\xfe\xff"), hasZeros(0, 1), hasZeros(1, 2):
		return "UTF-16"
	}
	return ""
}

// Check returns an error of kind Parse if a file's text is in UTF-16 or UTF-32.
func Check(path string, text []byte) error {
	encoding := Wide(text)
	if encoding == "" {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "cannot read %q: it is encoded as %s. Save it as UTF-8, or convert it with iconv -f %[2]s -t UTF-8", path, encoding).Of(diag.Parse)
}
