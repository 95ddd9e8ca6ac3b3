package sdk_test

import (
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"krikri/modules/sdk"
)

func TestSymbolicModes(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	const dir = syscall.S_IFDIR
	do(t, func(task *sdk.Task) (*sdk.Result, error) {
		for _, c := range []struct {
			mode       string
			from, want uint32
		}{
			{"640", 0, 0o640}, {"0o755", 0, 0o755}, {"u=rw,g=r,o=", 0o777, 0o640}, {"a+X", 0o644, 0o644}, {"a+X", dir | 0o600, 0o711},
			{"+w", 0o444, 0o644}, {"u+s,g+s,o+t", 0, 0o7000}, {"g=u", 0o700, 0o770}, {"ug+rw-x", 0o111, 0o661}, {"o+t,a=u", 0o1777, 0o777},
		} {
			if got, err := task.ParseMode(sdk.Str(c.mode), c.from); got != c.want || err != nil {
				t.Errorf("%s on %o gives %o, %v; want %o", c.mode, c.from, got, err, c.want)
			}
		}
		_, err := task.ParseMode(sdk.Str("u=q"), 0)
		return nil, err
	}).Run("do", nil).WantFailure("mode must be in octal or symbolic form").Want("details", "bad symbolic permission for mode: u=q")
}

func TestReplacementKeepsModeAndExtendedAttributes(t *testing.T) {
	h := do(t, func(task *sdk.Task) (*sdk.Result, error) {
		return nil, task.WriteFile("a", strings.NewReader("new"), sdk.Write{})
	})
	if err := sdk.Chmod(h.Write("a", "old"), 0o2750); err != nil {
		t.Fatal(err)
	}
	supported := unix.Setxattr("a", "user.note", []byte("kept"), 0) == nil
	h.Run("do", nil).WantChanged(false)
	h.WantFile("a", "new")
	h.WantMode("a", "02750")
	note := make([]byte, 4)
	if _, err := unix.Getxattr("a", "user.note", note); supported && string(note) != "kept" {
		t.Errorf("the attribute is %q, %v", note, err)
	}
}

func TestFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	for want, c := range map[string]struct {
		content io.Reader
		write   sdk.Write
	}{
		`cannot write "a", which is left as it was: No space left on device`: {content: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(syscall.ENOSPC))},
		"failed to validate: rc:1 error:":                                    {strings.NewReader("bad"), sdk.Write{Validate: "grep -q good %s"}},
		"chown failed: failed to look up user no-such-user":                  {strings.NewReader("new"), sdk.Write{Attrs: &sdk.FileAttrs{Owner: new("no-such-user")}}},
	} {
		h := do(t, func(task *sdk.Task) (*sdk.Result, error) { return nil, task.WriteFile("a", c.content, c.write) })
		h.Write("a", "old")
		h.Run("do", nil).WantFailure(want)
		h.WantFile("a", "old")
		if entries, _ := os.ReadDir("."); len(entries) != 1 {
			t.Errorf("left %v", entries)
		}
	}
}

func TestBackupsInOneSecondAreAllKept(t *testing.T) {
	h := do(t, func(task *sdk.Task) (*sdk.Result, error) {
		name, err := task.Backup("a")
		return sdk.Changed(true).Set("name", name), err
	})
	h.Write("a", "one")
	first := h.Run("do", nil).Text("name")
	h.Write("a", "two")
	second := h.Run("do", nil).Text("name")
	h.WantFile(first, "one")
	h.WantFile(second, "two")
}

func TestCachedSeesAChangeAtOnce(t *testing.T) {
	h := do(t, func(task *sdk.Task) (*sdk.Result, error) {
		text, err := sdk.Cached(task, "a", func(content []byte) (string, error) { return string(content), nil })
		return sdk.Changed(false).Set("text", text), err
	})
	for _, text := range []string{"one", "two"} {
		h.Write("a", text)
		h.Run("do", nil).Want("text", text)
	}
}

func TestGlob(t *testing.T) {
	h := do(t, nil)
	for _, name := range []string{"d/a", "d/.b", "e"} {
		h.Write(name, "")
	}
	for pattern, want := range map[string][]string{"*/*": {"d/a"}, "d/.*": {"d/.b"}, "*/": {"d/"}, "[!d]": {"e"}, "d/none": nil} {
		if got := sdk.Glob(pattern); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}
