package factcache

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"krikri/controller/project/config"
	"krikri/internal/diag"
	"krikri/internal/value"
	"krikri/protocol/gate"
)

// folder opens a cache anew for each run, and gathers the warnings of all.
type folder struct {
	t        *testing.T
	config   config.Config
	warnings []string
}

func newFolder(t *testing.T) *folder {
	dir := filepath.Join(t.TempDir(), "cache")
	return &folder{t: t, config: config.Config{CachePlugin: "ansible.builtin.jsonfile", CacheDir: dir, CacheTimeout: 60}}
}

func (f *folder) open() *Cache {
	f.t.Helper()
	cache, err := Open(&f.config, func(warning *diag.Error) { f.warnings = append(f.warnings, warning.Msg) })
	if err != nil {
		f.t.Fatal(err)
	}
	return cache
}

func (f *folder) store(host, facts string) {
	f.t.Helper()
	parsed, err := value.ParseJSON(facts)
	if err != nil {
		f.t.Fatal(err)
	}
	f.open().Apply(host, &gate.Values{Facts: parsed.(*value.Dict)})
}

func (f *folder) want(host, facts string) {
	f.t.Helper()
	if got := value.Repr(f.open().EarlierFacts(host).Clone()); got != facts {
		f.t.Errorf("%q has %s, want %s", host, got, facts)
	}
}

// testdata/p_s1_h1 was written by ansible-core 2.19.3, which marks its texts as trusted templates.
func TestAnsiblesFileIsReadAsData(t *testing.T) {
	f := newFolder(t)
	f.config = config.Config{CachePlugin: "jsonfile", CacheDir: "testdata", CachePrefix: "p_"}
	facts := f.open().EarlierFacts("h1")
	got, err := value.JSONStyle{}.Format(facts.Clone())
	if want := `{"build": "nightly", "d": {"a": [1, 2.5, null], "when": "2020-01-02", "t": "2020-01-02T03:04:05+00:00"}, "u": "é"}`; got != want || err != nil {
		t.Errorf("got %s (%v, %v), want %s", got, err, f.warnings, want)
	}
	if origin := value.OriginOf(value.At(facts, "build")); !origin.IsZero() {
		t.Errorf("a text is trusted, as from %s", origin)
	}
}

func TestSecretsAndDatesComeBackFromAPrivateFile(t *testing.T) {
	f := newFolder(t)
	day := value.Time{Time: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), DateOnly: true}
	moment := value.Time{Time: time.Date(2020, 1, 2, 3, 4, 5, 6000, time.UTC)}
	facts := value.NewDict().Set("day", day).Set("moment", moment).Set("keys", value.NewList(value.MarkSecret(value.Str("k"))))
	f.open().Apply("h", &gate.Values{Facts: facts})
	f.want("h", value.Repr(facts))
	if !value.HasSecret(value.At(f.open().EarlierFacts("h"), "keys")) {
		t.Error("the secret has lost its mark")
	}
	if info, err := os.Stat(f.config.CacheDir + "/s1_h"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v (%v), want mode 0600", info, err)
	}
}

func TestFactsAddUpUntilTheyExpire(t *testing.T) {
	f := newFolder(t)
	f.store("h", `{"a": 1, "b": 1}`)
	f.store("h", `{"b": 2}`)
	f.want("h", "{'a': 1, 'b': 2}")
	past := time.Now().Add(-time.Hour)
	if err := os.Chtimes(f.config.CacheDir+"/s1_h", past, past); err != nil {
		t.Fatal(err)
	}
	f.want("h", "{}")
	f.config.CacheTimeout = 0
	f.want("h", "{'a': 1, 'b': 2}")
}

func TestAHostsNameIsNoPath(t *testing.T) {
	f := newFolder(t)
	hosts := []string{"..", "x/../../outside", "/etc/name", "a\x00b", strings.Repeat("long", 100)}
	for _, host := range hosts {
		f.store(host, `{"a": 1}`)
		f.want(host, "{'a': 1}")
	}
	inside, _ := os.ReadDir(f.config.CacheDir)
	beside, _ := os.ReadDir(filepath.Dir(f.config.CacheDir))
	if len(inside) != len(hosts) || len(beside) != 1 {
		t.Errorf("the folder holds %v, and beside it is %v", inside, beside)
	}
}

func TestAFactCannotForgeATagOrSteerAConnection(t *testing.T) {
	f := newFolder(t)
	f.store("h", `{"forged": [{"__ansible_type": "_AnsibleTaggedStr", "value": "x"}], "ansible_connection": "local", "plain": 1}`)
	f.want("h", "{'plain': 1}")
	if len(f.warnings) != 1 || !strings.Contains(f.warnings[0], `cannot cache the fact "forged" of h`) {
		t.Errorf("warnings: %q", f.warnings)
	}
}

func TestADamagedFileIsAWarningAndIsReplaced(t *testing.T) {
	for _, text := range []string{"", "{", "[]", `{"a": 1}`, `{"__payload__": "3"}`, `{"__payload__": "{\"a\": {\"__ansible_type\": 1}}"}`} {
		f := newFolder(t)
		f.open()
		if err := os.WriteFile(f.config.CacheDir+"/s1_h", []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		f.store("h", `{"b": 2}`)
		f.want("h", "{'b': 2}")
		if len(f.warnings) != 1 || !strings.Contains(f.warnings[0], "cannot read the cached facts of h") {
			t.Errorf("%q gives the warnings %q", text, f.warnings)
		}
	}
}

func TestAFlushCoversTheHostsThatARunMeetsLater(t *testing.T) {
	f := newFolder(t)
	for _, host := range []string{"listed", "member", "stranger"} {
		f.store(host, `{"a": 1}`)
	}
	cache := f.open()
	if err := cache.Flush([]string{"listed", "new"}); err != nil || cache.EarlierFacts("member") != nil {
		t.Errorf("the flush gives %v, and leaves %v", err, cache.EarlierFacts("member"))
	}
	f.want("listed", "{}")
	f.want("member", "{}")
	f.want("stranger", "{'a': 1}")
}
