package sdk

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const labelAttribute = "security.selinux"

// SELinuxEnabled reports whether the kernel has an SELinux policy loaded.
func (t *Task) SELinuxEnabled() bool { return t.runner.selinux() }

// Label returns a file's SELinux label, or "" if it has none.
func Label(path string) string {
	label, _ := readXattr(path, labelAttribute)
	return strings.TrimRight(string(label), "\x00")
}

// policyLabel returns the label that the policy gives path, or "".
func (t *Task) policyLabel(path string) string {
	program, err := t.FindProgram("matchpathcon")
	if err != nil {
		return ""
	}
	out, err := t.Query(Command(program, "-n", RealPath(path)))
	if err != nil || out.RC != 0 || strings.Count(out.Stdout, ":") < 2 {
		return ""
	}
	return strings.TrimSpace(out.Stdout)
}

// labelByPolicy gives a staged file the label for its destination. Failing that it has its folder's.
func (t *Task) labelByPolicy(staged, path string) {
	if !t.SELinuxEnabled() {
		return
	}
	if label := t.policyLabel(path); label != "" {
		_ = unix.Lsetxattr(staged, labelAttribute, []byte(label+"\x00"), 0)
	}
}

// mergeLabel lays the parts that are asked for over a label.
func mergeLabel(current []string, wanted [4]string, policy func() string) []string {
	merged := slices.Clone(current)
	for i := range merged {
		if wanted[i] != "_default" {
			merged[i] = Pick(wanted[i] != "", wanted[i], merged[i])
		} else if parts := strings.SplitN(policy(), ":", 4); len(parts) > max(i, 1) {
			merged[i] = parts[i]
		}
	}
	return merged
}

func (f *attrTarget) setLabel(a *FileAttrs) error {
	wanted := [4]string{a.SEUser, a.SERole, a.SEType, a.SELevel}
	if wanted == [4]string{} || !f.SELinuxEnabled() {
		return nil
	}
	before := strings.SplitN(Label(f.path), ":", 4)
	after := mergeLabel(before, wanted, func() string { return f.policyLabel(f.shown) })
	if len(before) < 3 || slices.Equal(before, after) || labelledByMount(f.path) {
		return nil
	}
	return f.change("secontext", before, after, func() error {
		if err := unix.Lsetxattr(f.path, labelAttribute, []byte(strings.Join(after, ":")+"\x00"), 0); err != nil {
			return f.failf("invalid selinux context: %s", OSError(err)).
				With("new_context", after).With("cur_context", before).With("input_was", wanted)
		}
		return nil
	})
}

// labelledByMount reports whether all files of path's file system share one label.
func labelledByMount(path string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return false
	}
	kinds := []uint32{unix.NFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.RAMFS_MAGIC, unix.V9FS_MAGIC, unix.MSDOS_SUPER_MAGIC}
	return slices.Contains(kinds, uint32(fs.Type))
}
