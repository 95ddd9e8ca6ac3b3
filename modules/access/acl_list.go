package access

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

// The kernel's kinds of entry, in the order that a list must have.
const (
	tagOwner uint16 = 1 << iota
	tagUser
	tagOwningGroup
	tagGroup
	tagMask
	tagOther
)

const (
	noID       = 1<<32 - 1
	aclVersion = 2
	entrySize  = 8
)

// aclEntry has the layout of an entry in the extended attribute.
type aclEntry struct {
	Tag, Perm uint16
	ID        uint32
}

func (e aclEntry) named() bool  { return e.Tag == tagUser || e.Tag == tagGroup }
func (e aclEntry) masked() bool { return e.named() || e.Tag == tagOwningGroup }

type aclList []aclEntry

func aclAttribute(defaults bool) string {
	return "system.posix_acl_" + sdk.Pick(defaults, "default", "access")
}

func readACL(path string, defaults bool) (aclList, error) {
	data := make([]byte, 64<<10)
	n, err := unix.Getxattr(path, aclAttribute(defaults), data)
	if errors.Is(err, unix.ENODATA) || errors.Is(err, unix.EOPNOTSUPP) || (err == nil && n < 4) {
		if defaults {
			return nil, nil
		}
		return modeACL(path)
	} else if err != nil {
		return nil, sdk.Failf("cannot read the access control list of %q: %s", path, sdk.Strerror(err))
	}
	list := make(aclList, (n-4)/entrySize)
	_, err = binary.Decode(data[4:n], binary.LittleEndian, list)
	return list, err
}

func (l aclList) write(path string, defaults bool) error {
	data, err := binary.Append(binary.LittleEndian.AppendUint32(nil, aclVersion), binary.LittleEndian, l)
	if err == nil {
		err = unix.Setxattr(path, aclAttribute(defaults), data, 0)
	}
	if err != nil {
		return sdk.Failf("setfacl: %s: %s", path, sdk.Strerror(err))
	}
	return nil
}

func (l aclList) without(entry aclEntry) aclList {
	return slices.DeleteFunc(slices.Clone(l), func(e aclEntry) bool { return e.Tag == entry.Tag && e.ID == entry.ID })
}

// completed returns the list in order, with a mask if it needs one.
func (l aclList) completed(widen bool) aclList {
	hasMask := slices.ContainsFunc(l, func(e aclEntry) bool { return e.Tag == tagMask })
	if sdk.Pick(hasMask, widen, slices.ContainsFunc(l, aclEntry.named)) {
		mask := aclEntry{Tag: tagMask, ID: noID}
		for _, e := range l {
			if e.Tag == tagOwningGroup || (widen && e.named()) {
				mask.Perm |= e.Perm
			}
		}
		l = append(l.without(mask), mask)
	}
	slices.SortFunc(l, func(a, b aclEntry) int { return cmp.Or(cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.ID, b.ID)) })
	return l
}

func (l aclList) lines(t *sdk.Task, prefix string) (lines []string) {
	letters := func(perm uint16) string {
		return [...]string{"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"}[perm&7]
	}
	mask := uint16(7)
	if i := slices.IndexFunc(l, func(e aclEntry) bool { return e.Tag == tagMask }); i >= 0 {
		mask = l[i].Perm
	}
	for _, e := range l {
		who := map[uint16]string{tagOwner: "user:", tagOwningGroup: "group:", tagMask: "mask:", tagOther: "other:"}[e.Tag]
		switch e.Tag {
		case tagUser:
			who = "user:" + t.UserName(int(e.ID))
		case tagGroup:
			who = "group:" + t.GroupName(int(e.ID))
		}
		lines = append(lines, prefix+who+":"+letters(e.Perm)+sdk.Pick(e.masked() && e.Perm&^mask != 0, "\t#effective:"+letters(e.Perm&mask), ""))
	}
	return lines
}
