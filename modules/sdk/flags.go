package sdk

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// The inode flags in the order of lsattr, and those that chattr may change.
const (
	flagLetters  = "suSDiadAcEjItTeCxFNPVm"
	settableFlag = "aAcCdDeijPsStTuFxm"
)

func flagBit(letter rune) uint32 {
	return [len(flagLetters)]uint32{
		0x1, 0x2, 0x8, 0x10000, 0x10, 0x20, 0x40, 0x80, 0x4, 0x800, 0x4000, 0x1000, 0x8000, 0x20000,
		0x80000, 0x800000, 0x2000000, 0x40000000, 0x10000000, 0x20000000, 0x100000, 0x400,
	}[strings.IndexRune(flagLetters, letter)]
}

// withInode opens a regular file or folder; opening a device could have effects.
func withInode(path string, use func(fd int) error) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return unix.EOPNOTSUPP
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

// InodeFlags returns a file's flags as the letters of lsattr, and its generation
// number. It fails where the file or its file system has none.
func InodeFlags(path string) (letters string, generation uint32, err error) {
	const getVersion = unix.FS_IOC_GETFLAGS&^0xff00 | 'v'<<8
	err = withInode(path, func(fd int) error {
		bits, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		for _, letter := range flagLetters {
			if bits&flagBit(letter) != 0 {
				letters += string(letter)
			}
		}
		generation, _ = unix.IoctlGetUint32(fd, getVersion)
		return err
	})
	return letters, generation, err
}

// setFlags counts a change as Ansible does: unless the option lists exactly the
// flags that the file has.
func (f *attrTarget) setFlags(option string) error {
	if option == "" {
		return nil
	}
	operator, letters := "=", option
	if strings.ContainsAny(option[:1], "+-=") {
		operator, letters = option[:1], option[1:]
	}
	before, _, _ := InodeFlags(f.path)
	if before == letters && operator != "-" {
		return nil
	}
	return f.change("attributes", before, operator+letters, func() error {
		if err := changeFlags(f.path, operator, letters); err != nil {
			return f.failf("chattr failed").With("details", "Error while setting attributes: "+Strerror(err))
		}
		return nil
	})
}

func changeFlags(path, operator, letters string) error {
	var named, settable uint32
	for _, letter := range letters {
		if !strings.ContainsRune(settableFlag, letter) {
			return fmt.Errorf("%q is not one of the flags %s", letter, settableFlag)
		}
		named |= flagBit(letter)
	}
	for _, letter := range strings.ReplaceAll(settableFlag, "e", "") {
		settable |= flagBit(letter)
	}
	return withInode(path, func(fd int) error {
		bits, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
		if err != nil {
			return err
		}
		switch operator {
		case "+":
			bits |= named
		case "-":
			bits &^= named
		default:
			bits = bits&^settable | named
		}
		return unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(bits))
	})
}
