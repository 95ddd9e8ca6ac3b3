package shares_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/rogpeppe/go-internal/txtar"

	"krikri/controller/gates/standing"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/shares"
	"krikri/internal/ansible/vaultfmt"
	"krikri/internal/value"
	"krikri/protocol/play"
)

// fourHosts is the inventory of a project that has none of its own.
const fourHosts = `
[web]
web1 colour=red
web2 colour=blue
[db]
db1 colour=green
[balancer]
lb1 colour=grey ansible_host=192.0.2.9
`

// A setup is a project, as a txtar archive with a site.yml, and the flags to publish it with.
// A file whose name ends in " vaulted" is encrypted.
type setup struct {
	files       string
	options     shares.Options
	limit       string
	noInventory bool
	// script is run by a shell in the project. inHome makes that the home folder.
	script string
	inHome bool
}

// open compiles the project in a folder of its own, which becomes the working folder.
func (s setup) open(t testing.TB) *project.Project {
	t.Helper()
	archive := txtar.Parse([]byte("-- inventory --" + fourHosts + "-- password --\nopen sesame\n" + s.files))
	byName := map[string]txtar.File{}
	for _, file := range archive.Files {
		if name, vaulted := strings.CutSuffix(file.Name, " vaulted"); vaulted {
			encrypted, err := vaultfmt.Encrypt(file.Data, []byte("open sesame"), "", bytes.Repeat([]byte{1}, 32))
			check(t, err)
			file = txtar.File{Name: name, Data: encrypted}
		}
		byName[file.Name] = file
	}
	archive.Files = nil
	for _, file := range byName {
		archive.Files = append(archive.Files, file)
	}
	dir := t.TempDir()
	check(t, txtar.Write(archive, dir))
	check(t, os.Chmod(dir+"/password", 0o600))
	t.Chdir(dir)
	t.Setenv("HOME", t.TempDir())
	if s.inHome {
		t.Setenv("HOME", dir)
	}
	if s.script != "" {
		check(t, exec.Command("sh", "-ec", s.script).Run())
	}

	flags := project.Flags{Inventory: []string{"inventory"}, Limit: s.limit, VaultPasswordFiles: []string{"password"}}
	if s.noInventory {
		flags.Inventory = []string{"localhost,"}
	}
	p, err := project.Open(flags, io.Discard, io.Discard)
	check(t, err)
	check(t, p.Compile([]string{"site.yml"}))
	return p
}

// refusal returns the error that publishing ends in.
func (s setup) refusal(t *testing.T) string {
	t.Helper()
	_, err := shares.New(s.open(t), s.options).Standing(t.Context())
	if err == nil {
		t.Fatal("it was published")
	}
	return err.Error()
}

func (s setup) publish(t *testing.T) *published {
	t.Helper()
	builder := shares.New(s.open(t), s.options)
	content, err := builder.Standing(t.Context())
	check(t, err)
	return decode(t, content)
}

// published is a release as its hosts and the controller read it.
type published struct {
	// names lists the hosts that get anything, in order.
	names []string
	hosts map[string]*received
	plan  *standing.Plan
}

// received is all that one host gets.
type received struct {
	pool       bool
	share      play.Share
	fleet      *play.Fleet
	plays      map[int]*play.Play
	requesters map[int]*play.Requesters
	// files holds the paths of its files within the project. That of a secret's plain
	// text starts with "opened:".
	files []string
	// bytes holds every document and the content of every file.
	bytes []byte
}

func decode(t *testing.T, content *publish.Content) *published {
	t.Helper()
	release := &published{hosts: map[string]*received{}}
	if content.Plan != nil {
		release.plan = &standing.Plan{}
		check(t, standing.PlanFormat.Unmarshal(content.Plan, release.plan))
	}
	targets, err := content.Targets()
	check(t, err)
	for _, share := range targets {
		host := &received{pool: share.Pool, plays: map[int]*play.Play{}, requesters: map[int]*play.Requesters{}}
		check(t, play.ShareFormat.Unmarshal(share.Document, &host.share))
		host.add(t, share.Document, share.Files)
		for _, index := range share.Bundles {
			host.addBundle(t, content.Bundles[index])
		}
		slices.Sort(host.files)
		host.files = slices.Compact(host.files)
		release.names = append(release.names, share.Host)
		release.hosts[share.Host] = host
	}
	return release
}

func (r *received) addBundle(t *testing.T, encoded publish.Bundle) {
	t.Helper()
	var bundle play.Bundle
	check(t, play.BundleFormat.Unmarshal(encoded.Document, &bundle))
	switch {
	case bundle.Fleet != nil:
		r.fleet = bundle.Fleet
	case bundle.Play != nil:
		r.plays[bundle.Play.Index] = bundle.Play
	case bundle.Requesters != nil:
		r.requesters[bundle.Requesters.Play] = bundle.Requesters
	}
	r.add(t, encoded.Document, encoded.Files)
}

func (r *received) add(t *testing.T, document []byte, files []publish.File) {
	t.Helper()
	dir, err := os.Getwd()
	check(t, err)
	r.bytes = append(r.bytes, document...)
	for _, file := range files {
		if file.Mode.IsDir() {
			continue
		}
		content := file.Data
		if file.From != "" {
			content, err = os.ReadFile(file.From)
			check(t, err)
		}
		r.bytes = append(r.bytes, content...)
		name := strings.NewReplacer("/.opened", "opened:", dir+"/", "").Replace(file.Path)
		r.files = append(r.files, name)
	}
}

// runs names the plays that the host runs, in order.
func (r *received) runs() []string {
	var names []string
	for _, ref := range r.share.Plays {
		name := value.Text(r.plays[ref.Play].Name.Value)
		if ref.AsLocalhost {
			name += " as localhost"
		}
		names = append(names, name)
	}
	return names
}

// wantHolders checks which hosts can find a text anywhere in what they get.
func (p *published) wantHolders(t *testing.T, text string, want ...string) {
	t.Helper()
	var holders []string
	for _, name := range p.names {
		if bytes.Contains(p.hosts[name].bytes, []byte(text)) {
			holders = append(holders, name)
		}
	}
	same(t, "the hosts that hold "+text, holders, want)
}

func (p *published) wantFiles(t *testing.T, host string, want ...string) {
	t.Helper()
	same(t, "the files of "+host, p.hosts[host].files, want)
}

func (p *published) wantRuns(t *testing.T, host string, want ...string) {
	t.Helper()
	same(t, "the plays of "+host, p.hosts[host].runs(), want)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
