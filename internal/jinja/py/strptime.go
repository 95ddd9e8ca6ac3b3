package py

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"krikri/internal/value"
)

const (
	monthNames = "january|february|march|april|may|june|july|august|september|october|november|december"
	monthShort = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
)

// fieldPattern returns what a directive matches, or nothing if it is unknown.
func fieldPattern(letter byte) string {
	switch letter {
	case 'Y':
		return `\d{4}`
	case 'y':
		return `\d\d`
	case 'm', 'I':
		return `1[0-2]|0?[1-9]`
	case 'd', 'e':
		return `3[01]|[12]\d|[0 ]?[1-9]`
	case 'H':
		return `2[0-3]|[01]?\d`
	case 'M', 'S':
		return `[0-5]?\d`
	case 'f':
		return `\d{1,6}`
	case 'j':
		return `\d{1,3}`
	case 'w', 'u':
		return `[0-7]`
	case 'p':
		return `am|pm`
	case 'B':
		return monthNames
	case 'b', 'h':
		return monthShort
	case 'A':
		return `(?:mon|tues|wednes|thurs|fri|satur|sun)day`
	case 'a':
		return `mon|tue|wed|thu|fri|sat|sun`
	case 'z':
		return `[+-]\d\d:?[0-5]\d|Z`
	case 'Z':
		local, _ := time.Now().Zone()
		return `utc|gmt|` + regexp.QuoteMeta(local)
	}
	return ""
}

// Strptime reads a time as datetime.strptime does in the C locale.
func Strptime(text, layout string) (value.Time, error) {
	rest := strings.NewReplacer("%%", "%%", "%c", "%a %b %d %H:%M:%S %Y", "%x", "%m/%d/%y", "%D", "%m/%d/%y",
		"%X", "%H:%M:%S", "%T", "%H:%M:%S", "%R", "%H:%M", "%F", "%Y-%m-%d", "%r", "%I:%M:%S %p").Replace(layout)
	pattern, letters := "(?i)^", ""
	for spaces := regexp.MustCompile(`\s+`); ; {
		plain, after, found := strings.Cut(rest, "%")
		if pattern += spaces.ReplaceAllLiteralString(regexp.QuoteMeta(plain), `\s+`); !found {
			break
		}
		switch after = strings.TrimPrefix(after, "-"); {
		case after == "":
			return value.Time{}, fmt.Errorf("stray %% in format '%s'", layout)
		case after[0] == '%':
			pattern += "%"
		case fieldPattern(after[0]) == "":
			return value.Time{}, fmt.Errorf("'%c' is a bad directive in format '%s'", after[0], layout)
		default:
			pattern, letters = pattern+"("+fieldPattern(after[0])+")", letters+after[:1]
		}
		rest = after[1:]
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return value.Time{}, fmt.Errorf("cannot read times by the format %q: %w", layout, err)
	}
	fields := re.FindStringSubmatch(text)
	if fields == nil {
		return value.Time{}, fmt.Errorf("time data %s does not match format %s", value.Repr(value.Str(text)), value.Repr(value.Str(layout)))
	}
	if left := text[len(fields[0]):]; left != "" {
		return value.Time{}, errors.New("unconverted data remains: " + left)
	}
	return assemble(letters, fields[1:])
}

func assemble(letters string, fields []string) (value.Time, error) {
	year, month, day, yearDay := 1900, 1, 1, 0
	var hour, minute, second, micros, afternoon int
	zone := time.UTC
	for i, field := range fields {
		n, _ := strconv.Atoi(strings.TrimSpace(field)) // zero for a field that is a word
		switch field = strings.ToLower(field); letters[i] {
		case 'Y':
			year = n
		case 'y':
			year = 1969 + (n+31)%100
		case 'm':
			month = n
		case 'b', 'h', 'B':
			month = 1 + slices.Index(strings.Split(monthShort, "|"), field[:3])
		case 'd', 'e':
			day = n
		case 'j':
			yearDay = n
		case 'H':
			hour = n
		case 'I':
			hour = n % 12
		case 'p':
			if field == "pm" && strings.Contains(letters, "I") {
				afternoon = 12
			}
		case 'M':
			minute = n
		case 'S':
			second = n
		case 'f':
			micros, _ = strconv.Atoi((field + "00000")[:6])
		case 'z':
			offset, _ := strconv.Atoi(strings.ReplaceAll(field, ":", ""))
			zone = time.FixedZone("", offset/100*3600+offset%100*60)
		}
	}
	if yearDay > 0 {
		date := time.Date(year, 1, yearDay, 0, 0, 0, 0, time.UTC)
		year, month, day = date.Year(), int(date.Month()), date.Day()
	}
	t, err := Date([...]int{year, month, day, hour + afternoon, minute, second, micros}, zone)
	return value.Time{Time: t, Zoned: strings.Contains(letters, "z")}, err
}

// Date makes a time from its year, month, day, hour, minute, second and
// microsecond, each of which must be in range.
func Date(f [7]int, zone *time.Location) (time.Time, error) {
	last := time.Date(f[0], time.Month(f[1]+1), 0, 0, 0, 0, 0, time.UTC).Day()
	for i, limit := range [...]int{9999, 12, last, 23, 59, 59, 999999} {
		low := 0
		if i < 3 {
			low = 1
		}
		switch name := [...]string{"year", "month", "day", "hour", "minute", "second", "microsecond"}[i]; {
		case f[i] >= low && f[i] <= limit:
		case name == "day":
			return time.Time{}, fmt.Errorf("day %d must be in range 1..%d for month %d in year %d", f[2], last, f[1], f[0])
		default:
			return time.Time{}, fmt.Errorf("%s must be in %d..%d, not %d", name, low, limit, f[i])
		}
	}
	return time.Date(f[0], time.Month(f[1]), f[2], f[3], f[4], f[5], f[6]*1000, zone), nil
}
