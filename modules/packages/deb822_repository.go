package packages

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"krikri/modules/internal/machine"
	"krikri/modules/sdk"
)

// SourceFields is the options that become fields of a .sources file.
type SourceFields struct {
	Types             []string `arg:"types" default:"deb" choices:"deb,deb-src" doc:"Binary packages, source packages or both."`
	URIs              []string `arg:"uris" doc:"Where the archive is."`
	Suites            []string `arg:"suites" doc:"The releases, or a path that ends in a slash."`
	Components        []string `arg:"components" doc:"The archive's areas, such as main."`
	Architectures     []string `arg:"architectures" doc:"The architectures to fetch lists for."`
	Languages         []string `arg:"languages" doc:"The languages to fetch descriptions in."`
	Targets           []string `arg:"targets" doc:"The kinds of index to fetch."`
	Enabled           *bool    `arg:"enabled" doc:"Whether apt uses the source."`
	SignedBy          *string  `arg:"signed_by" doc:"The signing key: a path, a fingerprint, the key as text, or a URL to fetch it from."`
	Trusted           *bool    `arg:"trusted" doc:"Trust the source whatever its signature."`
	AllowInsecure     *bool    `arg:"allow_insecure" doc:"Accept a source that is not signed."`
	AllowWeak         *bool    `arg:"allow_weak" doc:"Accept a weak signature."`
	AllowDowngrade    *bool    `arg:"allow_downgrade_to_insecure" doc:"Accept a source that is no longer signed."`
	ByHash            *bool    `arg:"by_hash" doc:"Fetch indexes by their digests."`
	PDiffs            *bool    `arg:"pdiffs" doc:"Fetch changes to indexes rather than whole ones."`
	CheckDate         *bool    `arg:"check_date" doc:"Whether the host's clock can be used to check the release file."`
	CheckValidUntil   *bool    `arg:"check_valid_until" doc:"Refuse a release file that has expired."`
	DateMaxFuture     *int     `arg:"date_max_future" doc:"The seconds by which a release file may be ahead."`
	InReleaseLocation *string  `arg:"inrelease_path" doc:"The release file's path, if it is not the usual one."`
}

type deb822Params struct {
	Name  string    `arg:"name,required" doc:"The source's name, from which its file is named."`
	State string    `arg:"state" default:"present" choices:"present,absent" doc:"Whether the file is to exist."`
	Mode  sdk.Value `arg:"mode" default:"0644" doc:"The file's permissions."`
	SourceFields
}

func deb822Module(root machine.Root) *sdk.Module {
	spec := sdk.Spec{Name: "ansible.builtin.deb822_repository", Doc: "Writes or removes a .sources file for apt.", Check: true}
	return sdk.New(spec, func(t *sdk.Task, p *deb822Params) (*sdk.Result, error) {
		name := strings.Map(func(c rune) rune {
			return sdk.Pick(c == '-' || c >= 'a' && c <= 'z' || c >= '0' && c <= '9', c, -1)
		}, dashed(strings.ToLower(p.Name)))
		dest, keyBase := string(root)+"/etc/apt/sources.list.d/"+name+".sources", string(root)+"/etc/apt/keyrings/"+name
		result := sdk.Changed(false).Set("repo", nil).Set("dest", dest).Set("key_filename", nil)
		if p.State == "absent" {
			for _, path := range []string{dest, keyBase + ".asc", keyBase + ".gpg"} {
				if sdk.Exists(path) {
					if err := t.Change(func() error { return os.Remove(path) }); err != nil {
						return nil, err
					}
					result.Changed = true
				}
			}
			return result.Set("key_filename", keyBase+".gpg"), nil
		}
		if key := sdk.Or(p.SignedBy, ""); strings.Contains(key, "://") && !strings.Contains(key, "\n") {
			if err := p.fetchKey(t, keyBase, result); err != nil {
				return nil, err
			}
		}
		text := p.text()
		changed, err := ensureFile(t, dest, []byte(text), &sdk.FileAttrs{Mode: p.Mode})
		result.Changed = result.Changed || changed
		return result.Set("repo", text), err
	})
}

// dashed puts one dash in the place of each run of blanks and underscores.
func dashed(text string) string {
	inner := strings.Join(strings.Fields("<"+strings.ReplaceAll(text, "_", " ")+">"), "-")
	return inner[1 : len(inner)-1]
}

func (p *deb822Params) fetchKey(t *sdk.Task, base string, result *sdk.Result) error {
	key, err := download(t, *p.SignedBy, true)
	if err != nil {
		return sdk.Failf("Could not fetch signed_by key: %s", strings.TrimPrefix(err.Error(), "Request failed: "))
	}
	path := base + sdk.Pick(bytes.Contains(key, []byte(armorHead)), ".asc", ".gpg")
	if !sdk.IsDir(filepath.Dir(path)) {
		if err := t.Change(func() error { return os.Mkdir(filepath.Dir(path), 0o755) }); err != nil {
			return err
		}
	}
	p.SignedBy = &path
	result.Set("key_filename", path).Changed, err = ensureFile(t, path, key, &sdk.FileAttrs{Mode: sdk.Str("0644")})
	return err
}

func (p *deb822Params) text() string {
	var out strings.Builder
	for _, f := range fieldsOf(p.SourceFields, field{"name", sdk.Str(p.Name)}) {
		words := strings.Split(f.name, "_")
		for i, word := range words {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
		out.WriteString(strings.NewReplacer("Name", "X-Repolib-Name", "Uris", "URIs").Replace(strings.Join(words, "-")) + ":")
		text := f.text("yes", "no", " ")
		if !strings.Contains(text, "\n") {
			out.WriteString(flag(text != "", " ") + text + "\n")
			continue
		}
		for line := range strings.Lines(strings.TrimSpace(text)) {
			line = strings.TrimSpace(line)
			out.WriteString("\n    " + sdk.Pick(line == "", ".", line))
		}
		out.WriteString("\n")
	}
	return out.String()
}
