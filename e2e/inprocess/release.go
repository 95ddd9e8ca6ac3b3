// Package inprocess lets the agent's packages be tested with no program and no controller.
//
// [Publish] compiles a project with the real publisher, in the test's own process.
// [Published.Host] gives one host's release to a [Host], whose modules, events and journal
// are fakes. A [Link] stands for the controller.
//
// The package lies in e2e because it imports both sides, as no other may.
package inprocess

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"krikri/agent/job"
	"krikri/controller/project"
	"krikri/controller/publish"
	"krikri/controller/publish/shares"
)

// Project is a project and the flags to publish it with.
type Project struct {
	// Files is a txtar archive with a site.yml. The inventory defaults to the one host web1.
	Files   string
	Flags   project.Flags
	Options shares.Options
}

// OnePlay returns the files of a project with one play for all hosts. keywords is the rest
// of that play, with no indent, and may be followed by further files.
func OnePlay(keywords string) string {
	play, files, hasFiles := strings.Cut(keywords, "\n-- ")
	site := "-- site.yml --\n- hosts: all" + strings.ReplaceAll("\n"+play, "\n", "\n  ") + "\n"
	if hasFiles {
		site += "-- " + files
	}
	return site
}

// Published is a standing release.
type Published struct {
	t       *testing.T
	content *publish.Content
}

// Publish compiles a project in a folder of its own, which becomes the working folder.
func Publish(t *testing.T, p Project) *Published {
	t.Helper()
	archive := txtar.Parse([]byte(p.Files))
	isInventory := func(file txtar.File) bool { return file.Name == "inventory" }
	if !slices.ContainsFunc(archive.Files, isInventory) {
		archive.Files = append(archive.Files, txtar.File{Name: "inventory", Data: []byte("web1\n")})
	}
	dir := t.TempDir()
	check(t, txtar.Write(archive, dir))
	t.Chdir(dir)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("ANSIBLE_GATHERING", "explicit")

	if p.Flags.Inventory == nil {
		p.Flags.Inventory = []string{"inventory"}
	}
	opened, err := project.Open(p.Flags, io.Discard, io.Discard)
	check(t, err)
	check(t, opened.Compile([]string{"site.yml"}))
	content, err := shares.New(opened, p.Options).Standing(t.Context())
	check(t, err)
	return &Published{t: t, content: content}
}

// install lays out what a host receives, as its agent does, and opens it.
func (p *Published) install(host string) *job.Release {
	t := p.t
	t.Helper()
	at := slices.IndexFunc(p.content.Shares, func(share publish.Share) bool { return share.Host == host })
	if at < 0 {
		t.Fatalf("the release gives %s nothing", host)
	}
	share := p.content.Shares[at]
	j := &job.Job{Host: host, Share: share.Document, Root: t.TempDir()}
	j.Reveal = func(path string) (string, error) { return filepath.Join(j.Root, path), nil }
	var files []publish.File
	for _, index := range share.Bundles {
		bundle := p.content.Bundles[index]
		j.Bundles = append(j.Bundles, bundle.Document)
		j.Bundles = append(j.Bundles, bundle.Annexes...)
		files = append(files, bundle.Files...)
	}
	for _, file := range slices.Concat(files, share.Files) {
		check(t, writeFile(filepath.Join(j.Root, file.Path), file))
	}
	release, err := j.Open()
	check(t, err)
	return release
}

func writeFile(path string, file publish.File) (err error) {
	if file.Mode.IsDir() {
		return os.MkdirAll(path, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	data := file.Data
	if file.From != "" {
		data, err = os.ReadFile(file.From)
		if err != nil {
			return err
		}
	}
	return os.WriteFile(path, data, 0o600)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
