package methods

import (
	"encoding/hex"
	"math"
	"math/bits"
	"strings"
	"sync"
	"time"

	"krikri/internal/jinja/py"
	"krikri/internal/value"
)

func numberAttr(v value.Value, name string) (value.Value, bool) {
	n := py.AsBig(v)
	result := func(answer value.Value) (value.Value, bool) {
		return &py.Bound{Def: py.Define(name, "", func(*py.Call) (value.Value, error) { return answer, nil }), Receiver: v}, true
	}
	if n == nil {
		switch f := float64(v.(value.Float)); name {
		case "real":
			return v, true
		case "imag":
			return value.Float(0), true
		case "is_integer":
			return result(value.Bool(f == math.Trunc(f) && !math.IsInf(f, 0)))
		}
		return nil, false
	}
	switch name {
	case "real", "numerator":
		return value.FromBig(n), true
	case "imag":
		return value.Int(0), true
	case "denominator":
		return value.Int(1), true
	case "is_integer":
		return result(value.Bool(true))
	case "bit_length":
		return result(value.Int(n.BitLen()))
	case "bit_count":
		ones := 0
		for _, word := range n.Bits() {
			ones += bits.OnesCount(uint(word))
		}
		return result(value.Int(ones))
	}
	return nil, false
}

var bytesMethods = sync.OnceValue(func() map[string]*py.Def {
	return py.Index(
		py.Define("decode", "encoding='utf-8', errors='strict'", func(c *py.Call) (value.Value, error) {
			text, err := py.Decode(string(c.In.(value.Bytes)), c.Str("encoding"), c.Str("errors"))
			return value.Str(text), err
		}),
		py.Define("hex", "sep=''", func(c *py.Call) (value.Value, error) {
			var pairs []string
			for _, b := range []byte(c.In.(value.Bytes)) {
				pairs = append(pairs, hex.EncodeToString([]byte{b}))
			}
			return value.Str(strings.Join(pairs, c.Str("sep"))), nil
		}),
	)
})

func durationAttr(d py.Duration, name string) (value.Value, bool) {
	days, seconds, micros := d.Parts()
	switch name {
	case "days":
		return value.Int(days), true
	case "seconds":
		return value.Int(seconds), true
	case "microseconds":
		return value.Int(micros), true
	case "total_seconds":
		total := func(*py.Call) (value.Value, error) { return value.Float(float64(d) / float64(py.Second)), nil }
		return &py.Bound{Def: py.Define(name, "", total), Receiver: d}, true
	}
	return nil, false
}

func timeFields(t value.Time) (names [7]string, values [7]int) {
	return [...]string{"year", "month", "day", "hour", "minute", "second", "microsecond"},
		[...]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1000}
}

func timeAttr(t value.Time, name string) (value.Value, bool) {
	names, values := timeFields(t)
	for i, field := range names {
		if field == name && (i < 3 || !t.DateOnly) {
			return value.Int(values[i]), true
		}
	}
	switch {
	case name != "tzinfo" || t.DateOnly:
		return bind(timeMethods(), t, name)
	case t.Zoned:
		return zone{t.Location(), py.Strftime("%Z", t)}, true
	}
	return value.None, true
}

// zone is a time's tzinfo.
type zone struct {
	location *time.Location
	name     string
}

func (zone) Type() string     { return "timezone" }
func (z zone) String() string { return z.name }

var timeMethods = sync.OnceValue(func() map[string]*py.Def { return py.Index(TimeDefs()...) })

// TimeDefs returns the methods of dates and times.
func TimeDefs() []*py.Def {
	method := func(name, params string, run func(c *py.Call, t value.Time) value.Value) *py.Def {
		return py.Define(name, params, func(c *py.Call) (value.Value, error) { return run(c, c.In.(value.Time)), nil })
	}
	printed := func(name, layout string) *py.Def {
		return method(name, "", func(_ *py.Call, t value.Time) value.Value { return value.Str(py.Strftime(layout, t)) })
	}
	weekday := func(t value.Time) value.Int { return value.Int(t.Weekday()+6) % 7 }
	instant := func(c *py.Call) time.Time {
		seconds, err := py.ToFloat(c.Arg("timestamp"))
		c.Fail(err)
		return time.UnixMicro(int64(math.Round(seconds * 1e6)))
	}
	return []*py.Def{
		method("strftime", "format", func(c *py.Call, t value.Time) value.Value { return value.Str(py.Strftime(c.Str("format"), t)) }),
		printed("ctime", "%c"),
		method("isoformat", "sep='T', timespec='auto'", isoFormat),
		method("timestamp", "", func(_ *py.Call, t value.Time) value.Value { return value.Float(float64(py.Local(t).UnixMicro()) / 1e6) }),
		method("date", "", func(_ *py.Call, t value.Time) value.Value {
			return value.Time{Time: time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), DateOnly: true}
		}),
		method("time", "", func(_ *py.Call, t value.Time) value.Value {
			_, clock, _ := strings.Cut(py.Naive(t.Time).ISO("T"), "T")
			return value.Str(clock)
		}),
		method("weekday", "", func(_ *py.Call, t value.Time) value.Value { return weekday(t) }),
		method("isoweekday", "", func(_ *py.Call, t value.Time) value.Value { return weekday(t) + 1 }),
		method("isocalendar", "", func(_ *py.Call, t value.Time) value.Value {
			year, week := t.ISOWeek()
			return value.NewTuple(value.Int(year), value.Int(week), weekday(t)+1)
		}),
		method("toordinal", "", func(_ *py.Call, t value.Time) value.Value {
			return value.Int((py.Naive(t.Time).Unix()-time.Time{}.Unix())/86400 + 1)
		}),
		method("utcoffset", "", func(_ *py.Call, t value.Time) value.Value {
			if _, offset := t.Zone(); t.Zoned {
				return py.Duration(offset) * py.Second
			}
			return value.None
		}),
		method("astimezone", "tz=None", func(c *py.Call, t value.Time) value.Value {
			to := time.Local
			if z, ok := c.Arg("tz").(zone); ok {
				to = z.location
			}
			return value.Time{Time: py.Local(t).In(to), Zoned: true}
		}),
		method("replace", "year=None, month=None, day=None, hour=None, minute=None, second=None, microsecond=None, tzinfo=True", replaceFields),
		method("fromtimestamp", "timestamp", func(c *py.Call, _ value.Time) value.Value { return py.Naive(instant(c)) }),
		method("utcfromtimestamp", "timestamp", func(c *py.Call, _ value.Time) value.Value { return py.Naive(instant(c).UTC()) }),
		py.Define("strptime", "string, format", func(c *py.Call) (value.Value, error) { return py.Strptime(c.Str("string"), c.Str("format")) }),
	}
}

func isoFormat(c *py.Call, t value.Time) value.Value {
	layout, known := map[string]string{
		"hours": "15", "minutes": "15:04", "seconds": "15:04:05", "milliseconds": "15:04:05.000", "microseconds": "15:04:05.000000",
	}[c.Str("timespec")]
	if !known || t.DateOnly {
		return value.Str(t.ISO(c.Str("sep")))
	}
	return value.Str(t.Format(time.DateOnly) + c.Str("sep") + t.Format(layout) + py.Strftime("%:z", t))
}

func replaceFields(c *py.Call, t value.Time) value.Value {
	names, values := timeFields(t)
	for i, name := range names {
		if c.Given(name) {
			values[i] = c.Int(name)
		}
	}
	location := t.Location()
	if z, ok := c.Arg("tzinfo").(zone); ok {
		location, t.Zoned = z.location, true
	} else if !c.Given("tzinfo") {
		location, t.Zoned = time.UTC, false
	}
	var err error
	t.Time, err = py.Date(values, location)
	c.Fail(err)
	return t
}
