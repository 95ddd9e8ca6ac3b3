package access

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/sdk"
)

type aclParams struct {
	Path        string `arg:"path,required,path" aliases:"name" doc:"The file or directory."`
	State       string `arg:"state" default:"query" choices:"absent,present,query" doc:"Whether the entry must be there, or the list is only read."`
	Etype       string `arg:"etype" choices:"group,mask,other,user" doc:"The kind of entry."`
	Entity      string `arg:"entity" default:"" doc:"Its user or group."`
	Permissions string `arg:"permissions" doc:"Letters from rwxX, or an octal digit."`
	Entry       string `arg:"entry" doc:"All three at once, as setfacl writes them."`
	Default     bool   `arg:"default" default:"false" doc:"Edit the list that a directory gives to new files."`
	Recursive   bool   `arg:"recursive" aliases:"recurse" default:"false" doc:"Do so for all that a directory holds."`
	Follow      bool   `arg:"follow" default:"true" doc:"Follow path if it is a link."`
	Mask        string `arg:"recalculate_mask" default:"default" choices:"default,mask,no_mask" doc:"Whether to widen the mask to all entries; by default unless the mask itself is set."`
	NFSv4       bool   `arg:"use_nfsv4_acls" default:"false" doc:"Edit an NFSv4 list, with nfs4_setfacl."`
}

func aclModule() *sdk.Module {
	return sdk.New(sdk.Spec{Name: "ansible.posix.acl", Doc: "Reads or edits a file's access control list.", Check: true}, acl)
}

func acl(t *sdk.Task, p *aclParams) (*sdk.Result, error) {
	if !sdk.Exists(p.Path) {
		return nil, sdk.Failf("Path not found or not accessible.")
	}
	if problem := p.settle(); problem != "" {
		return nil, sdk.Failf("%s", problem)
	}
	r := new(sdk.Result).Msgf("current acl")
	if p.State != "query" {
		r.Msgf("%s:%s%s is %s", p.Etype, p.Entity, sdk.Pick(p.State == "present", ":"+p.Permissions, ""), p.State)
	}
	if p.NFSv4 {
		return r, p.nfs4(t, r)
	}
	var listing []string
	root := sdk.Pick(p.Follow, sdk.RealPath(p.Path), p.Path)
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&fs.ModeSymlink != 0 {
			return err
		}
		if p.State != "query" && (info.IsDir() || !p.Default || !p.Recursive) {
			changed, err := p.edit(t, path, info)
			if r.Changed = r.Changed || changed; err != nil {
				return err
			}
		}
		lines, err := p.list(t, path)
		if listing = append(append(listing, lines...), ""); err == nil && !p.Recursive {
			return filepath.SkipAll
		}
		return err
	})
	return r.Set("acl", listing[:max(len(listing)-1, 0)]), err
}

// settle takes entry apart, and returns what is wrong with the options.
func (p *aclParams) settle() string {
	switch colons := strings.Count(p.Entry, ":"); {
	case p.State == "query" && p.Recursive:
		return "'recursive' MUST NOT be set when 'state=query'."
	case p.State == "query" && p.Mask != "default":
		return "'recalculate_mask' MUST NOT be set to 'mask' or 'no_mask' when 'state=query'."
	case p.Entry == "" && p.State == "absent" && p.Permissions != "" && !p.NFSv4:
		return "'permissions' MUST NOT be set when 'state=absent'."
	case p.Entry == "" && p.State == "absent" && p.Entity == "":
		return "'entity' MUST be set when 'state=absent'."
	case p.Entry == "" && p.State != "query" && p.Etype == "":
		return "'etype' MUST be set when 'state=" + p.State + "'."
	case p.Entry == "":
		return ""
	case p.Etype != "" || p.Entity != "" || p.Permissions != "":
		return "'entry' MUST NOT be set when 'entity', 'etype' or 'permissions' are set."
	case p.State == "present" && (colons < 2 || colons > 3):
		return "'entry' MUST have 3 or 4 sections divided by ':' when 'state=present'."
	case p.State == "absent" && (colons < 1 || colons > 2):
		return "'entry' MUST have 2 or 3 sections divided by ':' when 'state=absent'."
	case p.State == "query":
		return "'entry' MUST NOT be set when 'state=query'."
	}
	parts := append(strings.Split(p.Entry, ":"), "", "")
	if strings.HasPrefix(strings.ToLower(parts[0]), "d") {
		p.Default, parts = true, parts[1:]
	}
	for _, kind := range []string{"user", "group", "mask", "other"} {
		if strings.HasPrefix(strings.ToLower(parts[0]), kind[:1]) {
			p.Etype, p.Entity, p.Permissions = kind, parts[1], parts[2]
			return ""
		}
	}
	return "cannot read the entry " + sdk.Repr(p.Entry) + ": it must start with user, group, mask or other"
}

func (p *aclParams) edit(t *sdk.Task, path string, info fs.FileInfo) (changed bool, err error) {
	if p.Default && !info.IsDir() {
		return false, sdk.Failf("setfacl: %s: Only directories can have default ACLs", path)
	}
	entry, err := p.entry(t, info)
	if err != nil {
		return false, err
	}
	before, err := readACL(path, p.Default)
	if err != nil {
		return false, err
	}
	after := before.without(entry)
	if p.State == "present" {
		if len(before) == 0 { // a default list starts as the directory's own three entries
			if after, err = readACL(path, false); err != nil {
				return false, err
			}
			after = slices.DeleteFunc(after, func(e aclEntry) bool { return e.named() || e.Tag == tagMask }).without(entry)
		}
		after = append(after, entry)
	}
	after = after.completed(p.Mask == "mask" || (p.Mask == "default" && entry.Tag != tagMask))
	if slices.Equal(before, after) {
		return false, nil
	}
	return true, t.Change(func() error { return after.write(path, p.Default) })
}

func (p *aclParams) entry(t *sdk.Task, info fs.FileInfo) (e aclEntry, err error) {
	e = aclEntry{Tag: map[string]uint16{"user": tagOwner, "group": tagOwningGroup, "mask": tagMask, "other": tagOther}[p.Etype], ID: noID}
	if p.Entity != "" {
		id, err := sdk.Pick(p.Etype == "user", t.OwnerID, t.GroupID)(p.Entity, p.Path)
		if err != nil || e.Tag >= tagMask {
			return e, sdk.Failf("cannot make an entry for the %s %q: there is none such", p.Etype, p.Entity)
		}
		e.Tag, e.ID = e.Tag<<1, uint32(id)
	}
	for _, letter := range p.Permissions {
		switch {
		case letter >= '0' && letter <= '7':
			e.Perm = uint16(letter - '0')
		case strings.ContainsRune("rwx", letter):
			e.Perm |= 4 >> strings.IndexRune("rwx", letter)
		case letter == 'X' && (info.IsDir() || info.Mode()&0o111 != 0):
			e.Perm |= 1
		case letter != 'X' && letter != '-':
			return e, sdk.Failf("cannot read the permissions %q: use letters from rwxX, or an octal digit", p.Permissions)
		}
	}
	if p.State == "present" && p.Permissions == "" {
		return e, sdk.Failf("cannot add an entry without permissions: set them, to --- for none")
	}
	return e, nil
}

// list returns the lines of getfacl.
func (p *aclParams) list(t *sdk.Task, path string) ([]string, error) {
	access, err := readACL(path, false)
	if err != nil || !sdk.IsDir(path) {
		return sdk.Pick(p.Default, nil, access.lines(t, "")), err
	}
	defaults, err := readACL(path, true)
	if p.Default {
		return defaults.lines(t, ""), err
	}
	return append(access.lines(t, ""), defaults.lines(t, "default:")...), err
}

func (p *aclParams) nfs4(t *sdk.Task, r *sdk.Result) error {
	read := func() (lines []string, err error) {
		out, err := t.Query(sdk.Cmd{Argv: []string{"nfs4_getfacl", p.Path}, MustSucceed: true})
		if err != nil {
			return nil, err
		}
		lines = slices.DeleteFunc(strings.Split(out.Stdout, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
		r.Set("acl", lines)
		return lines, nil
	}
	before, err := read()
	entry := strings.Join([]string{"A", sdk.Pick(p.Etype == "group", "g", ""), p.Entity, p.Permissions + "tcy"}, ":")
	if err != nil || p.State == "query" || (!p.Recursive && slices.Contains(before, entry) == (p.State == "present")) {
		return err
	}
	r.Changed = true
	return t.Change(func() error {
		argv := slices.Concat([]string{"nfs4_setfacl"}, sdk.Pick(p.Recursive, []string{"--recursive"}, nil),
			[]string{sdk.Pick(p.State == "present", "-a", "-x"), entry, p.Path})
		if _, err := t.Exec(sdk.Cmd{Argv: argv, MustSucceed: true}); err != nil {
			return err
		}
		_, err := read()
		return err
	})
}

// modeACL is the list that a file without one has in effect.
func modeACL(path string) (aclList, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	mode := uint16(info.Mode().Perm())
	return aclList{{tagOwner, mode >> 6, noID}, {tagOwningGroup, mode >> 3 & 7, noID}, {tagOther, mode & 7, noID}}, nil
}
