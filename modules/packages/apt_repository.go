package packages

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

type aptRepositoryParams struct {
	Repo           string    `arg:"repo,required" doc:"A line of sources.list, or ppa:OWNER/NAME."`
	State          string    `arg:"state" default:"present" choices:"absent,present" doc:"Whether apt is to use it."`
	Filename       string    `arg:"filename" doc:"The file in sources.list.d for a new line, without .list; by default named after the URL."`
	Mode           sdk.Value `arg:"mode" doc:"The permissions of a file that is written; by default 0644."`
	Codename       string    `arg:"codename" doc:"The release for a PPA; by default the host's."`
	Update         bool      `arg:"update_cache" default:"true" aliases:"update-cache" doc:"Fetch the package lists after a change, and undo the change if that fails."`
	UpdateRetries  int       `arg:"update_cache_retries" default:"5" doc:"How often to try fetching the lists."`
	UpdateMaxDelay int       `arg:"update_cache_retry_max_delay" default:"12" doc:"The longest pause between tries, in seconds."`
	Verify         bool      `arg:"validate_certs" default:"true" doc:"Whether to check Launchpad's certificate."`
	InstallPython  bool      `arg:"install_python_apt" default:"true" doc:"Whether Ansible may install python3-apt. Krikri needs none, so with either value nothing is installed."`
}

// launchpad is where a PPA's key comes from.
type launchpad struct{ api, keyserver string }

// sourceFile is a list of sources, before and after the task.
type sourceFile struct {
	path          string
	existed       bool
	before, after []string
}

// parseSource returns a line's source with single blanks, or "" if it has none.
func parseSource(line string) (source string, enabled bool) {
	line, disabled := strings.CutPrefix(strings.TrimSpace(line), "#")
	line, _, _ = strings.Cut(line, "#")
	if words := strings.Fields(line); len(words) > 0 && slices.Contains([]string{"deb", "deb-src", "rpm", "rpm-src"}, words[0]) {
		return strings.Join(words, " "), !disabled
	}
	return "", false
}

// slug joins the runs of letters and digits in text with underscores.
func slug(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') }), "_")
}

func suggestName(source string) string {
	_, address, _ := strings.Cut(source, " ")
	if strings.HasPrefix(address, "[") {
		_, address, _ = strings.Cut(address, "]")
	}
	address, _, _ = strings.Cut(strings.TrimSpace(address), " ")
	for _, prefixEnd := range []string{"://", "@"} {
		if _, rest, ok := strings.Cut(address, prefixEnd); ok {
			address = rest
		}
	}
	return slug(address)
}

func aptRepositoryModule(root machine.Root, ppas launchpad) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.apt_repository", Doc: "Adds or removes a line of apt's sources.", Check: true, Diff: true}
	return sdk.New(spec, func(t *sdk.Task, p *aptRepositoryParams) (*sdk.Result, error) {
		source, enabled := parseSource(p.Repo)
		name := suggestName(source)
		ppa, isPPA := strings.CutPrefix(p.Repo, "ppa:")
		if isPPA {
			codename := cmp.Or(p.Codename, root.Variables("/etc/os-release")["UBUNTU_CODENAME"], root.Distribution().Release)
			name, ppa = slug(p.Repo+"_"+codename), sdk.Pick(strings.Contains(ppa, "/"), ppa, ppa+"/ppa")
			source, enabled = "deb https://ppa.launchpadcontent.net/"+ppa+"/ubuntu "+codename+" main", true
		}
		switch {
		case p.Repo == "":
			return nil, sdk.Failf("Please set argument 'repo' to a non-empty value")
		case !enabled:
			return nil, sdk.Failf("Invalid repository string: %s", strings.TrimPrefix(p.Repo, "#"))
		}
		home := cmp.Or(p.Filename, name) + ".list"
		files, err := p.edit(root, source, sdk.Pick(filepath.IsAbs(home), home, string(root)+"/etc/apt/sources.list.d/"+home))
		if err != nil {
			return nil, err
		}
		result := describeSources(files).Set("repo", p.Repo).Set("state", p.State)
		if !result.Changed || t.Check {
			return result, nil
		}
		if isPPA && p.State == "present" {
			if err := ppas.trust(t, root, ppa, p.Verify); err != nil {
				return nil, err
			}
		}
		return result, p.commit(t, root, files)
	})
}

// edit returns the files that change. Lines that the task does not concern stay as they are.
func (p *aptRepositoryParams) edit(root machine.Root, source, home string) ([]*sourceFile, error) {
	paths, _ := filepath.Glob(string(root) + "/etc/apt/sources.list.d/*.list")
	paths = append(slices.DeleteFunc(append([]string{string(root) + "/etc/apt/sources.list"}, paths...), func(path string) bool { return path == home }), home)
	var files []*sourceFile
	var revive func()
	found := false
	for _, path := range paths {
		data, err := sdk.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, sdk.Failf("cannot read %q: %s", path, sdk.Strerror(err))
		}
		f := &sourceFile{path: path, existed: err == nil}
		for line := range strings.Lines(string(data)) {
			line = strings.TrimSuffix(line, "\n")
			own, enabled := parseSource(line)
			if i := len(f.after); own == source && !enabled && revive == nil {
				revive = func() { f.after[i] = strings.TrimLeft(line, "# \t") }
			}
			if f.before, found = append(f.before, line), found || own == source && enabled; own != source || !enabled || p.State == "present" {
				f.after = append(f.after, line)
			}
		}
		files = append(files, f)
	}
	if last := files[len(files)-1]; p.State == "present" && !found && revive == nil {
		last.after = append(last.after, source)
	} else if p.State == "present" && !found {
		revive()
	}
	return slices.DeleteFunc(files, func(f *sourceFile) bool { return slices.Equal(f.before, f.after) }), nil
}

func joinLines(lines []string) string { return flag(len(lines) > 0, strings.Join(lines, "\n")+"\n") }

func describeSources(files []*sourceFile) *sdk.Result {
	var added, removed []string
	var diffs []*sdk.Dict
	for _, f := range files {
		if f.before == nil {
			added = append(added, f.path)
		} else if f.after == nil {
			removed = append(removed, f.path)
		}
		diffs = append(diffs, sdk.TextDiff(sdk.Pick(f.before == nil, os.DevNull, f.path), joinLines(f.before), sdk.Pick(f.after == nil, os.DevNull, f.path), joinLines(f.after)))
	}
	return sdk.Changed(len(files) > 0).Set("sources_added", added).Set("sources_removed", removed).Set("diff", diffs)
}

// commit writes the files and fetches the lists. If either fails, the files are put back.
func (p *aptRepositoryParams) commit(t *sdk.Task, root machine.Root, files []*sourceFile) (err error) {
	put := func(f *sourceFile, lines []string, keep bool, mode sdk.Value) error {
		if !keep {
			return t.Change(func() error { return os.Remove(f.path) })
		}
		if err := t.Change(func() error { return os.MkdirAll(filepath.Dir(f.path), 0o755) }); err != nil {
			return err
		}
		return t.WriteFile(sdk.RealPath(f.path), strings.NewReader(joinLines(lines)), sdk.Write{Attrs: &sdk.FileAttrs{Mode: mode}})
	}
	for _, f := range files {
		mode := sdk.Pick[sdk.Value](p.Mode == nil && !f.existed, sdk.Str("0644"), p.Mode)
		var old sdk.Value
		if info, err := os.Stat(f.path); err == nil {
			old = sdk.Int(info.Mode().Perm())
		}
		if err := put(f, f.after, f.after != nil, mode); err != nil {
			return err
		}
		defer func() {
			if err == nil {
				return
			}
			if failed := put(f, f.before, f.existed, old); failed != nil {
				t.Warnf("cannot put %q back as it was: %v", f.path, failed)
			}
		}()
	}
	if !p.Update {
		return nil
	}
	return (&apt{&aptParams{UpdateRetries: p.UpdateRetries, UpdateMaxDelay: p.UpdateMaxDelay, LockTimeout: 60}, t, root}).fetchLists()
}

// trust installs a PPA's signing key, unless apt has it.
func (l launchpad) trust(t *sdk.Task, root machine.Root, ppa string, verify bool) error {
	var info struct {
		Fingerprint string `json:"signing_key_fingerprint"`
	}
	data, err := download(t, l.api+"/~"+strings.Replace(ppa, "/", "/+archive/", 1), verify)
	if err == nil {
		err = json.Unmarshal(data, &info)
	}
	id := normalID(info.Fingerprint)
	if err != nil || len(id) < 40 {
		return sdk.Failf("failed to fetch PPA information, error was: %v", cmp.Or(err, errors.New("it names no signing key")))
	}
	rings, err := trustedKeyrings(t, root)
	if err != nil || slices.Contains(idsIn(rings, 16), keyID(id)) {
		return err
	}
	ring := keyring{path: string(root) + "/etc/apt/trusted.gpg.d/ppa_" + slug(ppa) + ".gpg"}
	if ring.keys, err = askKeyserver(t, l.keyserver, id, verify); err != nil {
		return err
	}
	return ring.save(t)
}
