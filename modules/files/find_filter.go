package files

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"krikri/internal/jinja/py"
	"krikri/internal/py/pyre"
	"krikri/modules/sdk"
)

// findFilters is find's conditions, parsed.
type findFilters struct {
	age, size *int64
	regexps   map[string]*pyre.Regexp
}

func (s *search) compile() (err error) {
	if _, isText := s.Mode.(sdk.String); s.Mode != nil && !isText {
		return sdk.Failf("argument 'mode' is not a string and conversion is not allowed, value is of type %s", s.Mode.Type())
	}
	const day = 24 * 3600
	if s.age, err = quantity("age", s.Age, map[string]int64{"": 1, "s": 1, "m": 60, "h": 3600, "d": day, "w": 7 * day}); err != nil {
		return err
	}
	if s.size, err = quantity("size", s.Size, map[string]int64{"": 1, "b": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}); err != nil {
		return err
	}
	if sdk.Or(s.Limit, 1) <= 0 {
		return sdk.Failf("limit cannot be %d (use None for unlimited)", *s.Limit)
	}
	s.regexps = map[string]*pyre.Regexp{}
	return nil
}

func quantity(option string, text *string, units map[string]int64) (*int64, error) {
	if text == nil {
		return nil, nil
	}
	lower := strings.ToLower(*text)
	digits := strings.TrimRight(lower, "abcdefghijklmnopqrstuvwxyz")
	n, err := strconv.ParseInt(digits, 10, 64)
	unit, known := units[lower[len(digits):]]
	if err != nil || !known {
		return nil, sdk.Failf("failed to process %s", option).With(option, *text)
	}
	return new(n * unit), nil
}

// within reads a negative bound as "at most", and any other as "at least".
func within(amount float64, bound *int64) bool {
	return bound == nil || (*bound >= 0 && amount >= float64(*bound)) || (*bound < 0 && amount <= float64(-*bound))
}

func (s *search) match(pattern, text string, anywhere bool) (_ bool, err error) {
	re := s.regexps[pattern]
	if re == nil {
		if re, err = pyre.Compile(pattern, 0); err != nil {
			return false, err
		}
		s.regexps[pattern] = re
	}
	match, err := sdk.Pick(anywhere, re.Search, re.Match)(text)
	return match != nil, err
}

func (s *search) matchesAny(patterns []string, name string) (found bool, err error) {
	for _, pattern := range patterns {
		if s.UseRegex {
			found, err = s.match(pattern, name, false)
		} else {
			found = sdk.MatchName(pattern, name)
		}
		if found || err != nil {
			break
		}
	}
	return found, err
}

func (s *search) wantsName(name string) (bool, error) {
	if name[0] == '.' && !s.Hidden {
		return false, nil
	}
	if included, err := s.matchesAny(s.Patterns, name); !included && len(s.Patterns) > 0 {
		return false, err
	}
	excluded, err := s.matchesAny(s.Excludes, name)
	return !excluded && err == nil, err
}

func (s *search) wants(path string, info fs.FileInfo) (bool, error) {
	sys, regular := sdk.Sys(info), info.Mode().IsRegular()
	stamp := sys.Mtim
	if s.AgeStamp != "mtime" {
		stamp = sdk.Pick(s.AgeStamp == "atime", sys.Atim, sys.Ctim)
	}
	switch {
	case s.FileType == "file" && !regular, s.FileType == "directory" && !info.IsDir(), s.FileType == "link" && info.Mode()&fs.ModeSymlink == 0,
		!within(s.now.Sub(time.Unix(stamp.Unix())).Seconds(), s.age), regular && !within(float64(sys.Size), s.size):
		return false, nil
	}
	if s.Mode != nil && sdk.Text(s.Mode) != "" {
		mode, err := s.ParseMode(s.Mode, 0)
		if failure, ok := errors.AsType[*sdk.Failure](err); ok {
			details, _ := failure.Result.Fields().Get("details")
			return false, errors.New(sdk.Text(details))
		}
		if sdk.Pick(s.ExactMode, sys.Mode&0o7777 != mode, sys.Mode&mode == 0) {
			return false, nil
		}
	}
	if s.Contains == nil || s.FileType != "file" {
		return true, nil
	}
	return s.contains(path)
}

// contains reads line by line, unless it is told or has to read the whole file.
func (s *search) contains(path string) (bool, error) {
	file, err := sdk.OpenFile(path)
	if err != nil {
		return false, nil //nolint:nilerr // a file that cannot be read does not match
	}
	defer file.Close()
	encoding := cmp.Or(s.Encoding, "utf-8")
	newline, err := py.Encode("\n", encoding, "strict")
	if err != nil {
		return false, err
	}
	for reader := bufio.NewReader(file); ; {
		var raw []byte
		if s.ReadWholeFile || newline != "\n" {
			raw, _ = io.ReadAll(reader)
		} else {
			raw, _ = reader.ReadBytes('\n')
		}
		if len(raw) == 0 {
			return false, nil
		}
		text, err := py.Decode(string(raw), encoding, "strict")
		if err != nil {
			return false, fmt.Errorf("Failed to read the file %s due to an encoding error. current encoding: %s",
				path, cmp.Or(s.Encoding, `None (default determined by the Python built-in function "open")`))
		}
		if text = strings.ReplaceAll(text, "\r\n", "\n"); s.ReadWholeFile {
			return s.match(*s.Contains, text, true)
		}
		for line := range strings.Lines(text) {
			if found, err := s.match(*s.Contains, line, false); found || err != nil {
				return found, err
			}
		}
	}
}
