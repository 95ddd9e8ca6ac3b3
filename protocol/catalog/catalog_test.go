package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"krikri/internal/value"
	"krikri/protocol/catalog"
)

// written is arguments as NAME=VALUE words. The value "?" is not known yet.
type written string

func (w written) dict() *value.Dict {
	args := value.NewDict()
	for word := range strings.FieldsSeq(string(w)) {
		name, text, _ := strings.Cut(word, "=")
		args.Set(name, value.Str(text))
	}
	return args
}

func (w written) Test(name string, holds func(value.Value) bool) catalog.Answer {
	if strings.Contains(" "+string(w), " "+name+"=?") {
		return catalog.Maybe
	}
	return catalog.Rendered(w.dict()).Test(name, holds)
}

func TestWhenASourceIsOnTheControlMachine(t *testing.T) {
	for _, c := range []struct {
		module string
		args   written
		want   catalog.Answer
	}{
		{"copy", "", catalog.Yes},
		{"copy", "remote_src=yes", catalog.No},
		{"copy", "remote_src=no", catalog.Yes},
		{"copy", "remote_src=?", catalog.Maybe},
		{"template", "remote_src=yes", catalog.Yes},
		{"assemble", "", catalog.No},
		{"assemble", "remote_src=no", catalog.Yes},
		{"assemble", "remote_src=?", catalog.Maybe},
		{"unarchive", "", catalog.Yes},
		{"unarchive", "copy=no", catalog.No},
		{"unarchive", "copy=?", catalog.Maybe},
		{"unarchive", "copy=? remote_src=yes", catalog.No},
		{"uri", "remote_src=yes", catalog.No},
		{"script", "", catalog.Yes},
		{"synchronize", "src=site/", catalog.Yes},
		{"synchronize", "src=mirror:/srv", catalog.No},
		{"synchronize", "src=? mode=pull", catalog.No},
		{"synchronize", "src=?", catalog.Maybe},
		{"file", "src=target", catalog.No},
	} {
		if got := catalog.Of(catalog.Native(c.module)).SendsSource(c.args); got != c.want {
			t.Errorf("%s %s: got answer %d, want %d", c.module, c.args, got, c.want)
		}
	}
}

func TestTheNameOfASource(t *testing.T) {
	for _, c := range []struct{ module, text, want string }{
		{"script", `"my script.sh" --from https://example.org`, "my script.sh"},
		{"copy", "my notes.txt", "my notes.txt"},
		{"unarchive", "https://example.org/a.tar", ""},
	} {
		if got := catalog.Of(catalog.Builtin + c.module).SourceName(c.text); got != c.want {
			t.Errorf("%s %s names %q, want %q", c.module, c.text, got, c.want)
		}
	}
}

func TestTheFilesOfAForm(t *testing.T) {
	body, err := value.ParseJSON(`{"a": {"filename": "sent.txt"}, "b": {"filename": "label.txt", "content": "x"}, "c": "text"}`)
	if err != nil {
		t.Fatal(err)
	}
	if got := catalog.FormFiles(body); !slices.Equal(got, []string{"sent.txt"}) {
		t.Errorf("the form sends %q", got)
	}
}

func TestWhatOnlyReadsOrDownloadsRunsOnEachHost(t *testing.T) {
	for module, want := range map[string]catalog.Answer{
		"stat": catalog.Yes, "get_url": catalog.Yes, "unarchive": catalog.Yes, "set_fact": catalog.Yes,
		"command": catalog.No, "template": catalog.No, "user": catalog.No,
	} {
		if got := catalog.Of(catalog.Builtin + module).RunsOnEachHost(written("")); got != want {
			t.Errorf("%s: got answer %d, want %d", module, got, want)
		}
	}
}

func TestWhichModulesCanBeBackgroundJobs(t *testing.T) {
	for module, want := range map[string]bool{"command": true, "uri": true, "apt": true, "copy": false, "fetch": false, "raw": false, "debug": false} {
		if got := catalog.Of(catalog.Builtin + module).AllowsAsync(); got != want {
			t.Errorf("%s allows async: %t, want %t", module, got, want)
		}
	}
}

func TestTheProjectsOwnModuleHasNoTraitsOfAnsibles(t *testing.T) {
	if got := catalog.Of("ansible.legacy.copy").Source; got != "" {
		t.Errorf("its source is %q", got)
	}
}

func TestTheFullNameOfANativeModule(t *testing.T) {
	for name, want := range map[string]string{
		"copy":                 "ansible.builtin.copy",
		"ansible.legacy.copy":  "ansible.builtin.copy",
		"ansible.builtin.copy": "ansible.builtin.copy",
		"ufw":                  "community.general.ufw",
		"ansible.posix.sysctl": "ansible.posix.sysctl",
		"acme.tools.copy":      "",
	} {
		if got := catalog.Native(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
