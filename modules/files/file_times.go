package files

import (
	"os"
	"time"

	"krikri/internal/jinja/py"
	"krikri/modules/sdk"
)

type timeOptions struct {
	Modified       *string `arg:"modification_time" doc:"A time, now or preserve. The default is now for touch, else preserve."`
	ModifiedFormat string  `arg:"modification_time_format" default:"%Y%m%d%H%M.%S" doc:"How that time is written, for strptime."`
	Accessed       *string `arg:"access_time" doc:"A time, now or preserve. The default is now for touch, else preserve."`
	AccessedFormat string  `arg:"access_time_format" default:"%Y%m%d%H%M.%S" doc:"How that time is written, for strptime."`
}

// wantedTimes holds a zero time for one that is to stay as it is.
type wantedTimes struct {
	modified, accessed time.Time
	bothNow            bool
}

func (o timeOptions) resolve(touch bool) (w wantedTimes, err error) {
	now := time.Now()
	parse := func(option *string, format string) (time.Time, error) {
		text := sdk.Or(option, sdk.Pick(touch, "now", "preserve"))
		switch text {
		case "now":
			return now, nil
		case "preserve":
			return time.Time{}, nil
		}
		at, err := py.Strptime(text, format)
		if err != nil {
			return time.Time{}, sdk.Failf("Error while obtaining timestamp for time %s using format %s: %v", text, format, err)
		}
		return time.Date(at.Year(), at.Month(), at.Day(), at.Hour(), at.Minute(), at.Second(), 0, time.Local), nil
	}
	if w.modified, err = parse(o.Modified, o.ModifiedFormat); err == nil {
		w.accessed, err = parse(o.Accessed, o.AccessedFormat)
	}
	w.bothNow = w.modified.Equal(now) && w.accessed.Equal(now)
	return w, err
}

func seconds(at time.Time) float64 { return float64(at.Unix()) + float64(at.Nanosecond())*1e-9 }

func (w wantedTimes) apply(t *sdk.Task, path string, diff *sdk.Dict) (changed bool, err error) {
	if w.modified.IsZero() && w.accessed.IsZero() {
		return false, nil
	}
	fail := func(err error) error {
		return sdk.Failf("Error while updating modification or access time: %s", sdk.OSError(err)).With("path", path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return false, fail(err)
	}
	note := func(property string, had, wanted time.Time) {
		if !wanted.IsZero() && !wanted.Equal(had) {
			changed = true
			sdk.NoteChange(diff, property, seconds(had), seconds(wanted))
		}
	}
	note("mtime", info.ModTime(), w.modified)
	note("atime", time.Unix(sdk.Sys(info).Atim.Unix()), w.accessed)
	if !changed {
		return false, nil
	}
	return true, t.Change(func() error {
		err := os.Chtimes(path, w.accessed, w.modified)
		if os.IsPermission(err) && w.bothNow { // whoever may write to a file may still touch it
			err = touchNow(path)
		}
		if err != nil {
			return fail(err)
		}
		return nil
	})
}
