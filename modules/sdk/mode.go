package sdk

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"syscall"
)

const permissionBits = 0o7777

// FormatMode shows the permission bits of a stat mode as results do, such as 0644.
func FormatMode(mode uint32) string { return fmt.Sprintf("0%03o", mode&permissionBits) }

// ParseMode returns the permission bits that a mode option asks for: a number,
// octal text, or symbolic text such as u+x,go=r. A symbolic one starts from
// current, a stat mode whose file type decides what X means.
func (t *Task) ParseMode(mode Value, current uint32) (uint32, error) {
	if n, ok := mode.(Int); ok {
		return permissionsIn(int64(n))
	}
	if flag, ok := mode.(Bool); ok {
		return Pick[uint32](bool(flag), 1, 0), nil
	}
	text, ok := mode.(String)
	if !ok {
		return 0, Failf("mode must be in octal or symbolic form").
			With("details", fmt.Sprintf("'%s' object has no attribute 'split'", mode.Type()))
	}
	octal := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text.Text)), "0o")
	if n, err := strconv.ParseInt(strings.ReplaceAll(octal, "_", ""), 8, 64); err == nil {
		return permissionsIn(n)
	}
	for clause := range strings.SplitSeq(text.Text, ",") {
		if current, ok = applyClause(clause, current, uint32(t.runner.umask)); !ok {
			return 0, Failf("mode must be in octal or symbolic form").With("details", "bad symbolic permission for mode: "+clause)
		}
	}
	return current & permissionBits, nil
}

// permissionsIn returns the permission bits of a number, unless chmod could not be given that.
func permissionsIn(n int64) (uint32, error) {
	if n < math.MinInt32 || n > math.MaxInt32 {
		return 0, Failf("chmod failed").With("details", fmt.Sprintf("the mode %#o is too large", n))
	}
	return uint32(n) & permissionBits, nil
}

// applyClause applies one clause, such as ug+rw-x, to a stat mode.
func applyClause(clause string, mode, umask uint32) (uint32, bool) {
	who, actions := cutAtOperator(clause)
	// Unlike chmod, Ansible takes "a" only by itself.
	if who == "a" {
		who = "ugo"
	}
	var reach uint32 // the bits that the clause may touch
	for _, class := range who {
		i := strings.IndexRune("ugo", class)
		if i < 0 {
			return 0, false
		}
		reach |= [...]uint32{0o4700, 0o2070, 0o1007}[i]
	}
	if who == "" {
		reach = permissionBits
	} else {
		umask = 0
	}
	for actions != "" {
		operator := actions[0]
		var letters string
		letters, actions = cutAtOperator(actions[1:])
		// Each class sees what the one before it did, so "a=u" is not chmod's.
		for _, class := range [...]uint32{0o4700, 0o2070, 0o1007} {
			bits, ok := permissionsOf(letters, mode, umask)
			if !ok {
				return 0, false
			}
			switch bits &= class & reach; operator {
			case '+':
				mode |= bits
			case '-':
				mode &^= bits
			default:
				mode = mode&^(class&reach) | bits
			}
		}
	}
	return mode, true
}

func cutAtOperator(text string) (before, from string) {
	if i := strings.IndexAny(text, "+-="); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func permissionsOf(letters string, mode, umask uint32) (bits uint32, ok bool) {
	for _, letter := range letters {
		switch letter {
		case 'r', 'w', 'x':
			bits |= 0o444 >> strings.IndexRune("rwx", letter) &^ umask
		case 'X':
			if mode&syscall.S_IFMT == syscall.S_IFDIR || mode&0o111 != 0 {
				bits |= 0o111
			}
		case 's':
			bits |= 0o6000
		case 't':
			bits |= 0o1000
		case 'u', 'g', 'o':
			bits |= mode >> (3 * strings.IndexRune("ogu", letter)) & 7 * 0o111
		default:
			return 0, false
		}
	}
	return bits, true
}
