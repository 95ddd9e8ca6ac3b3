package machine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"krikri/modules/sdk"
)

// Lines returns a file's lines without their ends. A missing file has none; one
// that cannot be read is an error, so that nobody writes it anew from nothing.
func (r Root) Lines(path string) ([]string, error) {
	data, err := sdk.ReadFile(string(r) + path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, sdk.Failf("Failed to open %s: %s", path, sdk.OSErrorText(err))
	}
	if len(data) == 0 {
		return nil, nil
	}
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n"), nil
}

// WriteLines replaces the file that path leads to, making its folder if need be.
func (r Root) WriteLines(t *sdk.Task, path string, lines []string) error {
	if err := t.WillChange(); err != nil {
		return err
	}
	path = sdk.RealPath(string(r) + path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	text := strings.Join(lines, "\n") + sdk.Pick(len(lines) > 0, "\n", "")
	return t.WriteFile(path, strings.NewReader(text), sdk.Write{})
}

// Untranslated returns a command whose output is in English, to be parsed.
func Untranslated(argv ...string) sdk.Cmd {
	return sdk.Cmd{Argv: argv, Env: []string{"LANGUAGE=C", "LANG=C", "LC_ALL=C", "LC_MESSAGES=C"}}
}

// UnescapeMount decodes the octal escapes, such as \040, of a mount table.
func UnescapeMount(text string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' && i+3 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+4], 8, 8); err == nil {
				c, i = byte(n), i+3
			}
		}
		out = append(out, c)
	}
	return string(out)
}
