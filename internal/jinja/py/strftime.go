package py

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"krikri/internal/value"
)

// Local returns the instant that t names: a time with no zone is the host's.
func Local(t value.Time) time.Time {
	if t.Zoned {
		return t.Time
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), time.Local)
}

// Naive returns the reading of a clock at t, with no zone.
func Naive(t time.Time) value.Time {
	_, offset := t.Zone()
	return value.Time{Time: t.Add(time.Duration(offset) * time.Second).UTC().Truncate(time.Microsecond)}
}

// Strftime formats a time as Python does on Linux, in the C locale.
func Strftime(layout string, t value.Time) string {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(layout, "%")
		if out.WriteString(plain); !found {
			return out.String()
		}
		c := cursor(rest)
		flag := c.oneOf("-_0^:")
		if c == "" {
			return out.String() + "%" + rest
		}
		text, known := directive(c[0], flag, t)
		if layout = string(c[1:]); !known {
			text = "%" + rest[:len(rest)-len(layout)]
		}
		out.WriteString(text)
	}
}

func directive(letter, flag byte, t value.Time) (text string, known bool) {
	switch {
	case letter == 's':
		return strconv.FormatInt(Local(t).Unix(), 10), true
	case letter == 'f':
		return fmt.Sprintf("%06d", t.Nanosecond()/1000), true
	case (letter == 'z' || letter == 'Z') && !t.Zoned:
		return "", true
	case letter == 'z' && flag == ':':
		return t.Format("-07:00"), true
	case letter == 'Z' && t.Location().String() == "":
		return strings.TrimSuffix(t.Format("UTC-07:00"), "+00:00"), true
	case strings.IndexByte("aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyYzZ%", letter) < 0:
		return "", false
	}
	text = strftime.Format("%"+string(letter), t.Time)
	if flag == '^' {
		return strings.ToUpper(text), true
	}
	if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && flag != 0 && letter != 'z' {
		switch flag {
		case '-':
			text = strconv.Itoa(n)
		case '_':
			text = fmt.Sprintf("%*d", len(text), n)
		case '0':
			text = fmt.Sprintf("%0*d", len(text), n)
		}
	}
	return text, true
}
