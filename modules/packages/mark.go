package packages

import (
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"krikri/internal/system/durable"
)

// A mark is the path of an empty file that is there while one of Krikri's package transactions runs.
// If a later task finds it, the transaction may have been cut short, as by a loss of power.
type mark string

// set makes the mark, and reports whether there was none. A disk with no room for it must still let packages be removed.
func (m mark) set() (isNew bool) {
	file, err := os.OpenFile(string(m), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return false
	}
	file.Close()
	_ = durable.Sync(filepath.Dir(string(m)))
	return true
}

// since returns when the mark was set.
func (m mark) since() (_ time.Time, isSet bool) {
	info, err := os.Stat(string(m))
	if err != nil {
		return time.Time{}, false
	}
	return info.ModTime(), true
}

func (m mark) clear() { _ = os.Remove(string(m)) }

// isDue reports whether there is a mark, and this process may act on it.
func (m mark) isDue() bool {
	return unix.Access(string(m), unix.W_OK) == nil
}
